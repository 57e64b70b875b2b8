"""A request's body: where it is kept, and how it is unpacked and parsed."""

import contextlib
import gzip
import json
import logging
import tempfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

from graphmem.server.errors import LimitError, Refusal, bad_request
from graphmem.server.telemetry import journal

# A spool keeps up to so many bytes in memory.
SMALL = 2**20
_BLOCK = 2**18


@contextlib.contextmanager
def spool() -> Iterator[IO[bytes]]:
    """A place for a body of any size: in memory while it is small, and then in a file that has no name."""
    file = tempfile.SpooledTemporaryFile(SMALL)  # noqa: SIM115
    try:
        yield file
    finally:
        with contextlib.suppress(OSError):  # On a full disk, closing fails as the last write did.
            file.close()


def append(file: IO[bytes], data: bytes) -> None:
    """Write to a spool. Raises a `Refusal` if the disk has no room."""
    try:
        file.write(data)
        file.flush()
    except OSError as error:
        cure = f"A request could not be kept in a temporary file: {error.strerror}. Check TMPDIR."
        journal.log("spool_failed", logging.ERROR, message=cure)
        message = "The server has no room for this request. Nothing was stored: retry later."
        raise Refusal(503, "OVERLOADED", message) from None


def unpacked_blocks(body: IO[bytes], coding: str) -> Iterator[bytes]:
    """The content of a compressed body, a bounded block at a time."""
    body.seek(0)
    try:
        if coding == "gzip":
            with gzip.GzipFile(fileobj=body, mode="rb") as packed:
                yield from iter(lambda: packed.read(_BLOCK), b"")
        elif coding == "deflate":
            yield from _inflated(body)
        else:
            raise Refusal(415, "BAD_REQUEST", "Send it plain, or with `Content-Encoding` gzip or deflate.")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise bad_request(f"The {coding} body is damaged or cut off: {error}") from None


def _inflated(body: IO[bytes]) -> Iterator[bytes]:
    stream = zlib.decompressobj()
    while not stream.eof:
        packed = stream.unconsumed_tail or body.read(_BLOCK)
        yield (block := stream.decompress(packed, _BLOCK))
        if not (packed or block or stream.eof):
            raise EOFError("its end is missing")


def parsed(text: bytes | str) -> Any:
    """Parse a request's JSON. Raises a `Refusal` if it is not valid, or is nested too deeply."""
    try:
        return json.loads(text)
    except RecursionError:
        raise Refusal(400, LimitError.code, "The request's JSON is nested too deeply.") from None
    except ValueError as error:
        raise bad_request(f"The request is not valid JSON in UTF-8: {error}.") from None
