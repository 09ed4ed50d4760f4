"""Adapting a model to a new center, from its controls, diagnosed patients or unlabeled scans."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from subprofile.errors import InputError, Problem
from subprofile.images.atlas.norms import adapt_regional_norms
from subprofile.images.grid import Volume
from subprofile.methods.shift import UNLABELED, ClassSupports, Shift, estimate_shift
from subprofile.model.card import local_people, shift_in_words
from subprofile.model.cases import Case
from subprofile.model.confidence import fits_no_class
from subprofile.model.portable import (
    ADVISED_CONTROLS,
    ADVISED_UNLABELED,
    FEWEST_CONTROLS,
    Model,
    half_differences,
    is_among,
)
from subprofile.model.screening import Screen
from subprofile.model.sharing import Sharing, seed_from
from subprofile.names import suggestion

# A case, with the age and sex that its table or its header gave, and its profile.
Scanned = tuple[Case, np.ndarray]
_PART = 4096  # voxels


@dataclass(frozen=True, eq=False)
class LocalPerson:
    """A person counts once, however many scans they have."""

    scans: list[Scanned]

    @property
    def diagnosis(self) -> str:
        diagnoses = {case.diagnosis for case, _ in self.scans}
        return diagnoses.pop() if len(diagnoses) == 1 else ""

    def outputs(self, model: Model) -> np.ndarray:
        return np.mean([model.outputs(p, case.age, case.sex) for case, p in self.scans], axis=0)

    def deviation(self, model: Model) -> np.ndarray:
        return np.mean([p - model.expected(case.age)[0] for case, p in self.scans], axis=0)


def known_groups(model: Model) -> list[str]:
    """The diagnoses whose usual outputs the model knows."""
    if model.card["target"] == "center":
        cause = "this model cannot be adapted: it tells centers apart"
        raise InputError(Problem(cause, "Leave out --controls and --local."))
    if model.control in model.classes or model.control_outputs is None:
        return model.classes
    return [*model.classes, model.control]


def only_controls(model: Model, cases: list[Case], file: str) -> tuple[list[Case], list[str]]:
    """The controls among a table's cases, and what to say of that. Without diagnoses, all are."""
    if model.control not in known_groups(model):
        cause = "this model cannot be adapted with controls: its study had none"
        raise InputError(Problem(cause, "Use --local with the center's patients."))
    if any(case.diagnosis for case in cases):
        controls = [case for case in cases if case.diagnosis == model.control]
        if not controls:
            fix = f"Controls have the diagnosis {model.control}, or what table.control is set to."
            raise InputError(
                Problem("has no controls", f"{fix} Without any, use --local.", file=file)
            )
        others = len(cases) - len(controls)
        told = f"Rows that are not controls, and were not used: {others}"
        return controls, [told] if others else []
    diseases = {label.casefold() for label in model.classes if label != model.control}
    if any(str(cell).casefold() in diseases for case in cases for cell in case.carried.values()):
        cause = "names patients, but has no diagnosis column to tell them from the controls"
        fix = "Call that column diagnosis, or give its name in table.columns.diagnosis."
        raise InputError(Problem(cause, fix, file=file))
    told = f"The table has no diagnoses, so all its {len(cases)} rows count as controls."
    return [replace(case, diagnosis=model.control) for case in cases], [told]


def choose(model: Model, cases: Sequence[Case], file: str) -> tuple[list[Case], list[str]]:
    """The cases that can serve, and what to say of the others."""
    groups, told = known_groups(model), []
    usable = [*groups, ""] if model.classes else groups
    chosen = [case for case in cases if case.diagnosis in usable]
    if others := sorted({case.diagnosis or "none" for case in set(cases) - set(chosen)}):
        told.append(
            f"Rows with a diagnosis that the model lacks ({', '.join(others)}) were not used: "
            f"{len(cases) - len(chosen)}"
        )
    if len(centers := sorted({case.center for case in chosen})) > 1:
        cause = f"the local rows come from several centers ({', '.join(centers)})"
        fix = "List only those of the center whose scans you want scored."
        raise InputError(Problem(cause, fix, file=file))
    # Typos are seldom random, so the rows without one would give a biased mean.
    if faults := dict.fromkeys(fault for case in chosen for fault in case.faults):
        raise InputError(*faults)
    return chosen, told


def usable_people(model: Model, scanned: list[Scanned]) -> tuple[list[LocalPerson], list[Problem]]:
    """Distance is judged from the local scans' own middle, since a far center needs this most."""
    middle = _median([profile for _, profile in scanned]) if scanned else model.mean
    screen = Screen(replace(model, mean=middle, space=None))
    people: dict[str, list[Scanned]] = {}
    seen, skipped = list[np.ndarray](), []
    for case, profile in scanned:
        if screen.row(profile).refusals:
            skipped.append(not_used(case, "far from the center's other rows"))
        elif is_among(model.fingerprint(profile), seen):
            skipped.append(not_used(case, "a repeat of another"))
        else:
            seen.append(model.fingerprint(profile))
            people.setdefault(case.person or case.name, []).append((case, profile))
    return [LocalPerson(scans) for scans in people.values()], skipped


def _median(profiles: list[np.ndarray]) -> np.ndarray:
    """Of each voxel. In parts, since NumPy would make two copies of all profiles."""
    parts = (slice(start, start + _PART) for start in range(0, len(profiles[0]), _PART))
    return np.concatenate([np.median([each[part] for each in profiles], axis=0) for part in parts])


def not_used(case: Case, reason: str) -> Problem:
    return Problem(f"not used for adapting: {reason}", "", case.name)


def shares_of(model: Model, mix: Mapping[str, float] | None) -> np.ndarray | None:
    if mix is None:
        return None
    groups = known_groups(model)
    shares = dict.fromkeys((group.casefold() for group in groups), 0.0)
    for name, share in mix.items():
        if name.casefold() not in shares:
            cause = f"the mix names {name}, which is no class of the model"
            raise InputError(Problem(cause, suggestion(name, groups)))
        shares[name.casefold()] = share
    values = np.array(list(shares.values()), float)
    if not ((values >= 0).all() and np.isclose(values.sum(), [1, 100], rtol=0.03).any()):
        cause = "the shares in the mix must add up to 1 or to 100, and none may be negative"
        raise InputError(Problem(cause, "Give a share for each class that the center sees."))
    return values


def adapted(
    model: Model, people: list[LocalPerson], mix: np.ndarray | None = None
) -> tuple[Model, list[str]]:
    """The model for these people's center, and what to say of it. An earlier shift is undone."""
    if earlier := (model.card["adapted"] or {}).get("shift"):
        model = replace(model, offsets=model.offsets + earlier)
    moved, told = _moved(model, people, mix), []
    if mix is not None and all(person.diagnosis for person in people):
        told.append("The mix was not used, since every row has a diagnosis.")
    # Which scans are of some other disease shows only once the center's own look is taken out.
    known = [person for person in people if person.diagnosis or not _is_other(moved, person)]
    if FEWEST_CONTROLS <= len(known) < len(people):
        told.append(f"Unlike every class, and so not used: {len(people) - len(known)}")
        moved = _moved(model, known, mix)
    return moved, told + _advice(moved, known)


def _is_other(model: Model, person: LocalPerson) -> bool:
    if (norms := model.class_norms) is None:
        return False
    case, profile = person.scans[0]
    misfits = norms.misfits(model.cell_deviations(profile, case.age)).min(axis=0)
    return bool(fits_no_class(norms, misfits, person.outputs(model)[: len(model.classes)]))


def _moved(model: Model, people: list[LocalPerson], mix: np.ndarray | None) -> Model:
    groups, count = known_groups(model), len(model.classes)
    codes = np.array([groups.index(p.diagnosis) if p.diagnosis else UNLABELED for p in people])
    model, outputs = _without_scanner_asymmetry(model, people)
    usual = _usual_outputs(model, groups)
    if model.classes:
        shift = estimate_shift(outputs[:, :count], codes, _home(model, usual[:, :count]), mix)
    else:
        equal = np.full(len(people), 1 / len(people))
        shift = Shift(np.zeros(0), np.zeros((0, 0)), np.ones((len(people), 1)), equal)
    offset = np.r_[shift.offset, shift.of_other(outputs[:, count:], usual[:, count:])]
    controls = [person for person in people if person.diagnosis == model.control]
    change = _profile_shift(model, people, shift).astype(model.mean.dtype)
    record = {
        "controls": len(controls),
        "patients": int((codes != UNLABELED).sum()) - len(controls),
        "unlabeled": int((codes == UNLABELED).sum()),
        "center": people[0].scans[0][0].center,
        "shift": offset.tolist(),
        "error": (shift.covariance + _error_from_ages(model, people)).tolist(),
    }
    moved = replace(
        model,
        offsets=model.offsets - offset,
        mean=model.mean + change,
        baseline_mean=model.baseline_mean + change,
        card=model.card | {"adapted": record},
        loaded_from="",
    )
    return _with_regional_norms(moved, controls)


def _without_scanner_asymmetry(model: Model, people: list[LocalPerson]) -> tuple[Model, np.ndarray]:
    """The model with the center's left-right bias removed, and each person's outputs under it.

    No shift of scores could do this: a bias adds to one patient's asymmetry and hides another's.
    """
    if (part := model.asymmetry) is None:
        return model, np.array([person.outputs(model) for person in people])
    own = np.array([half_differences(part.cubes, p.scans[0][1]) for p in people]) - part.home
    # Disease is worse on a random side, so it averages out, but symmetric people tell more.
    scatter = np.square(own - np.median(own, axis=0)).mean(axis=1).clip(1e-12)
    weights = 1 / scatter.clip(np.quantile(scatter, 0.25))
    weights = weights / weights.sum() + _concealment(people)
    mean = weights @ own
    # As much of the mean is kept as chance does not explain.
    kept = max(0.0, 1 - weights**2 @ scatter / max(np.square(mean).mean(), 1e-12))

    def with_bias(bias: np.ndarray) -> Model:
        return replace(model, asymmetry=replace(part, local=kept * bias))

    # Each person is scored without their own part in it, as new people will be.
    others = (mean - weights[:, None] * own) / (1 - weights[:, None])
    outputs = [person.outputs(with_bias(bias)) for person, bias in zip(people, others, strict=True)]
    return with_bias(mean), np.array(outputs)


def _concealment(people: list[LocalPerson]) -> np.ndarray:
    """The random part of the weights in a mean that a saved model will share."""
    count = len(people)
    sharing = Sharing(np.arange(count), np.zeros(count, int), FEWEST_CONTROLS, _seed(people))
    return sharing.weights(np.ones(count, dtype=bool)) - 1 / count


def _seed(people: list[LocalPerson]) -> int:
    return seed_from(np.array([person.scans[0][1][:64] for person in people]))


def _usual_outputs(model: Model, groups: list[str]) -> np.ndarray:
    """(groups, outputs): held-out means at the training centers."""
    usual, count = np.zeros((len(groups), len(model.offsets))), len(model.classes)
    for code, label in enumerate(model.classes):
        usual[code, :count] = model.card["performance"]["groups"][code]["mean"]
        for column, name in enumerate(model.patterns, count):
            summaries = model.card["patterns"][name]["groups"]
            usual[code, column] = next((s["mean"] for s in summaries if s["diagnosis"] == label), 0)
    if model.control_outputs is not None:
        usual[groups.index(model.control)] = model.control_outputs
    return usual


def _home(model: Model, means: np.ndarray) -> ClassSupports:
    covariances = [group["covariance"] for group in model.card["performance"]["groups"]]
    if len(means) > len(covariances):
        covariances.append(np.mean(covariances, axis=0))
    groups = known_groups(model)
    control = groups.index(model.control) if model.control in groups else None
    return ClassSupports(means, np.array(covariances), control)


def _profile_shift(model: Model, people: list[LocalPerson], shift: Shift) -> np.ndarray:
    """How the center's controls would differ from the model's. A saved model shares this."""
    norms = model.class_norms
    if norms is None:
        # Nothing says how patients differ from controls, so only controls can serve.
        people = [person for person in people if person.diagnosis == model.control]
        if len(people) < FEWEST_CONTROLS:
            return np.zeros_like(model.mean)
        weights, total = 1 / len(people) + _concealment(people), np.zeros(len(model.mean))
    else:
        weights = shift.weights + _concealment(people)
        classes = weights @ shift.memberships[:, : len(model.classes)]
        total = -norms.cells.paint(classes @ norms.changes)
    for weight, person in zip(weights, people, strict=True):
        total += weight * person.deviation(model)
    return total


def _error_from_ages(model: Model, people: list[LocalPerson]) -> np.ndarray:
    """People of unknown age may all be older or younger than was assumed."""
    count = len(model.classes)
    if model.ages is None:
        return np.zeros((count, count))
    low, _, high = model.ages
    unknown = np.mean([person.scans[0][0].age is None for person in people])
    error = unknown * (model.covariate_effect(high) - model.covariate_effect(low))[:count] / 4
    return np.outer(error, error)


def _with_regional_norms(model: Model, controls: list[LocalPerson]) -> Model:
    if (space := model.space) is None or len(controls) < FEWEST_CONTROLS:
        return model
    # Regional means are shared too, so they come from a random part of the controls.
    order = np.random.default_rng(_seed(controls)).permutation(len(controls))
    scans = [controls[row].scans[0] for row in order[: max(FEWEST_CONTROLS, len(order) * 3 // 4)]]
    ages, profiles = np.array([case.age for case, _ in scans], float), [p for _, p in scans]
    mean = Volume(space.mean_image, space.grid)
    norms = adapt_regional_norms(model.regional, mean, space.index, profiles, ages)
    return replace(model, regional=norms)


def _advice(model: Model, people: list[LocalPerson]) -> list[str]:
    record = model.card["adapted"]
    told = [f"Adapted with {local_people(record)}."]
    labeled = record["controls"] + record["patients"]
    if labeled / ADVISED_CONTROLS + record["unlabeled"] / ADVISED_UNLABELED < 1:
        advised = f"{ADVISED_CONTROLS} controls or {ADVISED_UNLABELED} other scans"
        told.append(f"With fewer than {advised}, the adaptation is noisy.")
    if model.classes:
        told.append(shift_in_words(model.card))
    if model.ages and (unknown := sum(person.scans[0][0].age is None for person in people)):
        told.append(f"Local people without an age, which makes the shift less certain: {unknown}")
    return told
