"""A model as a folder of JSON and arrays. Loading one runs no code from it.

Equal models give equal bytes, so the checksum names a model wherever it is kept.
"""

import hashlib
import io
import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from subprofile.cohort.quality.standard import Limits
from subprofile.errors import InputError, Problem
from subprofile.images.atlas.norms import RegionalNorms
from subprofile.images.grid import Grid
from subprofile.methods.bilateral import Cubes
from subprofile.methods.covariates import Adjustment
from subprofile.model.card import card_text, summary
from subprofile.model.misfit import Cells, ClassNorms
from subprofile.model.portable import Ageing, Asymmetry, CovariateEffects, Model, Record, Space

# Raise this when an earlier reader would misread a model, and go on reading the earlier formats.
FORMAT = 2
MODEL, ARRAYS, CARD, TEXT, CHECKSUM = FILES = (
    "model.json",
    "arrays.npz",
    "card.json",
    "card.md",
    "checksum.json",
)
_ARRAYS = ("weights", "offsets", "mean", "sd", "baseline_mean", "baseline_sd")


def _json(record: Record) -> bytes:
    return (json.dumps(record, indent=1, allow_nan=False) + "\n").encode()


def _manifest(files: dict[str, bytes]) -> Record:
    digests = {name: hashlib.sha256(files[name]).hexdigest() for name in FILES[:-1]}
    return {"checksum": hashlib.sha256(_json(digests)).hexdigest(), "files": digests}


def model_files(model: Model) -> dict[str, bytes]:
    """The content of a model's folder, by file name."""
    arrays = {name: getattr(model, name) for name in _ARRAYS}
    record: Record = {"format": FORMAT, "limits": asdict(model.limits)}
    record |= {key: getattr(model, key) for key in ("classes", "patterns", "control", "columns")}
    if model.control_outputs is not None:
        arrays["control_outputs"] = model.control_outputs
    if space := model.space:
        arrays |= {"index": space.index, "mean_image": space.mean_image}
        record |= {"grid": space.grid.to_json(), "smoothness": space.smoothness}
    if part := model.asymmetry:
        arrays |= _named("asymmetry", labels=part.cubes.labels, weights=part.weights)
        arrays |= _named("asymmetry", usual=part.usual, home=part.home, local=part.local)
    if effects := model.covariates:
        record["covariates"] = {"names": effects.names, "ages": effects.ages}
        for number, adjustment in enumerate(effects.adjustments):
            arrays |= _named(f"adjustment{number}", **vars(adjustment))
    if ageing := model.ageing:
        record["ageing"] = {"reference": ageing.reference, "span": ageing.span}
        arrays["ageing_slope"] = ageing.slope
    if norms := model.class_norms:
        cells = norms.cells
        arrays |= _named("cells", cell=cells.cell, right=cells.right, place=cells.place)
        arrays |= _named(
            "class", changes=norms.changes, sds=norms.sds, poor=norms.poor, far=norms.far
        )
    if model.regional:
        arrays |= model.regional.to_arrays()
    np.savez(packed := io.BytesIO(), allow_pickle=False, **arrays)
    card = model.card | {"summary": summary(model.card)}
    files = {MODEL: _json(record), ARRAYS: packed.getvalue(), CARD: _json(card)}
    files[TEXT] = card_text(model.card).encode()
    return files | {CHECKSUM: _json(_manifest(files))}


def _named(part: str, **arrays: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{part}_{name}": array for name, array in arrays.items()}


def _part(part: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The inverse of `_named`."""
    prefix = f"{part}_"
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def checksum(files: dict[str, bytes]) -> str:
    return str(json.loads(files[CHECKSUM])["checksum"])


def model_checksum(model: Model) -> str:
    """That of the folder it came from, in whatever format, or else of the one it would give."""
    return model.loaded_from or checksum(model_files(model))


def save_model(model: Model, folder: Path) -> None:
    """Replaces a model that an earlier call saved there, and no other file."""
    from subprofile.files.ledger import open_ledger

    files = model_files(model)
    with open_ledger(folder, "model") as ledger:
        ledger.claim(files)
        for name, content in files.items():
            ledger.draft(name).write_bytes(content)
        for name in files:
            ledger.publish(name)


def read_files(folder: Path) -> dict[str, bytes]:
    """The checked files of the model in `folder`, or in the study that `folder` holds."""
    if not (folder / MODEL).exists() and (folder / "model" / CARD).is_file():
        folder = folder / "model"
    files = {name: (folder / name).read_bytes() for name in FILES if (folder / name).is_file()}
    if not files:
        fix = "Name the `model` folder of a finished study, or a copy of it."
        raise InputError(Problem("holds no model", fix, file=str(folder)))
    if (card := _parse(files.get(CARD))).get("available") is False:
        raise InputError(Problem(f"this study has no model. {card.get('note')}", file=str(folder)))
    if isinstance(found := _parse(files.get(MODEL)).get("format"), int) and found > FORMAT:
        cause = f"the model has format {found}, which is newer than this program reads ({FORMAT})"
        raise InputError(Problem(cause, "Upgrade subprofile.", file=str(folder)))
    if missing := [name for name in FILES if name not in files]:
        raise _damaged(folder, f"{missing[0]} is missing")
    stated, actual = _parse(files[CHECKSUM]), _manifest(files)
    if stated != actual:
        changed = (n for n, digest in actual["files"].items() if digest not in str(stated))
        raise _damaged(
            folder, f"{next(changed, CHECKSUM) if stated else CHECKSUM} fails the checksum"
        )
    return files


def _parse(content: bytes | None) -> Record:
    try:
        record = json.loads(content or b"")
    except ValueError:
        return {}
    return record if isinstance(record, dict) else {}


def _damaged(folder: Path, cause: str) -> InputError:
    fix = "Copy the whole folder again, without editing it."
    return InputError(Problem(f"the model is damaged: {cause}", fix, file=str(folder)))


def load_model(folder: Path) -> Model:
    files = read_files(folder)
    try:
        return model_of(files)
    except (ValueError, KeyError, TypeError, BadZipFile):
        raise _damaged(folder, "its files are not those of its format") from None


def model_of(files: dict[str, bytes]) -> Model:
    """From what `read_files` or `model_files` gave."""
    with np.load(io.BytesIO(files[ARRAYS]), allow_pickle=False) as packed:
        model = _model(json.loads(files[MODEL]), dict(packed), json.loads(files[CARD]))
    return replace(model, loaded_from=checksum(files))


def _model(record: Record, arrays: dict[str, Any], card: Record) -> Model:
    """Format 2 only adds parts to format 1, so one reader serves both."""
    space = asymmetry = covariates = ageing = class_norms = None
    if "grid" in record:
        grid = Grid.from_json(record["grid"])
        space = Space(grid, arrays["index"], arrays["mean_image"], record["smoothness"])
    if part := _part("asymmetry", arrays):
        cubes = Cubes(part.pop("labels"), len(part["usual"]))
        asymmetry = Asymmetry(cubes, **part)
    if "covariates" in record:
        parts = (_part(f"adjustment{n}", arrays) for n in range(1 + len(record["patterns"])))
        adjustments = [Adjustment(**part) for part in parts]
        covariates = CovariateEffects(**record["covariates"], adjustments=adjustments)
    if "ageing" in record:
        ageing = Ageing(arrays["ageing_slope"], **record["ageing"])
    if part := _part("class", arrays):
        class_norms = ClassNorms(Cells(**_part("cells", arrays)), **part)
    return Model(
        **{key: record[key] for key in ("classes", "patterns", "control", "columns")},
        **{name: arrays[name] for name in _ARRAYS},
        control_outputs=arrays.get("control_outputs"),
        limits=Limits(**record["limits"]),
        space=space,
        card=card,
        asymmetry=asymmetry,
        covariates=covariates,
        ageing=ageing,
        class_norms=class_norms,
        regional=RegionalNorms.from_arrays(arrays),
    )


def write_files(files: dict[str, bytes], folder: Path) -> None:
    """Into a folder that does not exist yet."""
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


def absent_files(note: str, simulated: bool) -> dict[str, bytes]:
    """What stands in for the model of a study that can have none."""
    return {CARD: _json({"available": False, "note": note, "simulated": simulated})}
