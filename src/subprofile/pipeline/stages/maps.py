"""The `maps` stage: disease patterns, mean scans and classifiers as brain images."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from subprofile.errors import InputError, Problem
from subprofile.files.spreadsheet import write_csv
from subprofile.files.workspace import Workspace, read_json, write_json
from subprofile.images import atlas
from subprofile.images.grid import Volume
from subprofile.images.volumes import read_map
from subprofile.methods.bilateral import Cubes
from subprofile.model.sharing import SharedScans, Sharing
from subprofile.names import slugs
from subprofile.pipeline.compute import local_workers, workers
from subprofile.pipeline.saved import load_data, load_store, load_voxels
from subprofile.progress import progress
from subprofile.settings.joined import Settings
from subprofile.study.data import OWN, People, StudyData
from subprofile.study.features.maker import FeatureMaker
from subprofile.study.maps.classifier_maps import MapOrder, Mapper
from subprofile.study.maps.map_files import Map, MapWriter, Written, region_table
from subprofile.study.maps.patterns import (
    fit_pattern,
    group_summaries,
    histograms,
    own_pattern_z,
    pattern_spread,
)
from subprofile.study.maps.summary import MapEntry, MapSummary, PatternSummary
from subprofile.study.maps.voxels import Voxels
from subprofile.study.maps.weight_maps import MapRecipe

# Each scan's z-score, by pattern.
Scores = dict[str, np.ndarray]
# Results x voxels that are mapped in one pass over the scans. A result has two or three maps.
_BATCH_VALUES = 16_000_000


def maps(workspace: Workspace, settings: Settings) -> None:
    work, data = workspace.start("maps"), load_data(workspace)
    folder = workspace.results("maps") / "maps"
    folder.mkdir()
    simulated = read_json(workspace.work("scores") / "scores.json")["simulated"]
    summary, z = MapSummary(bootstraps=settings.maps.bootstraps), Scores()
    if data.patterns:
        with workers(settings.compute, local=True), progress("Making brain maps"):
            summary, z = _make(workspace, data, settings, folder, simulated)
    stored = summary.model_dump()
    write_json(work / "maps.json", stored)
    index = pd.DataFrame(stored["index"], columns=list(MapEntry(file="", kind="").model_dump()))
    write_csv(index.assign(simulated=simulated), folder / "index.csv")
    scores = scan_rows(workspace, data.people).assign(**{f"z_{name}": z[name] for name in z})
    scores.to_parquet(work / "scores.parquet")


def scan_rows(workspace: Workspace, people: People) -> pd.DataFrame:
    """Who each analyzed scan is of."""
    ids = read_json(workspace.work("ingest") / "ids.json")
    return pd.DataFrame(
        {"participant_id": ids, "center": people.center, "diagnosis": people.diagnosis}
    )


def _make(
    workspace: Workspace, data: StudyData, settings: Settings, folder: Path, simulated: bool
) -> tuple[MapSummary, Scores]:
    voxels = replace(load_voxels(workspace, local_workers(settings.compute)), precision=np.float32)
    fewest, store = settings.validation.min_group, load_store(workspace)
    shared = SharedScans.load(workspace.work("scores"), data.people, fewest, store)
    sharing, mean = shared.sharing, shared.mean_image
    misfit = atlas.misfit(Volume(mean, voxels.grid))
    parcels, named_by = _parcels(voxels, misfit, settings)
    writer = MapWriter(folder, voxels, parcels, simulated)
    cubes = Cubes.of(voxels.grid.shape, voxels.grid.affine, voxels.index)
    mapper = Mapper(data, voxels, cubes, mean.ravel()[voxels.index] > 0, sharing.concealed)
    written, patterns, z = _cohort_maps(writer, mapper, sharing, settings)
    orders, step = _orders(workspace, data.people, settings), _BATCH_VALUES // len(voxels.index) + 1
    while batch := list(islice(orders, step)):
        written += writer.write(mapper.maps(batch))
    if parcels:
        write_csv(region_table(written).assign(simulated=simulated), folder / "regions.csv")
    index = [MapEntry(file="mean.nii.gz", kind="mean"), *(entry for entry, _ in written)]
    writer.write_image(index[0], mean)
    summary = MapSummary(
        index=index,
        patterns=patterns,
        bootstraps=settings.maps.bootstraps,
        atlas=named_by,
        in_mni_space=not misfit,
    )
    return summary, z


def _parcels(voxels: Voxels, misfit: str, settings: Settings) -> tuple[atlas.Parcels | None, str]:
    """The regions, and a sentence on where they are from or why there are none."""
    if file := settings.maps.atlas:
        labels = read_map(file, voxels.grid, settings.volumes, labels=True)
        numbers = np.rint(labels.ravel()[voxels.index]).astype(np.int64)
        listed = settings.maps.atlas_labels
        names = atlas.read_region_names(listed) if listed else {}
        regions = [
            atlas.Region(number, names.get(number, f"region {number}"), "both", "")
            for number in np.unique(numbers[numbers != 0]).tolist()
        ]
        if not regions:
            cause = "maps.atlas has no region within the mask"
            raise InputError(Problem(cause, "Give an atlas in the scans' space.", file=str(file)))
        parcels = atlas.Parcels(voxels.grid, voxels.index, numbers, regions)
        return parcels, "Regions are those of the atlas that was supplied."
    if misfit:
        return None, f"No regions are named: {misfit}. Give an atlas that fits as maps.atlas."
    return atlas.Parcels(voxels.grid, voxels.index), f"Regions are from {atlas.CREDIT}."


def _cohort_maps(
    writer: MapWriter, mapper: Mapper, sharing: Sharing, settings: Settings
) -> tuple[list[Written], dict[str, PatternSummary], Scores]:
    voxels = mapper.voxels
    found, patterns, z = _patterns(FeatureMaker(mapper.data, settings), voxels, settings)
    for name, mask in voxels.masks.items():
        found.append((MapEntry(file=f"masks/{name}.nii.gz", kind="mask", pattern=name), mask))
    found += [(e, mean * mapper.brain) for e, mean in _means(mapper.data.people, voxels, sharing)]
    return writer.write(found), patterns, z


def _patterns(
    maker: FeatureMaker, voxels: Voxels, settings: Settings
) -> tuple[list[Map], dict[str, PatternSummary], Scores]:
    people, found, facts, z = maker.data.people, list[Map](), dict[str, Any](), {}
    for name, definition in maker.data.patterns.items():
        if not definition.disease:
            continue
        pattern = fit_pattern(maker, voxels, name)
        spread = pattern_spread(maker, voxels, name, settings.maps.bootstraps)
        stability = np.divide(pattern.weights, spread, out=np.zeros_like(spread), where=spread > 0)
        # The field shows a pattern with an SD of 1 over its voxels.
        shown = pattern.weights * np.sqrt(voxels.masks[name].sum())
        found += [
            (MapEntry(file=f"{name}.nii.gz", kind="pattern", pattern=name), shown),
            (MapEntry(file=f"stability/{name}.nii.gz", kind="stability", pattern=name), stability),
        ]
        facts[name] = {k: getattr(pattern, k) for k in ("components", "candidates", "variance")}
        facts[name]["disease"], z[name] = definition.disease, pattern.z
    for name in settings.maps.own_patterns:
        expression = maker.data.matrices[OWN][:, maker.data.names[OWN].index(name)]
        facts[name], z[name] = {}, own_pattern_z(maker.covariates, expression)
    fewest = settings.validation.min_group
    for name, values in z.items():
        facts[name]["groups"] = group_summaries(people, values, fewest)
        facts[name]["covariates"] = maker.covariates.names
        facts[name]["histograms"] = histograms(people, values, fewest)
    return found, {name: PatternSummary(**each) for name, each in facts.items()}, z


def _means(people: People, voxels: Voxels, sharing: Sharing) -> Iterator[Map]:
    """Geometric means of relative uptake, of the groups that are large enough to show."""
    groups = {
        (center, label): members
        for center, label in people.counts().stack().index
        if sharing.can_show(members := (people.center == center) & (people.diagnosis == label))
    }
    if not groups:
        return
    weights = np.array([sharing.weights(members) for members in groups.values()], np.float32)
    means = np.hstack(list(voxels.each_run(lambda _, logs: weights @ logs)))
    names = slugs(f"{center} {label}" for center, label in groups)
    for (center, label), name, mean in zip(groups, names, means, strict=True):
        entry = MapEntry(file=f"means/{name}.nii.gz", kind="group_mean", center=center, label=label)
        yield entry, np.exp(mean)


def _orders(workspace: Workspace, people: People, settings: Settings) -> Iterator[MapOrder]:
    folders = [workspace.work(family) for family in dict.fromkeys(settings.maps.families)]
    listed = {folder: read_json(folder / "recipes.json") for folder in folders}
    sizes = {
        entry["result"]["experiment"]: (len(entry["classes"]), entry["people"])
        for entry in chain(*listed.values())
        if set(entry["classes"]) <= set(people.diagnosis)
    }
    widest = max(sizes, key=sizes.__getitem__, default=None)
    for folder, entries in listed.items():
        with np.load(folder / "recipes.npz") as arrays:
            for number, entry in enumerate(entries):
                own = (key for key in arrays if key.startswith(f"{number}/"))
                mixture = {key.partition("/")[2]: arrays[key] for key in own}
                recipe = MapRecipe([tuple(key) for key in entry["maps"]], entry["offsets"], mixture)
                result = entry["result"]
                yield MapOrder(recipe, result, entry["classes"], result["experiment"] == widest)
