"""The command line: parse, call, print. A command imports what it needs only when it runs."""

import os
import sys
from typing import NoReturn

import typer

from subprofile.cli import cohort, evaluation, model, study, tracking
from subprofile.cli.terminal import prepare_streams, show_messages
from subprofile.errors import InputError, Problem, StoppedError
from subprofile.memory import collect_rarely, exit_quickly, reuse_memory
from subprofile.offline import prepare_environment
from subprofile.progress import say

app = typer.Typer(
    help="Tell diagnoses apart from brain FDG-PET scans, and test that across hospitals.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    # A decorated traceback would print local variables, which hold patients' data.
    pretty_exceptions_enable=False,
)
for commands in (study.app, cohort.app, model.app, evaluation.app, tracking.app):
    app.add_typer(commands)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("subprofile"))
        raise typer.Exit


@app.callback()
def _options(
    _: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Show the version."
    ),
) -> None:
    prepare_environment()


def main() -> None:
    # Results depend on these. Set before the libraries load, they also spare starting threads.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"
    collect_rarely()
    reuse_memory()
    exit_quickly()
    prepare_streams()
    show_messages()
    try:
        app(prog_name="subprofile")
    except InputError as error:
        _refuse(error)
    except UnicodeEncodeError as error:
        if error.reason != "surrogates not allowed":
            raise
        # Python keeps such a name's bytes as surrogates, which tables and databases cannot hold.
        name = os.fsencode(error.object[:300]).decode(errors="backslashreplace")
        fix = "Rename the file or folder, or convert all names with `convmv -f latin1 -t utf8`."
        _refuse(InputError(Problem("this name is not in UTF-8", fix, file=name)))
    except OSError as error:
        if error.errno is None:
            raise
        where = f" ({error.filename})" if error.filename else ""
        _stop(f"{os.strerror(error.errno)}{where}")
    except StoppedError as error:
        _stop(str(error))


def _refuse(error: InputError) -> NoReturn:
    count = len(error.problems)
    say(f"\n{count} problems:" if count > 1 else "\nProblem:")
    say(error)
    sys.exit(2)


def _stop(cause: str) -> NoReturn:
    say(f"\nStopped: {cause}.")
    say("Earlier results are whole. Mend this, and run the command again.")
    sys.exit(1)
