"""The `maps` stage: disease patterns, mean scans and classifiers as brain images."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from subprofile.cohort.atlas import read_region_names
from subprofile.cohort.spreadsheet import write_csv
from subprofile.cohort.volumes import read_map, write_volume
from subprofile.errors import InputError, Problem
from subprofile.names import slugs
from subprofile.pipeline.compute import local_workers, workers
from subprofile.pipeline.saved import load_data, load_mean_image, load_voxels
from subprofile.pipeline.workspace import Workspace, read_json, write_json
from subprofile.progress import progress
from subprofile.settings import ComputeSettings, Settings
from subprofile.study.data import People
from subprofile.study.features import FeatureMaker
from subprofile.study.patterns import fit_pattern, group_summaries, own_pattern_z, pattern_spread
from subprofile.study.voxels import Voxels
from subprofile.study.weight_maps import MapRecipe

# A map, described by its line of maps/index.csv, and its value in each voxel.
Map = tuple[dict[str, Any], np.ndarray]
_INDEX = [
    "file",
    "kind",
    "pattern",
    "experiment",
    "features",
    "classifier",
    "class",
    "center",
    "offset",
]


def maps(workspace: Workspace, settings: Settings) -> None:
    work, data = workspace.start("maps"), load_data(workspace)
    folder, people = workspace.results("maps") / "maps", data.people
    folder.mkdir()
    simulated = read_json(workspace.work("scores") / "scores.json")["simulated"]
    ids = read_json(workspace.work("ingest") / "ids.json")
    scores = pd.DataFrame(
        {"participant_id": ids, "center": people.center, "diagnosis": people.diagnosis}
    )
    index, patterns = list[dict[str, Any]](), dict[str, Any]()
    if data.patterns:
        with workers(ComputeSettings()), progress("Making brain maps"):
            voxels = load_voxels(workspace, local_workers(settings.compute))
            found, patterns, z = _patterns(FeatureMaker(data, settings), voxels, settings)
            scores = scores.assign(**{f"z_{name}": values for name, values in z.items()})
            writer = _Writer(folder, voxels, settings, simulated)
            write_volume(
                folder / "mean.nii.gz",
                load_mean_image(workspace),
                voxels.grid,
                writer.label("mean"),
            )
            index = [{"file": "mean.nii.gz", "kind": "mean"}]
            for source in (
                found,
                _masks(voxels),
                _means(people, voxels, settings),
                _classifiers(workspace, voxels, settings),
            ):
                index += [writer.write(*each) for each in source]
            writer.write_regions()
    write_csv(scores.assign(simulated=simulated), workspace.results("maps") / "scores.csv")
    write_csv(pd.DataFrame(index, columns=_INDEX).assign(simulated=simulated), folder / "index.csv")
    summary = {"index": index, "patterns": patterns, "bootstraps": settings.maps.bootstraps}
    write_json(work / "maps.json", summary)


def _patterns(
    maker: FeatureMaker, voxels: Voxels, settings: Settings
) -> tuple[list[Map], dict[str, Any], dict[str, np.ndarray]]:
    people, found, summaries, z = maker.data.people, [], dict[str, Any](), {}
    for name, definition in maker.data.patterns.items():
        if not definition.disease:
            continue
        pattern = fit_pattern(maker, voxels, name)
        spread = pattern_spread(maker, voxels, name, settings.maps.bootstraps)
        stability = np.divide(pattern.weights, spread, out=np.zeros_like(spread), where=spread > 0)
        # The field shows a pattern with an SD of 1 over its voxels.
        shown = pattern.weights * np.sqrt(voxels.masks[name].sum())
        found.append(({"file": name, "kind": "pattern", "pattern": name}, shown))
        found.append(
            ({"file": f"stability/{name}", "kind": "stability", "pattern": name}, stability)
        )
        facts = {key: getattr(pattern, key) for key in ("components", "candidates", "variance")}
        summaries[name], z[name] = facts | definition.model_dump(exclude={"mask"}), pattern.z
    for name, file in settings.maps.own_patterns.items():
        weights = read_map(file, voxels.grid, settings.volumes).ravel()[voxels.index]
        if name in z or len(np.unique(weights[weights != 0])) < 2 or people.is_control.sum() < 2:
            cause = f"maps.own_patterns.{name} cannot be scored"
            fix = "It needs a name of its own, weights that vary in the mask, and controls."
            raise InputError(Problem(cause, fix, file=str(file)))
        summaries[name], z[name] = {}, own_pattern_z(people, voxels, weights)
    for name, values in z.items():
        summaries[name]["groups"] = group_summaries(people, values, settings.validation.min_group)
    return found, summaries, z


def _masks(voxels: Voxels) -> list[Map]:
    return [
        ({"file": f"masks/{name}", "kind": "mask", "pattern": name}, mask)
        for name, mask in voxels.masks.items()
    ]


def _means(people: People, voxels: Voxels, settings: Settings) -> Iterator[Map]:
    """Geometric means of relative uptake. That of a small group would be somebody's scan."""
    sizes = people.counts().stack()
    groups = list(sizes.index[sizes >= settings.validation.min_group])
    members = np.array([(people.center == c) & (people.diagnosis == d) for c, d in groups])
    if groups:
        weights, level = (
            members / members.sum(axis=1, keepdims=True),
            next(iter(voxels.levels.values())),
        )
        means = (
            np.hstack(list(voxels.each_run(lambda _, logs: weights @ logs)))
            - (weights @ level)[:, None]
        )
        for (center, label), name, mean in zip(
            groups, slugs(f"{c} {d}" for c, d in groups), means, strict=True
        ):
            yield (
                {"file": f"means/{name}", "kind": "group_mean", "center": center, "class": label},
                np.exp(mean),
            )


def _classifiers(workspace: Workspace, voxels: Voxels, settings: Settings) -> Iterator[Map]:
    for family in dict.fromkeys(settings.maps.families):
        work = workspace.work(family)
        experiments = read_json(work / "results.json")["experiments"]
        for number, entry in enumerate(read_json(work / "recipes.json")):
            with np.load(work / "recipes.npz") as arrays:
                mixture = {name: arrays[f"{number}/{name}"] for name in voxels.masks}
            recipe = MapRecipe(
                [tuple(key) for key in entry.pop("maps")], entry.pop("offsets"), mixture
            )
            classes = experiments[entry["experiment"]]["classes"]
            for (kind, code), values in recipe.images(voxels).items():
                line = entry | {
                    "kind": kind,
                    "file": f"classifiers/{entry['experiment']}_{entry['classifier']}_{kind}",
                }
                if kind in ("weights", "prototype"):
                    line |= {
                        "class": classes[code],
                        "file": f"{line['file']}_{slugs(classes)[code]}",
                    }
                yield (
                    line | ({"offset": recipe.offsets[code - 1]} if kind == "weights" else {}),
                    values,
                )


class _Writer:
    """Writes maps, and with an atlas keeps each one's mean in every region."""

    def __init__(self, folder: Path, voxels: Voxels, settings: Settings, simulated: bool) -> None:
        self.folder, self.voxels, self.simulated = folder, voxels, simulated
        self.regions, self.tables = None, list[pd.DataFrame]()
        if atlas := settings.maps.atlas:
            labels = read_map(atlas, voxels.grid, settings.volumes, labels=True)
            self.regions = np.rint(labels.ravel()[voxels.index]).astype(np.int64)
        listed = settings.maps.atlas_labels
        self.names = read_region_names(listed) if listed else {}

    def label(self, kind: str) -> str:
        return f"subprofile {kind}{', simulated data' if self.simulated else ''}"

    def write(self, line: dict[str, Any], values: np.ndarray) -> dict[str, Any]:
        line = line | {"file": f"{line['file']}.nii.gz"}
        path = self.folder / line["file"]
        path.parent.mkdir(exist_ok=True)
        write_volume(path, self.voxels.image(values), self.voxels.grid, self.label(line["kind"]))
        if self.regions is not None and line["kind"] != "mask":
            inside = (self.regions != 0) & (values != 0)
            table = pd.Series(values[inside]).groupby(self.regions[inside]).agg(["size", "mean"])
            self.tables.append(table.rename_axis("region").reset_index().assign(file=line["file"]))
        return line

    def write_regions(self) -> None:
        if self.tables:
            table = pd.concat(self.tables).rename(columns={"size": "voxels"})
            table["name"] = [
                self.names.get(number, f"region {number}") for number in table["region"]
            ]
            write_csv(
                table[["file", "region", "name", "voxels", "mean"]], self.folder / "regions.csv"
            )
