"""A value with its 95% interval."""

from collections.abc import Mapping
from typing import NamedTuple

CHANCE = 0.5


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, row: Mapping[str, float], metric: str) -> "Estimate":
        """From a row that holds the bounds beside each metric."""
        return cls(row[metric], row[f"{metric}_low"], row[f"{metric}_high"])

    def columns(self, metric: str) -> dict[str, float]:
        return {metric: self.value, f"{metric}_low": self.low, f"{metric}_high": self.high}

    @property
    def above_chance(self) -> bool:
        return self.low > CHANCE

    def __str__(self) -> str:
        between = " to " if self.low < 0 else "\u2013"
        return f"{self.value:z.2f} ({self.low:z.2f}{between}{self.high:z.2f})"
