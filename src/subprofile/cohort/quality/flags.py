"""Scans to look at although they meet the standard, and images that cannot be used at all.

Shape is judged against the cohort. Level and smoothness are judged against the scan's own center,
since units and resolution differ between centers for good reasons.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from subprofile.cohort.quality.standard import MISPLACEMENT, Limits, agree

SIMILARITY_DROP = 0.4
NO_RESEMBLANCE = 0.2
NOTABLE_GAP = 0.02
ALMOST_NO_BRAIN = 0.25
HOT_PEAK = 5.0


def hopeless(measures: pd.DataFrame, *, has_background: bool = True) -> dict[int, str]:
    """Why a scan cannot be used at all, by the label of its row.

    If the mean has no background, its only structure may be a disease, which controls rightly lack.
    """
    causes = {}
    if has_background and agree(measures["outline"]):
        unlike = measures[["similarity", "outline"]].max(axis=1) < NO_RESEMBLANCE
        for row, similarity in measures.loc[unlike, "similarity"].items():
            causes[row] = f"The image does not resemble the others (correlation {similarity:.2f})."
    usable = measures["coverage"] * (1 - measures["invalid"])
    for row, share in usable[usable < ALMOST_NO_BRAIN].items():
        causes[row] = f"The scan has valid voxels in only {share:.0%} of the brain."
    return causes


def reasons(measures: pd.DataFrame, centers: pd.Series, limits: Limits) -> pd.Series:
    """What is unusual about each scan, in words; empty for most.

    Beside the fields of `Measures`, `measures` has each scan's `distance` and `gap`.
    """
    found: dict[int, list[str]] = {row: [] for row in measures.index}
    for row, reason in _against_cohort(measures, limits):
        found[row].append(reason)
    levels, widths = measures["level"].to_numpy(), measures["smoothness"].to_numpy()
    for own in measures.groupby(centers).indices.values():
        for place, reason in _against_center(levels[own], widths[own]):
            found[measures.index[own[place]]].append(reason)
    return pd.Series({row: "; ".join(parts) for row, parts in found.items()}, dtype=str)


def _against_cohort(measures: pd.DataFrame, limits: Limits) -> Iterator[tuple[int, str]]:
    usual = measures.median()
    agreed = {name: agree(measures[name]) for name in ("similarity", "outline")}
    for row, scan in measures.to_dict("index").items():
        if scan["gap"] > NOTABLE_GAP:
            yield row, f"lacks {scan['gap']:.1%} of the brain, which shrinks the mask"
        for name, part in (("similarity", "pattern"), ("outline", "outline")):
            if agreed[name] and scan[name] < usual[name] - SIMILARITY_DROP:
                figures = f"correlation {scan[name]:.2f}, usually {usual[name]:.2f}"
                yield row, f"its {part} is unlike the cohort's mean ({figures})"
                break
        if agreed["similarity"] and scan["misplacement"] > MISPLACEMENT:
            yield row, "may be out of place: the cohort's mean fits better moved"
        if scan["distance"] > limits.distance:
            yield row, f"has a large one-sided loss of uptake (distance {scan['distance']:.1f})"
        if scan["peak"] > max(HOT_PEAK, 2 * usual["peak"]):
            yield row, f"has hot voxels, up to {scan['peak']:.0f} times its own level"


def _against_center(levels: np.ndarray, widths: np.ndarray) -> Iterator[tuple[int, str]]:
    for place, ratio in _far_from_median(levels, 4, 50):
        word = "brighter" if ratio > 1 else "dimmer"
        yield place, f"{max(ratio, 1 / ratio):.0f} times {word} than is usual at its center"
    for place, ratio in _far_from_median(widths, 1.3, 2):
        word = "more blurred" if ratio > 1 else "noisier"
        figures = f"smoothness {widths[place]:.1f} mm, usually {widths[place] / ratio:.1f}"
        yield place, f"{word} than is usual at its center ({figures})"


def _far_from_median(values: np.ndarray, least: float, most: float) -> list[tuple[int, float]]:
    """Outlying ratios to the median. A ratio under `least` never is one; over `most`, always."""
    if not (places := np.flatnonzero(values > 0)).size:
        return []
    logs = np.log(values[places])
    logs -= np.median(logs)
    # Five robust standard deviations, within bounds, since a few scans estimate them poorly.
    margin = np.clip(5 * 1.4826 * np.median(np.abs(logs)), np.log(least), np.log(most))
    far = np.abs(logs) > margin
    return list(zip(places[far].tolist(), np.exp(logs[far]).tolist(), strict=True))
