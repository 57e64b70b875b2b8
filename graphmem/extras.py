"""The two distributions of this code, and what to say where a part is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager


class MissingExtraError(ModuleNotFoundError):
    """A part's dependency is not installed. The message is one line, with the command that installs it."""


def installed() -> tuple[str, str]:
    """The name and version of the installed distribution: graphmem, or graphmem-slim."""
    from importlib import metadata

    try:
        return "graphmem", metadata.version("graphmem")
    except metadata.PackageNotFoundError:
        return "graphmem-slim", metadata.version("graphmem-slim")


@contextmanager
def needing(extra: str, part: str) -> Iterator[None]:
    """Turn a failed import in the block into a `MissingExtraError`, which says that `part` needs `extra`."""
    try:
        yield
    except MissingExtraError:
        raise
    except ModuleNotFoundError as error:
        command = f'pip install "{installed()[0]}[{extra}]"'
        raise MissingExtraError(
            f"{part} needs {error.name}, which is not installed. Run: {command}",
            name=error.name,
        ) from None
