"""From a file or a stream to text that can be read more than once."""

import gzip
import io
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO, cast

import chardet

from graphmem import checks
from graphmem.errors import GraphmemError, InvalidInputError, NotFoundError

File = str | os.PathLike[str] | BinaryIO

# Given a free choice, chardet takes a short Western file for Czech or Hebrew.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_GZIP = b"\x1f\x8b"


class Source:
    """`suffix` is the name's, without `.gz`. `share` is how far the outermost reading has come."""

    def __init__(self, path: Path, name: str, encoding: str | None) -> None:
        self._path = path
        self._readings: list[BinaryIO] = []
        self.suffix = Path(name.lower().removesuffix(".gz")).suffix
        self.encoding = encoding or self._detect_encoding()

    @property
    def share(self) -> float:
        return self._readings[0].tell() / max(self._path.stat().st_size, 1) if self._readings else 1.0

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        with self._bytes() as data:
            try:
                with io.TextIOWrapper(data, self.encoding) as text:
                    if text.read(1) != "\ufeff":
                        text.seek(0)
                    yield text
            except UnicodeError as error:
                raise InvalidInputError(
                    f"The file is not text in {self.encoding} ({getattr(error, 'reason', error)}). Name its "
                    "encoding with --encoding or, if it is a workbook, save it as CSV.",
                    field="encoding",
                ) from None

    @contextmanager
    def _bytes(self) -> Iterator[BinaryIO]:
        with self._path.open("rb") as raw:
            self._readings.append(raw)
            try:
                yield cast(BinaryIO, gzip.GzipFile(fileobj=raw)) if raw.peek(2)[:2] == _GZIP else raw
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise InvalidInputError(
                    f"The gzip file is damaged or cut off: {error}", field="file"
                ) from None
            finally:
                self._readings.remove(raw)

    def _detect_encoding(self) -> str:
        with self._bytes() as data:
            blocks = iter(lambda: data.read(chardet.DEFAULT_MAX_BYTES), b"")
            first = next(blocks, b"")
            # A block of plain ASCII says nothing about the rest.
            sample = (
                next((block for block in blocks if not block.isascii()), first) if first.isascii() else first
            )
        found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
        return "utf-8" if found is None or found == "ascii" else found


@contextmanager
def open_source(file: File, encoding: str | None) -> Iterator[Source]:
    """A stream or a pipe is copied to a temporary file first."""
    if encoding is not None:
        try:
            io.TextIOWrapper(io.BytesIO(), checks.name("encoding", encoding))
        except LookupError:
            raise checks.invalid("encoding", "a name such as utf-8 or cp1252", encoding) from None
    is_path = isinstance(file, str | os.PathLike)
    if not is_path and (isinstance(file, io.TextIOBase) or not hasattr(file, "read")):
        raise checks.invalid("file", "a path, or a file opened in binary mode", file)
    name = os.fspath(cast(str, file)) if is_path else ""
    with ExitStack() as stack:
        try:
            path = Path(name).expanduser()
            if not is_path or not path.is_file():
                stream = stack.enter_context(path.open("rb")) if is_path else cast(BinaryIO, file)
                path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "input")
                with path.open("wb") as copy:
                    shutil.copyfileobj(stream, copy)
            source = Source(path, name, encoding)
        except FileNotFoundError:
            raise NotFoundError(f"There is no file {name!r}. Check the path.", field="file") from None
        except GraphmemError:
            raise
        except (OSError, ValueError) as error:
            raise InvalidInputError(f"The file cannot be read: {error}", field="file") from None
        yield source
