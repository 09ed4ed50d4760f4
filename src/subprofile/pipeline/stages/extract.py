"""The `masks` and `scores` stages: from stored volumes to what folds refit SSM/PCA from."""

import hashlib
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from subprofile.cohort.masks import every_scan_mask, mean_mask
from subprofile.cohort.store import ScanStore
from subprofile.errors import InputError, Problem
from subprofile.files.workspace import Workspace, read_json, write_json
from subprofile.images.grid import Grid, Volume
from subprofile.images.volumes import read_map, read_mask, write_volume
from subprofile.model.sharing import SharedScans
from subprofile.pipeline.compute import local_workers, workers
from subprofile.pipeline.saved import load_people, load_voxels
from subprofile.progress import progress, say
from subprofile.settings.joined import Settings
from subprofile.study.data import OWN
from subprofile.study.design import design_patterns
from subprofile.study.features.base import Reduction
from subprofile.study.features.maker import SOURCES

FEWEST_VOXELS = 10


def masks(workspace: Workspace, settings: Settings) -> None:
    work, ingested = workspace.start("masks"), workspace.work("ingest")
    patterns: dict[str, Any] = {}
    notes, sources = [], {}
    if not read_json(ingested / "cohort.json")["columns"]:
        people, store = load_people(ingested), ScanStore(ingested / "volumes")
        derive = every_scan_mask if settings.protocol == "published" else mean_mask
        for name, pattern in design_patterns(people, settings).items():
            if file := pattern.mask or settings.mask.file:
                given = read_mask(file, store.grid, settings.volumes).ravel()
                mask = given & store.valid()
                if lost := given.sum() - mask.sum():
                    notes.append(
                        f"{lost:,} of the {given.sum():,} voxels of the mask for {name} are left "
                        "out, because they are not valid in every scan."
                    )
            else:
                mask = derive(
                    store, np.flatnonzero(people.reference(pattern)), settings.mask.threshold
                )
            if mask.sum() < FEWEST_VOXELS:
                cause = f"The mask for {name} holds only {mask.sum()} voxels."
                fix = "Lower mask.threshold, or exclude the scans that `subprofile check` flags."
                raise InputError(Problem(cause, fix))
            write_volume(work / f"{name}.nii.gz", mask, store.grid, "mask")
            patterns[name] = pattern.model_dump(exclude={"mask"})
            sources[name] = {"supplied": bool(file), "voxels": int(mask.sum())}
    for note in notes:
        say(note)
    summary = {"patterns": patterns, "masks": sources, "threshold": settings.mask.threshold}
    write_json(work / "masks.json", summary | {"notes": notes})


def scores(workspace: Workspace, settings: Settings) -> None:
    work, ingested, masked = (
        workspace.start("scores"),
        workspace.work("ingest"),
        workspace.work("masks"),
    )
    cohort, patterns = (
        read_json(ingested / "cohort.json"),
        read_json(masked / "masks.json")["patterns"],
    )
    digest = hashlib.sha256(repr([cohort["digest"], patterns]).encode())
    info = {key: cohort[key] for key in ("simulated", "columns")} | {"patterns": patterns}
    shutil.copyfile(ingested / "people.npz", work / "people.npz")
    columns = read_json(ingested / "baselines.json")
    digest.update(repr(columns).encode())
    info["names"] = {OWN: [*columns, *settings.maps.own_patterns]}
    matrices: dict[str, list[np.ndarray]] = {OWN: [np.array(each) for each in columns.values()]}
    if not patterns:
        shutil.copyfile(ingested / "table.npy", work / "table.npy")
        _save_matrices(work, matrices)
        write_json(work / "scores.json", info | {"digest": digest.hexdigest()})
        return
    store = ScanStore(ingested / "volumes")
    inside = np.array(
        [read_mask(masked / f"{name}.nii.gz", store.grid).ravel() for name in patterns]
    )
    digest.update(inside.tobytes())
    mean, index = (
        Volume(store.mean().reshape(store.grid.shape), store.grid),
        np.flatnonzero(inside.any(axis=0)),
    )
    reductions, info["unavailable"] = {}, {}
    for name, source in SOURCES.items():
        if isinstance(reduction := source.reduction(mean, index), str):
            info["unavailable"][name] = reduction
        else:
            reductions[name] = reduction
    if settings.maps.own_patterns:
        reductions[OWN] = _own_patterns(store.grid, index, settings)
        digest.update(reductions[OWN].apply(mean.data.ravel()[index]).tobytes())
    info |= {"grid": store.grid.to_json(), "digest": digest.hexdigest()}
    info["names"] = {name: each.names for name, each in reductions.items()} | info["names"]
    write_json(work / "scores.json", info)
    threads = local_workers(settings.compute)

    def share() -> None:
        SharedScans.of(load_people(work), settings.validation.min_group, store).save(work)

    def extract() -> None:
        for name, matrix in _extract(work, store, inside, reductions, threads).items():
            matrices.setdefault(name, []).append(matrix)
        _save_matrices(work, matrices)
        for name, gram in load_voxels(workspace, threads).grams().items():
            np.save(work / f"gram_{name}.npy", gram)

    with workers(settings.compute, local=True), progress("Extracting scores"):
        Parallel(threads, backend="threading")([delayed(share)(), delayed(extract)()])


def _own_patterns(grid: Grid, index: np.ndarray, settings: Settings) -> Reduction:
    """Each scan's expression of the user's patterns, over the voxels where they are not zero."""
    rows = []
    for name, file in settings.maps.own_patterns.items():
        weights = read_map(file, grid, settings.volumes).ravel()[index].astype(np.float64)
        inside = weights != 0
        if len(np.unique(weights[inside])) < 2:
            cause = f"maps.own_patterns.{name} does not vary within the mask"
            raise InputError(Problem(cause, "Give an image of voxel weights.", file=str(file)))
        # Centering the pattern does the same as removing each scan's mean log uptake.
        rows.append(np.where(inside, weights - weights[inside].mean(), 0))
    return Reduction(np.array(rows).dot, list(settings.maps.own_patterns))


def _extract(
    work: Path, store: ScanStore, inside: np.ndarray, reductions: dict[str, Reduction], threads: int
) -> dict[str, np.ndarray]:
    """Write which voxels are masked and each scan's levels, and return each reduction of them."""
    index = np.flatnonzero(inside.any(axis=0))
    inside = inside[:, index]
    outside = [np.flatnonzero(~mask) for mask in inside]

    def reduced(row: int) -> tuple[list[float], list[np.ndarray]]:
        logs = np.log(store.read(row, index), dtype=np.float64)
        level = logs.mean()
        logs -= level
        levels = [level - logs[rest].sum() / (len(logs) - len(rest)) for rest in outside]
        return levels, [reduction.apply(logs) for reduction in reductions.values()]

    parallel = Parallel(threads, backend="threading")
    levels, rows = zip(*parallel(delayed(reduced)(row) for row in range(len(store))), strict=True)
    np.savez(work / "layout.npz", index=index, masks=inside, levels=np.transpose(levels))
    return {name: np.array([row[i] for row in rows]) for i, name in enumerate(reductions)}


def _save_matrices(work: Path, matrices: dict[str, list[np.ndarray]]) -> None:
    for name, parts in matrices.items():
        if parts:
            np.save(work / f"{name}.npy", np.column_stack(parts))
