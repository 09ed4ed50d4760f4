"""Measures of one registration, and the verdict on them."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "check", "failed"]

# Good clinical scans correlate with their cohort's mean 0.88 at the median and 0.59 at worst;
# one that is shifted by 10 mm gives 0.52. Each pair is the limit for "failed", then for "check".
_SIMILARITY = (0.55, 0.70)
# Severe disease can lower that as far, but leaves the detail above this. Simulated scans that lie
# 12 mm off have up to 0.60, and a brain's bare shape has 0.63.
_SOUND_DETAIL = 0.70
_DICE = (0.80, 0.88)
_COVERAGE = (0.80, 0.97)
_SMALLEST = (0.65, 0.75)
_LARGEST = (1.40, 1.25)
_TILT = (60.0, 45.0)
_WARP_MM = (15.0, 8.0)


@dataclass(frozen=True)
class Checks:
    similarity: float  # correlation with the template, over the covered brain
    dice: float  # overlap of the two brains, where the scan reaches
    coverage: float  # share of the template's brain that the scan reaches
    scale_min: float  # the head's size over the template's, along its extreme directions
    scale_max: float
    tilt: float  # degrees; a header with swapped axes gives about 90, and a mirrored brain
    warp_mm: float  # the furthest that the nonlinear step moved any part of the brain
    turned_over: bool  # whether the template fits better upside down or back to front
    detail: float  # as `similarity`, once broad differences in uptake are evened out

    def verdict(self) -> tuple[Status, str]:
        """A status, and the reasons for it in words."""
        if failures := self._beyond(0):
            return "failed", "; ".join(failures)
        doubts = self._beyond(1)
        return ("check" if doubts else "ok"), "; ".join(doubts)

    def _beyond(self, limit: int) -> list[str]:
        only_diseased = limit == 0 and self.detail >= _SOUND_DETAIL
        # Written as what must hold, so that NaN fails.
        rules = {
            "fits better turned over, so its orientation is wrong and it may be mirrored too": (
                not self.turned_over
            ),
            f"unlike the template (correlation {self.similarity:.2f})": (
                self.similarity >= _SIMILARITY[limit] or only_diseased
            ),
            f"its outline is off (Dice {self.dice:.2f})": self.dice >= _DICE[limit],
            f"covers only {self.coverage:.0%} of the brain": self.coverage >= _COVERAGE[limit],
            f"{self.scale_min:.2f} to {self.scale_max:.2f} times the template's size": (
                self.scale_min >= _SMALLEST[limit] and self.scale_max <= _LARGEST[limit]
            ),
            f"tilted by {self.tilt:.0f} degrees, so its header may be wrong": (
                self.tilt <= _TILT[limit]
            ),
            f"warped by up to {self.warp_mm:.0f} mm": self.warp_mm <= _WARP_MM[limit],
        }
        return [reason for reason, holds in rules.items() if not holds]
