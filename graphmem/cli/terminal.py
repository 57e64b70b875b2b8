"""Output. Results go to standard output, all else to standard error, and text stays text."""

import dataclasses
import io
import json
import re
import shutil
import sys
import textwrap
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta

# Controls, line separators, the marks that reorder a line, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def use_utf8_in_pipes() -> None:
    """Write UTF-8 to a pipe or a file, where Windows would use its code page. Input is read as bytes."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def safe(text: str) -> str:
    r"""The text on one line, with whatever a terminal would obey spelled out.

    >>> print(safe("red\x1b[31m\n"))
    red\x1b[31m\n
    """
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(line: str = "") -> None:
    """Print a line of the result to standard output."""
    print(safe(line), flush=True)


def note(line: str) -> None:
    """Print a warning, a hint or an error to standard error."""
    print(safe(line), file=sys.stderr, flush=True)


def print_json(result: object) -> None:
    """Print a record, or a list or dict of them, as JSON."""
    # All ASCII, so that neither a control character nor the terminal's encoding can get in the way.
    print(json.dumps(result, indent=2, default=_plain).replace("\x7f", "\\u007f"))


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    raise TypeError(f"{type(value).__name__} has no JSON form.")


def print_table(header: Sequence[str], rows: Iterable[Sequence[str | int | float | None]]) -> None:
    """Print rows under a header, with numbers aligned right. Long texts wrap only on a terminal."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, title in enumerate(header):
        is_text = any(isinstance(row[place], str) for row in rows)
        table.add_column(Text(title), justify="left" if is_text else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    Console(width=None if sys.stdout.isatty() else 100_000).print(table)


def print_paragraphs(paragraphs: Iterable[str], indent: str = "") -> None:
    width = min(shutil.get_terminal_size().columns, 100) if sys.stdout.isatty() else sys.maxsize
    wrapper = textwrap.TextWrapper(width, indent, indent, break_on_hyphens=False)
    print("\n\n".join(wrapper.fill(safe(paragraph)) for paragraph in paragraphs), flush=True)


def _cell(value: str | int | float | None) -> str:
    if isinstance(value, str):
        return safe(value)
    return "-" if value is None else figure(value)


def figure(value: float) -> str:
    """A number as a table shows it: with three decimals, or else an exponent."""
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.3f}" if value == 0 or 0.001 <= abs(value) < 1e9 else f"{value:.2e}"


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Give a function `report(stage, share)` that draws a bar, on a terminal only, until the block ends."""
    from rich.console import Console
    from rich.progress import Progress

    hidden = not sys.stderr.isatty()
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, disable=hidden) as bar:
        task = bar.add_task("", total=1, visible=False)

        def report(stage: str, share: float) -> None:
            if stage != bar.tasks[0].description:
                bar.reset(task, description=stage, visible=True)
            bar.update(task, completed=share)

        yield report


@contextmanager
def occasional_progress() -> Iterator[Callable[[str, float], None]]:
    """As `progress_bar`, for a block that mostly has none to report, and prints in between.

    A bar appears with a stage's first report, and goes once the stage is done.
    """
    shown: list[Callable[[str, float], None]] = []
    lock = threading.Lock()
    with ExitStack() as bar:

        def report(stage: str, share: float) -> None:
            with lock:
                if share >= 1:
                    shown.clear()
                    bar.close()
                    return
                if not shown:
                    shown.append(bar.enter_context(progress_bar()))
                shown[0](stage, share)

        yield report
