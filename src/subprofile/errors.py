"""Why a command ends early. Bad input is kept as findings, to be shown all at once."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    """One thing wrong with the input, and what to do about it."""

    cause: str
    fix: str = ""
    participant: str = ""
    file: str = ""
    line: int | None = None  # of a table, if only that row is at fault

    def __str__(self) -> str:
        where = ", ".join(part for part in (self.participant, self.file) if part)
        text = f"{where}: {self.cause}" if where else self.cause
        return f"{text}\n    Fix: {self.fix}" if self.fix else text


class InputError(ValueError):
    """The user must change something. Commands print it and exit with status 2."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = list(problems)

    def __str__(self) -> str:
        return "\n".join(str(problem) for problem in self.problems)


class StoppedError(RuntimeError):
    """The input is fine, but the machines failed. Commands print it and exit with status 1."""
