"""The model card in words. The readable card, the study report and the patient page share them."""

import numpy as np

from subprofile.model.portable import Record

SIMULATED = "SIMULATED: this model was made from simulated data, and says nothing about patients."
# A card warns when the center alone beats chance by this much.
_CONFOUNDED = 0.1
_MOST_OF_THE_BRAIN = 0.9
_NAMES = {"gmlvq": "GMLVQ ({strength:g} steps)", "svm": "a linear SVM (C = {strength:g})"}


def interval(value: float, low: float, high: float) -> str:
    return f"{value:.2f} ({low:.2f} to {high:.2f})"


def figure(nested: Record, metric: str) -> str:
    return interval(*(nested[metric + suffix] for suffix in ("", "_low", "_high")))


def weakness(card: Record) -> str:
    """Why no result of this model may be called confident, or an empty string."""
    low, chance = card["performance"]["nested"]["balanced_accuracy_low"], 1 / len(card["classes"])
    if low <= chance:
        return "the model is not clearly better than chance"
    if card["target"] == "diagnosis" and _from_center_alone(card) >= max(low, chance + _CONFOUNDED):
        return "the model is not clearly better than a guess from the center alone"
    return ""


def method(card: Record) -> str:
    choice, data = card["choice"], card["data"]
    centers = ", ".join(data["counts"]) if len(data["counts"]) > 1 else "one center"
    return (
        f"The model tells {', '.join(card['classes'])} apart with "
        f"{_NAMES[choice['classifier']].format(**choice)} on the {choice['features']} features, "
        f"chosen from {choice['candidates']} candidates by cross-validation. It was trained on "
        f"{data['people']} people from {centers}."
    )


def estimate(card: Record) -> str:
    nested = card["performance"]["nested"]
    text = (
        f"On new people from the training centers, balanced accuracy was "
        f"{figure(nested, 'balanced_accuracy')}, where chance is {1 / len(card['classes']):.2f}, "
        f"and AUC was {figure(nested, 'auc')}. These are 95% intervals, from {nested['folds']} "
        "folds that each repeated the choice and the calibration. The expected calibration error "
        f"was {nested['calibration_error']:.2f}."
    )
    if reason := weakness(card):
        return f"{text} No result is marked confident, because {reason}."
    if nested["confident_accuracy"] is None:
        return text
    sure = round(nested["confident_share"] * nested["n"])
    return (
        f"{text} {sure} of the {nested['n']} people had a probability of at least "
        f"{card['confident_from']}, and {nested['confident_accuracy']:.0%} of those were right."
    )


def center_table(card: Record) -> list[list[str]]:
    """A header, then the balanced accuracy at each center when it took no part in training."""
    rows = [
        [
            each["center"],
            str(each["n"]),
            ", ".join(each["classes"]),
            interval(**each["as_is"]),
            interval(**each["with_controls"]) if each["with_controls"] else "too few controls",
        ]
        for each in card["performance"]["centers"]
    ]
    header = ["Held-out center", "People", "Classes", "Balanced accuracy", "With local controls"]
    return [header, *rows] if rows else []


def _from_center_alone(card: Record) -> float:
    sizes = np.array([list(each.values()) for each in card["data"]["counts"].values()])
    return float((sizes / sizes.sum(axis=0)).max(axis=1).sum() / sizes.shape[1])


def cautions(card: Record) -> list[str]:
    classes, performance = ", ".join(card["classes"]), card["performance"]
    other = "disease" if card["target"] == "diagnosis" else "center"
    notes = [
        "For research only. This is not a medical device, and its output is not a diagnosis.",
        f"Any other {other} will be forced into the known classes ({classes}), perhaps with a "
        "high probability.",
        "The probabilities assume that all classes are equally likely beforehand. They are not "
        "the risks in a clinic with another mix.",
    ]
    if card["target"] == "diagnosis" and (guess := _from_center_alone(card)) > (
        1 / len(card["classes"]) + _CONFOUNDED
    ):
        notes.append(
            f"The centers differ in their mix of diagnoses: guessing from the center alone gives a "
            f"balanced accuracy of {guess:.2f}. Figures from the training centers may gain from it."
        )
    if (share := card.get("brain_share")) and share < _MOST_OF_THE_BRAIN:
        notes.append(
            f"The model reads only {share:.0%} of the brain. Its mask was given so, is that of "
            "the published protocol, or was cut by training scans that cover less."
        )
    if small := card["data"]["too_small"]:
        notes.append(f"Left out, with too few people to test: {', '.join(small)}.")
    if not performance["centers"]:
        notes.append("No center could be held out, so performance at another center is unknown.")
    elif untested := performance["untested_centers"]:
        notes.append(f"Too small, or needed for training, so not held out: {', '.join(untested)}.")
    if adapted := card["adapted"]:
        notes.append(
            f"The model was adapted to one center with {adapted['controls']} local controls, and "
            "suits only that center. Its figures were measured before that, at other centers."
        )
    elif card["target"] == "diagnosis":
        cure = " Adapt the model with local controls." if card["baseline"] == "controls" else ""
        notes.append(f"At a new center, scores shift and probabilities can be too sure.{cure}")
    return notes


def summary(card: Record) -> Record:
    """Saved with the card, so that whoever reads only its JSON has the words too."""
    parts = {"method": method, "estimate": estimate, "centers": center_table, "cautions": cautions}
    return {name: part(card) for name, part in parts.items()}


def _table(rows: list[list[str]]) -> str:
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]] if rows else []
    cells = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def card_text(card: Record) -> str:
    """Markdown."""
    data, classes = card["data"], card["classes"]
    labels = list(next(iter(data["counts"].values())))
    counts = [[center, *map(str, sizes.values())] for center, sizes in data["counts"].items()]
    confusion = zip(classes, card["performance"]["nested"]["confusion"], strict=True)
    called = [[label, *map(str, row)] for label, row in confusion]
    age = " Mean age was {} years (SD {}).".format(*data["age"]) if data["age"] else ""
    parts = [
        "# Model card",
        f"**{SIMULATED}**" if card["simulated"] else "",
        method(card),
        "## Data",
        f"The input is {card['input']}.{age}",
        _table([["Center", *labels], *counts]),
        "## Performance",
        estimate(card),
        _table([["True class", *(f"Called {label}" for label in classes)], *called]),
        _table(center_table(card)),
        "## Limits",
        "\n".join(f"- {note}" for note in cautions(card)),
    ]
    return "\n\n".join(part for part in parts if part).replace("<", r"\<") + "\n"
