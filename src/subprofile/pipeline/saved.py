"""The stored form of what stages hand to each other."""

from pathlib import Path

import numpy as np
import pandas as pd

from subprofile.cohort.store import MaskedScans, ScanStore
from subprofile.files.workspace import Workspace, read_json
from subprofile.images.grid import Grid
from subprofile.study.data import OWN, TABLE, People, StudyData
from subprofile.study.features.maker import SOURCES
from subprofile.study.finished import FinishedStudy
from subprofile.study.maps.voxels import Voxels
from subprofile.study.results import FamilyResults
from subprofile.study.settings import FAMILIES, Family, Pattern


def save_people(folder: Path, people: People) -> None:
    np.savez(folder / "people.npz", allow_pickle=False, **people.arrays())


def load_people(folder: Path) -> People:
    with np.load(folder / "people.npz") as arrays:
        return People.from_arrays(arrays)


def load_data(workspace: Workspace) -> StudyData:
    work = workspace.work("scores")
    info, people = read_json(work / "scores.json"), load_people(work)
    patterns = {name: Pattern(**pattern) for name, pattern in info["patterns"].items()}
    grams = {name: _mapped(work / f"gram_{name}.npy") for name in patterns}
    files = {name: work / f"{name}.npy" for name in (TABLE, OWN, *SOURCES)}
    matrices = {name: _mapped(file) for name, file in files.items() if file.is_file()}
    return StudyData(people, patterns, grams, matrices, info["columns"], info.get("names", {}))


def _mapped(file: Path) -> np.ndarray:
    """Stages that run side by side then share the memory."""
    return np.asarray(np.load(file, mmap_mode="r"))


def load_store(workspace: Workspace) -> ScanStore:
    return ScanStore(workspace.work("ingest") / "volumes")


def load_voxels(workspace: Workspace, threads: int = 1) -> Voxels:
    work = workspace.work("scores")
    info = read_json(work / "scores.json")
    with np.load(work / "layout.npz") as layout:
        masks, levels = (
            dict(zip(info["patterns"], layout[key], strict=True)) for key in ("masks", "levels")
        )
        index = layout["index"]
    uptake = MaskedScans(load_store(workspace), index)
    return Voxels(Grid.from_json(info["grid"]), index, uptake, masks, levels, threads)


def load_family(workspace: Workspace, family: Family) -> FamilyResults:
    file = workspace.work(family) / "results.json"
    return FamilyResults.of_this_format(file.read_bytes()) or FamilyResults.parse(read_json(file))


def load_finished(workspace: Workspace) -> FinishedStudy:
    families = {family: load_family(workspace, family) for family in FAMILIES}
    design = read_json(workspace.work("plan") / "design.json")
    places = [workspace.work(f) / "places.parquet" for f in FAMILIES if families[f].results]
    card = workspace.results("model") / "model" / "card.json"
    return FinishedStudy(
        people=load_people(workspace.work("ingest")),
        families=families,
        order=design["order"],
        skipped=design["skipped"] + [note for each in families.values() for note in each.notes],
        cohort=read_json(workspace.work("ingest") / "cohort.json"),
        masks=read_json(workspace.work("masks") / "masks.json"),
        places=pd.concat(map(pd.read_parquet, places)),
        maps=read_json(workspace.work("maps") / "maps.json"),
        maps_folder=workspace.results("maps") / "maps",
        card=read_json(card) if card.is_file() else None,
        named_primary=design.get("primary", ""),
    )
