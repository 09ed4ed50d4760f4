"""The regions and peaks of the maps that the page shows."""

from collections import defaultdict

import pandas as pd

from subprofile.files.spreadsheet import unescape
from subprofile.report.html import TextTable
from subprofile.report.study.view import View
from subprofile.study.maps.summary import MapEntry
from subprofile.study.verdicts.answers import title

_TOP, _MOST_EXPERIMENTS = 5, 3


def pattern_regions(view: View) -> TextTable:
    entries = [each for each in view.maps.index if each.kind == "pattern"]
    named = {view.pattern_title(each.pattern or ""): each for each in entries}
    return _table(view, named, _TOP if len(named) <= 2 else _TOP // 2)


def classifier_regions(view: View) -> TextTable:
    """Of the first main experiments, on the leading features."""
    entries = {}
    for experiment in view.main[:_MOST_EXPERIMENTS]:
        for each in view.maps.index:
            if (each.experiment, each.features) == (experiment.name, view.study.lead_features):
                words = [
                    f"{experiment.name}:",
                    title(each.classifier or ""),
                    each.kind.replace("_", " "),
                ]
                if each.label:
                    words.append(f"of {view.short[each.label]}")
                if each.against:
                    words.append(f"against {view.short[each.against]}")
                entries[" ".join(words)] = each
    return _table(view, entries, _TOP)


def _table(view: View, entries: dict[str, MapEntry], top: int) -> TextTable:
    """Each map's lowest regions, then its highest."""
    path, rows = view.study.maps_folder / "regions.csv", []
    if not path.is_file():
        return TextTable([], [])
    table = pd.read_csv(path, dtype={"name": str}, keep_default_na=False)
    files = [each.file for each in entries.values()]
    files += [each.file for each in view.maps.index if each.kind == "stability"]
    by_file = defaultdict(list)
    for row in (
        table[table["file"].isin(files)].sort_values("mean", kind="stable").to_dict("records")
    ):
        by_file[row["file"]].append(row)
    for name, entry in entries.items():
        lower = [row for row in by_file[entry.file] if row["mean"] < 0]
        higher = [row for row in by_file[entry.file][::-1] if row["mean"] > 0]
        stability = view.maps.file("stability", pattern=entry.pattern)
        stable = {row["region"]: row["mean"] for row in by_file[stability]}
        for row in lower[:top] + higher[:top]:
            side = "" if row.get("side", "both") == "both" else f"{row['side']} "
            cells = {
                "Map": name,
                "Region": side + unescape(row["name"]),
                "Lobe": row.get("lobe", ""),
            }
            cells |= {"Voxels": f"{row['voxels']:,}", "Mean": f"{row['mean']:+#.3g}"}
            if "peak" in row:  # release 0.1 kept none
                cells["Peak"] = f"{row['peak']:+#.3g}"
                cells["Peak's x, y, z (mm)"] = "{x}, {y}, {z}".format(**row)
            if stability:
                cells["Mean stability"] = f"{stable.get(row['region'], 0):+.1f}"
            rows.append(cells)
    return TextTable.of(rows)
