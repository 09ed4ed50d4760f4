"""What each stage of a study depends on. `subprofile run` reads this, and `dvc.yaml` is made of it.

Tests hold these lists to what the stages really import, open and look up. After a change here,
run `subprofile upgrade` in the checkout.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from subprofile.files.workspace import WORK, Workspace
from subprofile.settings.joined import Settings
from subprofile.study.settings import FAMILIES, TrainingSettings

_EVERY_STAGE = (
    "cohort", "files", "images", "methods", "names.py", "pipeline", "provenance.py", "settings",
    "tables",
)  # fmt: skip
_TRAINING = tuple(TrainingSettings.model_fields)
_FITTING = tuple(key for key in _TRAINING if key not in ("tuning", "harmonization", "statistics"))
_FAMILY_IMPORTS = ("sklearn.svm", "pyarrow.parquet")
_NAMED_FILES = ("patterns", "mask.file", "maps.atlas", "maps.atlas_labels", "maps.own_patterns")


@dataclass(frozen=True)
class Stage:
    """One step of a study. It writes `work/<name>`, and `results` beside that."""

    name: str
    summary: str
    function: str  # as `module.function`, in `pipeline/stages`
    layers: tuple[str, ...]  # folders of code, beside those that every stage uses
    reads: tuple[str, ...] = ()  # files and folders that earlier stages write
    settings: tuple[str, ...] = ()
    results: tuple[str, ...] = ()
    takes_table: bool = False
    opens_named_files: bool = False  # those of `Settings.files`
    late_imports: tuple[str, ...] = ()  # what it or its jobs import only when they run

    @property
    def code(self) -> tuple[str, ...]:
        return tuple(sorted({*self.layers, *_EVERY_STAGE}))

    @property
    def module(self) -> str:
        return f"subprofile.pipeline.stages.{self.function.partition('.')[0]}"

    @property
    def writes(self) -> tuple[str, ...]:
        return (f"{WORK}/{self.name}", *self.results)

    def needs(self, other: "Stage") -> bool:
        return any(is_within(path, other.writes) for path in self.reads)

    def run(self, workspace: Workspace, settings: Settings, *arguments: Any) -> None:
        function = getattr(import_module(self.module), self.function.partition(".")[2])
        if self.name in FAMILIES:
            arguments = (self.name, *arguments)
        function(workspace, settings, *arguments)


def is_within(name: str, paths: tuple[str, ...]) -> bool:
    return any(name == path or name.startswith(f"{path}/") for path in paths)


def _work(*names: str) -> tuple[str, ...]:
    return tuple(f"{WORK}/{name}" for name in names)


# These two come before a study, and write cohorts of their own.
DEMO = Stage(
    "demo",
    "Simulate a cohort, unless cohort.folder names your own.",
    "prepare.simulate_cohort",
    layers=("normalize", "report", "simulate"),
    settings=("cohort.folder", "demo"),
)
NORMALIZE = Stage(
    "normalize",
    "Register native-space scans to a template, if normalize.enabled.",
    "prepare.normalize_for_study",
    layers=("normalize", "report", "simulate"),
    settings=("cohort", "normalize", "table", "volumes"),
)

STAGES = (
    Stage(
        "ingest",
        "Read and check the table and every scan, and store the volumes on one grid.",
        "ingest.ingest",
        layers=("normalize", "report", "study"),
        settings=("table", "project", "volumes", "quality", "normalize", *_NAMED_FILES),
        results=("quality.csv", "quality.html"),
        takes_table=True,
        opens_named_files=True,
        late_imports=("subprofile.report.quality", "scipy.ndimage", "PIL.PngImagePlugin"),
    ),
    Stage(
        "plan",
        "Give each family its experiments, and only the settings that reach them.",
        "plan.plan",
        layers=("study",),
        reads=_work("ingest/people.npz"),
        settings=("experiments", "primary", *_TRAINING, "tracking"),
    ),
    Stage(
        "masks",
        "Choose the voxels of each disease pattern.",
        "extract.masks",
        layers=("model", "study"),
        reads=_work("ingest"),
        settings=("protocol", "patterns", "mask", "volumes", "validation.min_group"),
        opens_named_files=True,
    ),
    Stage(
        "scores",
        "Extract the masked voxels, and the Gram matrices that folds refit SSM/PCA from.",
        "extract.scores",
        layers=("model", "study"),
        reads=_work("ingest", "masks"),
        settings=("maps.own_patterns", "volumes", "validation.min_group"),
        opens_named_files=True,
    ),
    Stage(
        "model",
        "Fit and test the portable model.",
        "model.model",
        layers=("model", "study"),
        reads=_work("ingest", "scores"),
        settings=(*_FITTING, "tuning.folds", "experiments"),
        results=("model",),
        late_imports=("sklearn.svm",),
    ),
    *(
        Stage(
            family,
            "Train and test one family of experiments.",
            "train.train",
            layers=("study",),
            reads=_work(f"plan/{family}.json", "scores"),
            late_imports=(*_FAMILY_IMPORTS, "optuna") if family == "transfer" else _FAMILY_IMPORTS,
        )
        for family in FAMILIES
    ),
    Stage(
        "diagnostics",
        "Check the leading results' calibration and learning curves, and list who was missed.",
        "diagnostics.diagnostics",
        layers=("model", "study"),
        reads=_work("ingest", "scores", *FAMILIES),
        settings=("primary",),
        results=("misclassified.csv",),
        late_imports=("sklearn.svm",),
    ),
    Stage(
        "maps",
        "Turn patterns, group means and classifiers into brain images.",
        "maps.maps",
        layers=("model", "study"),
        reads=_work(
            "ingest",
            "scores",
            *(f"{family}/recipes.{kind}" for family in FAMILIES for kind in ("json", "npz")),
        ),
        settings=("maps", "volumes", *_FITTING),
        results=("maps",),
        opens_named_files=True,
    ),
    Stage(
        "follow",
        "Score the projected people, list each scan's scores, and follow people over time.",
        "follow.follow",
        layers=("model", "normalize", "study"),
        reads=(*_work("ingest", "scores", "maps/scores.parquet"), "model"),
        settings=("table", "project", "volumes", *_FITTING),
        results=("scores.csv",),
        takes_table=True,
    ),
    Stage(
        "report",
        "Write the tables, the figures and the report.",
        "report.report",
        layers=("model", "report", "study"),
        reads=(
            *_work("ingest", "plan/design.json", "masks", *FAMILIES, "diagnostics", "maps"),
            *_work("follow"),
            "maps",
            "model",
        ),
        results=("report.html", "figures", "tables", "metrics.csv", "summary.json"),
    ),
)

# Only a DVC study has this one.
PLOTS = Stage(
    "plots",
    "Name copies of the figures for `dvc plots`.",
    "plots.plots",
    layers=("study",),
    reads=(*_work("report/figures.json"), "figures"),
    results=("plots",),
)
