"""Matching and cleaning names that users type."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


def suggestion(typed: str, choices: Iterable[str]) -> str:
    """A sentence that lists the choices, led by the nearest one if it is close."""
    spelled = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(typed.casefold(), spelled, n=1)
    listed = f"The choices are: {', '.join(spelled.values())}."
    return f"Did you mean {spelled[near[0]]}? {listed}" if near else listed


def slugs(labels: Iterable[str]) -> list[str]:
    """Distinct lower-case names that are safe as parts of file names."""
    names: list[str] = []
    for label in labels:
        name = base = re.sub(r"\W+", "_", label.lower()).strip("_")[:40] or "x"
        while name in names:
            name = f"{base}{len(names) + 1}" if name == base else f"{name}_"
        names.append(name)
    return names
