"""A file that can be read more than once, as bytes or as text."""

import functools
import io
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO, cast

import chardet

from graphmem import checks
from graphmem.errors import GraphmemError, InvalidInputError, NotFoundError
from graphmem.files.containers.archives import gunzip

File = str | os.PathLike[str] | BinaryIO

# Given a free choice, chardet takes a short Western file for Czech or Hebrew.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_DETECTED_FROM = 8 * 2**20
# Any bytes are valid Windows-1252, but Western text hardly has these.
_NOT_WESTERN = re.compile(
    rb"""[\xa1-\xaa\xac-\xba\xbc-\xff]{4,}  # A word in another script.
    | [\xc2-\xc5\xd0\xd1][\x80-\xbf] | \xe2[\x80-\xbf]{2}  # UTF-8.
    | [\x83\x86-\x88][^\s] | \x82[\x80-\xff]  # Shift JIS, and DOS.
    | [\x9f\xb3\xb9\xbf](?<=[a-z\xe0-\xff].)(?=[a-z\xe0-\xff])  # A sign within a word, as Polish gives.
    """,
    re.VERBOSE,
)
_GZIP = b"\x1f\x8b"


class Source:
    """A file on disk that is being imported.

    `name` is its name without `.gz`, and is empty for a stream. `start` has its first bytes.
    """

    def __init__(self, path: Path, name: str, encoding: str | None) -> None:
        self.path, self.name, self.named_encoding = path, Path(name).name.removesuffix(".gz"), encoding
        self.suffix, self.size = Path(self.name).suffix.lower(), path.stat().st_size
        self._readings: list[BinaryIO] = []
        with path.open("rb") as data:
            self.start = data.read(16)

    @property
    def share(self) -> float:
        """The share of the file that its outermost open reader has read, from 0 to 1."""
        return self._readings[0].tell() / max(self.size, 1) if self._readings else 1.0

    @functools.cached_property
    def encoding(self) -> str:
        if self.named_encoding:
            return self.named_encoding
        with self.bytes() as data:
            # One byte more tells chardet that a character may be cut in two at the end.
            found = chardet.detect(
                data.read(_DETECTED_FROM + 1),
                max_bytes=_DETECTED_FROM,
                include_encodings=_ENCODINGS,
                compat_names=False,
            )["encoding"]
        return "utf-8" if found is None or found == "ascii" else found

    @functools.cached_property
    def _is_misread(self) -> bool:
        """Whether it was taken for Windows-1252, though a fifth of its accents or more would be nonsense."""
        if self.named_encoding or self.encoding != "cp1252":
            return False
        with self.bytes() as data:
            start = data.read(_DETECTED_FROM)
        odd = sum(
            len(found) for found in _NOT_WESTERN.findall(start) if len(set(found)) > 1 or len(found) == 1
        )
        return 5 * odd > len(start.translate(None, bytes(range(128))))

    @contextmanager
    def text(self, encoding: str | None = None, errors: str = "strict") -> Iterator[TextIO]:
        if not encoding and self._is_misread:
            raise InvalidInputError(
                "The file is not valid UTF-8, and does not look like Windows-1252. Save it as UTF-8, or name "
                "its encoding with --encoding, such as cp1250, cp1251, shift_jis, gb18030 or cp1252.",
                field="encoding",
            )
        with self.bytes() as data:
            try:
                with io.TextIOWrapper(data, encoding or self.encoding, errors) as text:
                    if text.read(1) != "\ufeff":
                        text.seek(0)
                    yield text
            except UnicodeError as error:
                raise InvalidInputError(
                    f"The file is not text in {self.encoding} ({getattr(error, 'reason', error)}). "
                    "Name its encoding with --encoding, such as cp1252.",
                    field="encoding",
                ) from None

    @contextmanager
    def bytes(self) -> Iterator[BinaryIO]:
        with self.path.open("rb") as data:
            self._readings.append(data)
            try:
                yield data
            finally:
                self._readings.remove(data)


def check_encoding(encoding: object) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), checks.name("encoding", encoding))
    except LookupError:
        raise checks.invalid("encoding", "a name such as utf-8 or cp1252", encoding) from None


def path_of(file: File) -> Path | None:
    if isinstance(file, str | os.PathLike):
        return Path(file).expanduser()
    if isinstance(file, io.TextIOBase) or not hasattr(file, "read"):
        raise checks.invalid("file", "a path, or a file opened in binary mode", file)
    return None


@contextmanager
def open_source(
    file: File, encoding: str | None, unpacking: Callable[[float], None], name: str | None = None
) -> Iterator[Source]:
    """Open a path or a binary stream as a `Source`. `unpacking` is told the share of a gzip file unpacked.

    A stream, a pipe or a gzip file is copied to a temporary file first.
    """
    path = path_of(file)
    name = name or str(path or "")
    with ExitStack() as stack:
        try:
            if path is None or not path.is_file():
                stream = stack.enter_context(path.open("rb")) if path else cast(BinaryIO, file)
                with (path := _scratch_file(stack)).open("wb") as copy:
                    shutil.copyfileobj(stream, copy)
            if (source := Source(path, name, encoding)).start.startswith(_GZIP):
                gunzip(path, unpacked := _scratch_file(stack), unpacking)
                source = Source(unpacked, name, encoding)
        except FileNotFoundError:
            raise NotFoundError(f"There is no file {name!r}. Check the path.", field="file") from None
        except GraphmemError:
            raise
        except (OSError, ValueError) as error:
            raise InvalidInputError(f"The file cannot be read: {error}", field="file") from None
        yield source


def _scratch_file(stack: ExitStack) -> Path:
    return Path(stack.enter_context(tempfile.TemporaryDirectory()), "input")
