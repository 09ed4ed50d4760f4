"""Messages and progress, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def printable(text: str) -> str:
    """Users' text is in messages, and must not steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def say(text: object = "") -> None:
    print(printable(str(text)), file=sys.stderr, flush=True)


@contextmanager
def progress(title: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Yields a function to call as each of `total` items is done."""
    start = time.monotonic()
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(title, total=total)
            yield lambda: bar.advance(task)
    else:
        done, last = 0, start

        def advance() -> None:
            nonlocal done, last
            done += 1
            if time.monotonic() - last > 10:  # a log gets a line now and then, not a bar
                last = time.monotonic()
                say(f"{title}: {done} of {total}")

        yield advance
    say(f"{title}: done in {time.monotonic() - start:.1f} s")
