"""Lists the files in the paths, folders and zips that an import is given."""

import functools
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple, cast

from graphmem.errors import InvalidInputError
from graphmem.files.containers.archives import Zip, unzipping
from graphmem.files.containers.source import File, path_of

Files = File | Sequence[File]

_HIDDEN = (".", "~$", "__MACOSX")


class Found(NamedTuple):
    """A file that an import found.

    `is_asked_for` says that the caller named this very file, so it may not be skipped. `why_not` is the
    reason to skip any other file, if there is one.
    """

    name: str
    opened: Callable[[], AbstractContextManager[File]]
    size: int = 0
    is_asked_for: bool = False
    why_not: str | None = None


def files_in(given: Files | None) -> list[Found]:
    found: list[Found] = []
    for file in given if isinstance(given, list | tuple) else [] if given is None else [cast(File, given)]:
        path = path_of(file)
        try:
            if path and path.is_dir():
                found += _walk(path)
            else:
                size = path.stat().st_size if path and path.is_file() else 1
                found.append(Found(str(path or ""), _as_it_is(file), size, True))
        except OSError as error:
            raise InvalidInputError(f"The path cannot be read: {error}", field="file") from None
    return found


def members_of(archive: Zip, name: str) -> list[Found]:
    return [
        Found(
            f"{name}/{each.filename}" if name else each.filename,
            functools.partial(_unzipped, archive, each.filename),
            each.file_size,
            why_not="It is hidden."
            if any(part.startswith(_HIDDEN) for part in Path(each.filename).parts)
            else None,
        )
        for each in sorted(archive.infolist(), key=lambda each: each.filename)
        if not each.filename.endswith("/")
    ]


def _as_it_is(file: File) -> Callable[[], AbstractContextManager[File]]:
    return lambda: nullcontext(file)


@contextmanager
def _unzipped(archive: Zip, member: str) -> Iterator[File]:
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "member")).open("wb") as copy, unzipping(), archive.open(member) as data:
            shutil.copyfileobj(data, copy)
        yield path


def _walk(folder: Path) -> Iterator[Found]:
    for path in sorted(folder.iterdir()):
        found = Found(str(path), _as_it_is(path))
        try:
            if path.name.startswith(_HIDDEN):
                yield found._replace(why_not="It is hidden.")
            elif path.is_file():
                yield found._replace(size=path.stat().st_size)
            elif path.is_symlink() or not path.is_dir():
                yield found._replace(why_not="It is a link to a folder, or no ordinary file.")
            else:
                yield from _walk(path)
        except OSError as error:
            yield found._replace(why_not=f"It cannot be read: {error.strerror}.")
