"""Applying a portable model. For plain scans, this needs only NumPy and the volume reader."""

import copy
import datetime
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
from nibabel.spatialimages import SpatialImage

from subprofile.errors import InputError, Problem
from subprofile.images.grid import Volume
from subprofile.images.volumes import VolumeOptions, read_volume
from subprofile.model.cases import Case, file_of, is_table, read_cases
from subprofile.model.confidence import make_call
from subprofile.model.folder import load_model, save_model
from subprofile.model.imported import check_scale
from subprofile.model.portable import FEWEST_CONTROLS, Model, is_among, probabilities
from subprofile.model.screening import Screen, Screened
from subprofile.model.threads import in_threads
from subprofile.progress import say

if TYPE_CHECKING:
    import pandas as pd

    from subprofile.tables.settings import TableSettings

T = TypeVar("T")
TableSource: TypeAlias = "str | Path | pd.DataFrame"
Input: TypeAlias = "TableSource | SpatialImage"
_MOST_THREADS = 8
_OLDEST = 120


@dataclass(frozen=True)
class Prediction:
    """A refused input has a `reason`, and no class or numbers."""

    scan: str
    simulated: bool
    prediction: str = ""
    confident: bool = False
    probabilities: dict[str, float] = field(default_factory=dict)
    z: dict[str, float] = field(default_factory=dict)
    reason: str = ""
    note: str = ""
    unlike: str = ""  # where the scan differs from its class, if it does so markedly
    age: float | None = None
    sex: str = ""
    person: str = ""
    visit: str = ""
    years: float | None = None
    date: datetime.date | None = None
    carried: Mapping[str, object] = field(default_factory=dict)  # its table's other columns

    @property
    def status(self) -> str:
        return "refused" if self.reason else "ok"


def _refused(problems: Iterable[Problem]) -> Screened:
    return Screened([f"{each.cause.rstrip('.')}. {each.fix}".strip() for each in problems])


def _with_header(case: Case, screened: Screened) -> Case:
    """What the user states goes before what a DICOM header does."""
    header = screened.details
    age = header.age if case.age is None else case.age
    return replace(case, age=age, sex=case.sex or header.sex, date=case.date or header.date)


class Predictor:
    """Scores scans, or rows of a feature table, with a portable model.

    Parameters
    ----------
    model : Model, str or Path
        A model, its folder, or the folder of a finished study.
    volumes : VolumeOptions, optional
        How ambiguous image files are read.
    table : TableSettings, optional
        How ambiguous tables are read.
    normalize : bool
        Whether each scan is first registered to the model's mean image. It may then be a DICOM
        folder.
    threads : int, optional
        How many scans are read at a time. By default, one for each core, up to 8.

    Examples
    --------
    >>> Predictor("results/model").table(["a.nii.gz", "b.nii.gz"])  # doctest: +SKIP
    """

    def __init__(
        self,
        model: Model | str | Path,
        *,
        volumes: VolumeOptions | None = None,
        table: "TableSettings | None" = None,
        normalize: bool = False,
        threads: int | None = None,
    ) -> None:
        self.volumes, self.table_settings = volumes or VolumeOptions(), table
        self.normalize, self.threads = normalize, threads
        self.notes: list[str] = []  # on the tables that were read
        self._use(model if isinstance(model, Model) else load_model(Path(model)))
        space = self.model.space
        if normalize and (space is None or space.smoothness is None):
            raise InputError(Problem("this model has no brain image to normalize to"))

    def _use(self, model: Model, labeled: Sequence[np.ndarray] = ()) -> None:
        """`labeled` are the profiles whose diagnoses helped to adapt the model."""
        self.model, self._screen = model, Screen(model)
        self._labeled = [model.fingerprint(profile) for profile in labeled]

    def predict(self, *inputs: Input, age: float | None = None, sex: str = "") -> list[Prediction]:
        """One prediction for each scan, and for each row of a table, in order.

        The parameters are those of `table`.
        """
        return list(self.each(self.cases(inputs, age, sex), lambda prediction, _: prediction))

    def table(
        self, inputs: "Input | Iterable[Input]", *, age: float | None = None, sex: str = ""
    ) -> "pd.DataFrame":
        """What `subprofile predict` prints, as a DataFrame.

        Parameters
        ----------
        inputs : path, nibabel image or DataFrame, or a list of them
            Scans, or tables of scans or of features. Paths in a DataFrame start at the working
            folder.
        age : float, optional
            In years, for a single scan. For several, give a table with an `age` column.
        sex : {"", "F", "M"}
            Likewise.

        Returns
        -------
        DataFrame
            One row for each scan, in order. A refused scan has a `reason`, and NaN for numbers.
        """
        import pandas as pd

        single = isinstance(inputs, str | os.PathLike | SpatialImage | pd.DataFrame)
        cases = self.cases([inputs] if single else inputs, age, sex)  # type: ignore[arg-type]
        rows = self.each(cases, lambda prediction, _: self.row(prediction))
        return pd.DataFrame(rows, columns=self.header(cases)).astype(self.columns)

    def cases(self, inputs: Iterable[Input], age: float | None = None, sex: str = "") -> list[Case]:
        cases: list[Case] = []
        for given in inputs:
            if isinstance(given, SpatialImage):
                cases.append(self._scan(given.get_filename() or f"image {len(cases) + 1}", given))
            elif isinstance(given, str | os.PathLike) and not is_table(Path(given)):
                cases.append(self._scan(str(given), Path(given)))
            else:
                cases += self._rows(given)[0]
        if age is None and not sex:
            return cases
        if len(cases) != 1:
            fix = "List the scans in a table, with the columns scan, age and sex."
            raise InputError(Problem("an age or a sex can be given for a single scan only", fix))
        if age is not None and not 0 < age <= _OLDEST:
            raise InputError(Problem(f"{age:g} is not an age", "Give it in years."))
        if sex.upper() not in ("", "F", "M"):
            raise InputError(Problem(f"{sex} is not a sex that the model knows", "Give F or M."))
        return [replace(cases[0], age=age or cases[0].age, sex=sex.upper() or cases[0].sex)]

    def _scan(self, name: str, source: Path | SpatialImage) -> Case:
        if self.model.space is None:
            cause = "this model was trained on a feature table, and reads no scans"
            raise InputError(Problem(cause, "Name a CSV, TSV or Excel table.", file=name))
        return Case(name, source)

    def _rows(self, source: TableSource) -> tuple[list[Case], bool]:
        """A table's cases, and whether it is marked as simulated."""
        table, cases = read_cases(
            Path(source) if isinstance(source, str | os.PathLike) else source,
            self.model,
            self.table_settings,
            folders=self.normalize,
            taken=self.columns,
        )
        left_out = [f"Rows left out, {why}: {count}" for why, count in table.left_out.items()]
        for note in (note for note in table.notes + left_out if note not in self.notes):
            self.notes.append(note)
            say(note)
        return cases, table.simulated

    def each(self, cases: Sequence[Case], use: Callable[[Prediction, Screened], T]) -> Iterator[T]:
        """What `use` makes of each case, in order. It runs in threads, on a few scans at a time."""
        return self._examined(cases, lambda case, found: use(self._conclude(case, found), found))

    def _examined(self, cases: Sequence[Case], use: Callable[[Case, Screened], T]) -> Iterator[T]:
        def work(case: Case) -> T:
            screened = self._examine(case)
            return use(_with_header(case, screened), screened)

        with self._setting():
            yield from in_threads(work, cases, self.thread_count)

    @property
    def thread_count(self) -> int:
        """How many scans are worked on at a time. Rows of features gain nothing from threads."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return (self.threads or min(cores or 1, _MOST_THREADS)) if self.model.space else 1

    def _setting(self) -> AbstractContextManager[None]:
        if not self.normalize:
            return nullcontext()
        from subprofile.normalize.itk import one_thread

        # ITK's thread count is global, so one scan's end must not reset it under another.
        return one_thread()

    def _examine(self, case: Case) -> Screened:
        if case.faults:
            return _refused(case.faults)
        if isinstance(case.source, np.ndarray):
            return self._screen.row(case.source)
        try:
            volume, doubts = self._read(case.source)
        except InputError as error:
            return _refused(error.problems)
        screened = self._screen.scan(volume)
        screened.doubts += doubts
        if not self.model.classes:
            check_scale(self.model, screened)
        return screened

    def _read(self, source: Path | SpatialImage) -> tuple[Volume, list[str]]:
        if not self.normalize:
            return read_volume(source, self.volumes), []
        from subprofile.normalize.to_model import normalize_to_model

        space = self.model.space
        assert space is not None and space.smoothness is not None
        mean = Volume(space.mean_image, space.grid)
        return normalize_to_model(source, mean, space.smoothness[1], self.volumes)

    def _conclude(self, case: Case, screened: Screened) -> Prediction:
        model, profile = self.model, screened.profile
        about = Prediction(
            case.name,
            model.simulated,
            age=case.age,
            sex=case.sex,
            person=case.person,
            visit=case.visit,
            years=case.years,
            date=case.date,
            carried=case.carried,
        )
        if screened.refusals or profile is None:
            return replace(about, reason="; ".join(screened.refusals))
        outputs = model.outputs(profile, case.age, case.sex)
        logits, z = np.split(outputs, [len(model.classes)])
        call = make_call(model, profile, outputs, case.age, case.sex, case.center)
        if is_among(model.fingerprint(profile), self._labeled):
            kind = "controls" if not model.card["adapted"]["patients"] else "labeled scans"
            call.doubts.append(f"one of the local {kind}, which pulls it toward its diagnosis")
        screened.doubts += call.doubts
        screened.notes += call.notes
        chances = probabilities(logits).tolist() if model.classes else []
        return replace(
            about,
            prediction=call.label,
            confident=call.probable and not screened.doubts,
            probabilities=dict(zip(model.classes, chances, strict=True)),
            z=dict(zip(model.patterns, z.tolist(), strict=True)),
            note="; ".join(screened.doubts + screened.notes),
            unlike=call.unlike,
        )

    @property
    def columns(self) -> dict[str, type]:
        """The columns that every `row` has, with their types."""
        numbers = [f"p_{label}" for label in self.model.classes]
        numbers += [f"z_{name}" for name in self.model.patterns]
        first = {"scan": str, "status": str, "prediction": str, "confident": bool}
        last = {"reason": str, "note": str, "simulated": bool}
        return first | dict.fromkeys(numbers, float) | last

    def header(self, cases: Sequence[Case]) -> list[str]:
        """`columns`, and then those that are carried over from the cases' tables."""
        return [*self.columns, *dict.fromkeys(name for case in cases for name in case.carried)]

    def row(self, prediction: Prediction) -> dict[str, Any]:
        """A prediction as a line of a table. Numbers that it lacks are None."""
        values = vars(prediction) | {"status": prediction.status}
        values |= {f"p_{label}": p for label, p in prediction.probabilities.items()}
        values |= {f"z_{name}": z for name, z in prediction.z.items()}
        return {column: values.get(column) for column in self.columns} | dict(prediction.carried)

    def adapt(self, controls: TableSource) -> list[str]:
        """Adapt to the center of the controls in a table. Returns what the user should be told.

        If the table has no diagnoses, all its rows count as controls.
        """
        from subprofile.model import adapt

        cases, simulated = self._rows(controls)
        cases, told = adapt.only_controls(self.model, cases, file_of(controls))
        return told + self._adapt(cases, None, simulated, file_of(controls))

    def adapt_local(self, local: TableSource, mix: Mapping[str, float] | None = None) -> list[str]:
        """Adapt to a center from whatever scans it has. Returns what the user should be told.

        Parameters
        ----------
        local : path or DataFrame
            The center's scans. Rows may be controls, patients, or without a diagnosis.
        mix : dict, optional
            The share of each class to expect among the rows without a diagnosis.
        """
        cases, simulated = self._rows(local)
        return self._adapt(cases, mix, simulated, file_of(local))

    def adapted_to(
        self, cases: Sequence[Case], mix: Mapping[str, float] | None = None
    ) -> tuple["Predictor", list[str]]:
        """As `adapt_local`, but from cases, and as a new predictor."""
        other = copy.copy(self)
        return other, other._adapt(cases, mix, False, "")

    def _adapt(
        self, cases: Sequence[Case], mix: Mapping[str, float] | None, simulated: bool, file: str
    ) -> list[str]:
        from subprofile.model import adapt

        model, shares = self.model, adapt.shares_of(self.model, mix)
        chosen, told = adapt.choose(model, cases, file)
        reader, scanned, skipped = copy.copy(self), [], []
        reader._use(replace(model, limits=replace(model.limits, distance=np.inf, extreme=None)))
        examined = reader._examined(chosen, lambda case, s: (case, s.refusals, s.profile))
        for case, refusals, profile in examined:
            if refusals or profile is None:
                skipped.append(adapt.not_used(case, "; ".join(refusals)))
            else:
                scanned.append((case, profile))
        people, odd = adapt.usable_people(model, scanned)
        skipped += odd
        if len(people) < FEWEST_CONTROLS:
            cause = f"has {len(people)} usable people, and at least {FEWEST_CONTROLS} are needed"
            raise InputError(*skipped, Problem(cause, " ".join(told), file=file))
        model = replace(model, card=model.card | {"simulated": model.simulated or simulated})
        model, advice = adapt.adapted(model, people, shares)
        self._use(model, [p for person in people if person.diagnosis for _, p in person.scans])
        return [*told, *map(str, skipped), *advice]

    def save(self, folder: str | Path) -> None:
        """Write the model, as adapted, to a folder."""
        save_model(self.model, Path(folder))
