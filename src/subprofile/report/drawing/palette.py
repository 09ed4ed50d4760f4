"""The colors of every picture, chosen so that color-blind readers can tell them apart.

Pillow pictures hold one byte per pixel, an index into `PALETTE`. They are small, and several times
faster to compress than RGB.
"""

from dataclasses import dataclass

import numpy as np

# Okabe and Ito's colors, without their faint yellow. Where they repeat, something else must differ.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
ORANGE, MUTED, ALERT = COLORS[4], "#767676", "#a31515"


def color(number: int) -> str:
    return COLORS[number % len(COLORS)]


@dataclass(frozen=True)
class Ramp:
    """A run of `PALETTE` that passes evenly through the colors `stops`."""

    start: int
    size: int
    stops: tuple[str, ...]

    def index(self, shares: np.ndarray | float) -> np.ndarray:
        """Palette indexes for values from 0 to 1."""
        steps = np.minimum(np.fmax(shares, 0), 1) * (self.size - 1)  # NaN counts as 0
        return (steps + (self.start + 0.5)).astype(np.uint8)

    def colors(self) -> np.ndarray:
        """(size, 3) bytes."""
        stops = np.array([list(bytes.fromhex(stop[1:])) for stop in self.stops])
        at = np.linspace(0, len(stops) - 1, self.size)
        channels = [np.interp(at, range(len(stops)), channel) for channel in stops.T]
        return np.column_stack(channels).round().astype(np.uint8)


GRAY = Ramp(0, 100, ("#000000", "#ffffff"))
# ColorBrewer's red-blue scale, for values with a sign.
SIGNED = Ramp(
    100, 81, ("#2166ac", "#4393c3", "#92c5de", "#f7f7f7", "#f4a582", "#d6604d", "#b2182b")
)
HEAT = Ramp(181, 67, ("#420a68", "#932667", "#dd513a", "#fca50a", "#fcffa4"))
_INKS = Ramp(248, 8, (*COLORS, ALERT))
PALETTE = np.vstack([ramp.colors() for ramp in (GRAY, SIGNED, HEAT, _INKS)]).tobytes()
WHITE = GRAY.start + GRAY.size - 1


def ink(name: str) -> int:
    """The palette index of `ALERT` or one of `COLORS`."""
    return _INKS.start + _INKS.stops.index(name)
