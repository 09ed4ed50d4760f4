"""From a study's data to a portable model: fit it, test it, and take it back to voxels."""

from collections.abc import Collection
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from subprofile.cohort.quality.measures import QualityReference
from subprofile.errors import InputError, Problem
from subprofile.model.portable import (
    CONFIDENT,
    CovariateEffects,
    Model,
    Record,
    Space,
)
from subprofile.model.sharing import Sharing
from subprofile.model.training.class_norms import fit_class_norms, table_cells
from subprofile.model.training.inputs import Inputs, Scans, scan_inputs
from subprofile.model.training.norms import (
    Line,
    Weigher,
    table_norms,
)
from subprofile.model.training.retest import retest
from subprofile.model.training.selection import Fitted, candidates, fit_procedure
from subprofile.model.training.validation import Validation
from subprofile.study.data import TABLE, People, StudyData
from subprofile.study.features.maker import FeatureMaker
from subprofile.study.maps.patterns import DiseasePattern, fit_pattern, group_summaries
from subprofile.study.settings import Experiment, TrainingSettings
from subprofile.study.splits import Split
from subprofile.study.statistics.metrics import first_scans

# Logits that differ by less than this between any two training scans tell nobody apart.
_FLAT = 0.02


def whole_cohort(people: People, fewest: int, listed: Collection[Experiment] = ()) -> Experiment:
    """Every center, and each large enough diagnosis that the `listed` experiments compare."""
    counts = people.counts()
    wanted = {label.casefold() for e in listed if e.family != "center" for label in e.classes}
    large = [label for label in counts if counts[label].sum() >= fewest]
    classes = [label for label in large if label.casefold() in wanted or not wanted]
    if len(classes) < 2:
        raise InputError(
            Problem(f"A model needs two diagnoses with at least {fewest} people each.")
        )
    family = "pooled" if len(counts) > 1 else "within"
    return Experiment.model_validate(
        {"family": family, "classes": classes, "centers": list(counts.index)}
    )


def fit_model(
    data: StudyData,
    scans: Scans | None,
    experiment: Experiment,
    settings: TrainingSettings,
    origin: Record,
) -> Model:
    """`origin` goes into the card, and must say whether the data are `simulated`.

    Raises `InputError` if the model would give everyone the same probabilities.
    """
    # The published protocol scores its own reference group, which would spoil the calibration.
    settings = settings.model_copy(update={"protocol": "held_out"})
    people, classes, fewest = data.people, experiment.classes, settings.validation.min_group
    labels, away = people.labels(experiment), np.isin(people.center, experiment.test)
    trained, of_centers = (labels >= 0) & ~away, experiment.family == "center"
    rows = np.flatnonzero(trained)
    final, maker = Split(rows, rows[:0], away), FeatureMaker(data, settings)
    choices = candidates(maker)
    fitted = fit_procedure(maker, labels, final, choices)
    if np.ptp(fitted.logits[rows], axis=0).max() < _FLAT:
        cause = (
            f"Held-out people of {', '.join(classes)} were told apart no better than by chance, "
            "so a model would give everyone the same probabilities."
        )
        raise InputError(Problem(cause))

    sharing = scans.shared.sharing if scans else Sharing.of(people, fewest, data.matrices[TABLE])
    controls = people.is_control & np.isin(people.center, people.center[rows])
    has_controls = sharing.can_show(controls)

    def baseline(weigher: Weigher, hidden: np.ndarray) -> Line:
        members = (controls if has_controls else trained) & ~hidden
        return Line.of(people, weigher, members, "age" in maker.covariates.names)

    lines = Line.of(people, sharing, trained, False), baseline(sharing, away)
    patterns = {}
    if scans is None:
        table = data.matrices[TABLE]
        norms = table_norms(table, *lines, rows)
        inputs = Inputs(fitted.rule.weights, norms, table_cells(data.columns), table)
    else:
        inputs = scan_inputs(data, scans, fitted, lines, rows, has_controls)
        diseases = [name for name, pattern in data.patterns.items() if pattern.disease]
        patterns = {name: fit_pattern(maker, scans.voxels, name) for name in diseases}

    validation, fit = Validation(data, settings, labels, classes, final), None
    if inputs.cells and not of_centers:
        folds = validation.folds
        fit = fit_class_norms(
            inputs.cells, inputs.in_cells, people, labels, folds, sharing, baseline
        )
    space, choice = inputs.space, fitted.choice
    card = origin | {
        "available": True,
        "target": "center" if of_centers else "diagnosis",
        "classes": classes,
        "control": people.control,
        "class_mix": dict.fromkeys(classes, 1 / len(classes)),
        "confident_from": CONFIDENT,
        "data": _describe(people, rows, classes, fewest),
        "input": str(space.grid) if space else f"a table with {len(data.columns)} features",
        "brain_share": _brain_share(space) if space else None,
        "baseline": "controls" if has_controls else "training set",
        "choice": {
            "features": choice.features,
            "classifier": choice.classifier.name,
            "strength": next(iter(choice.parameters.values())),
            "components": choice.components,
            "candidates": len(choices),
            "fixed_beforehand": choice is choices[0],
        },
        "covariates": _removed(maker, fitted),
        "performance": validation.performance(choice, fit),
        "patterns": {
            name: _describe_pattern(people, pattern, fewest)
            | {"disease": data.patterns[name].disease}
            for name, pattern in patterns.items()
        },
        "adapted": None,
    }
    # Shifting by local controls would remove the very thing that a model of centers looks at.
    expected = None
    if has_controls and fitted.control_logits is not None and not of_centers:
        expected = np.r_[fitted.control_logits, np.zeros(len(patterns))]
    weights = np.vstack([inputs.weights, *(p.weights / p.sd for p in patterns.values())])
    offsets = fitted.rule.offsets - fitted.rule.weights @ fitted.features.origin
    return Model(
        classes=classes,
        patterns=list(patterns),
        weights=weights.astype(inputs.norms.mean.dtype),
        offsets=np.r_[offsets, [-p.mean / p.sd for p in patterns.values()]],
        control=people.control,
        control_outputs=expected,
        space=space,
        columns=data.columns,
        card=card,
        asymmetry=inputs.asymmetry,
        covariates=_covariate_effects(maker, fitted, list(patterns.values()), rows),
        class_norms=fit[0] if fit else None,
        regional=inputs.regional,
        **vars(inputs.norms),
    )


def _removed(maker: FeatureMaker, fitted: Fitted) -> list[str]:
    """The covariates that the logits depend on."""
    slopes = fitted.adjustment.slopes
    return [name for name, row in zip(maker.covariates.names, slopes, strict=True) if row.any()]


def _covariate_effects(
    maker: FeatureMaker, fitted: Fitted, patterns: list[DiseasePattern], rows: np.ndarray
) -> CovariateEffects | None:
    if not (names := maker.covariates.names):
        return None
    in_z = [replace(raw, slopes=raw.slopes / p.sd) for p in patterns if (raw := p.adjustment)]
    ages = None
    if "age" in names and np.isfinite(known := maker.data.people.age[rows]).any():
        # Not the extremes, which are two people's ages.
        low, high = np.nanquantile(known, [0.025, 0.975]).tolist()
        assumed = float(fitted.adjustment.center[names.index("age")])
        ages = [float(round(age)) for age in (low, assumed, high)]
    return CovariateEffects(names, [fitted.adjustment, *in_z], ages)


def _brain_share(space: Space) -> float:
    brain = QualityReference.from_mean(space.mean_image, space.grid).brain
    return round(float(np.isin(brain, space.index).mean()), 3)


def _describe_pattern(people: People, pattern: DiseasePattern, fewest: int) -> Record:
    stable = retest(pattern.z[people.is_control], people.person[people.is_control])
    return {
        "groups": [g for g in group_summaries(people, pattern.z, fewest) if not g["center"]],
        "retest": asdict(stable) if stable else None,
    }


def _describe(people: People, rows: np.ndarray, classes: list[str], fewest: int) -> Record:
    first = first_scans(people, rows)
    ages = people.age[first][np.isfinite(people.age[first])]
    sizes = people.counts().sum()
    counts = pd.crosstab(people.center[first], people.diagnosis[first])
    return {
        "people": len(first),
        "scans": len(rows),
        "counts": counts[[label for label in sizes.index if label in counts]].to_dict("index"),
        "age": [round(ages.mean()), round(ages.std(ddof=1))] if len(ages) >= fewest else None,
        "too_small": [label for label, n in sizes.items() if n < fewest and label not in classes],
    }
