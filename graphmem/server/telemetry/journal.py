"""The server's log: one JSON object a line, on standard error. No user's text goes into it."""

import atexit
import contextlib
import functools
import json
import logging
import os
import queue
import threading
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from graphmem.errors import GraphmemError

_WAITING_LINES = 10_000

logger = logging.getLogger("graphmem.server")
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
# Whose request or analysis is being worked on. It is empty on a server without tenants.
tenant: ContextVar[str] = ContextVar("tenant", default="")


def log(event: str, level: int = logging.INFO, **facts: Any) -> None:
    """Log an event with its facts, and with the current tenant and request."""
    if name := tenant.get():
        facts = {"tenant": name, **facts}
    if id := request_id.get():
        facts = {"request_id": id, **facts}
    logger.log(level, event, extra={"facts": facts})


def log_failure(event: str, error: BaseException, **facts: Any) -> None:
    """Log an error as an event, with its code or its place but not its message."""
    log(event, logging.ERROR, **facts, **_facts_of(error))


class ProgressLog:
    """A `progress` function that logs each stage of a memory's long work, once for each tenth of it."""

    def __init__(self) -> None:
        self._last: tuple[str, int] | None = None

    def __call__(self, stage: str, share: float) -> None:
        if (reached := (stage, int(share * 10))) != self._last:
            self._last = reached
            log("progress", stage=stage, share=round(share, 2))


def _facts_of(error: BaseException) -> dict[str, Any]:
    """An error's code, or else its type and traceback. Its message is left out, as it may quote a user."""
    if isinstance(error, GraphmemError):
        return {"code": error.code}
    frames = traceback.extract_tb(error.__traceback__, limit=-20)
    return {"error": type(error).__name__, "trace": [f"{f.filename}:{f.lineno} {f.name}" for f in frames]}


class JsonFormatter(logging.Formatter):
    """Formats a log record as one line of JSON."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "pid": record.process,
            "event": record.getMessage().strip(),
            **getattr(record, "facts", {}),
        }
        if record.exc_info and record.exc_info[1]:
            line |= _facts_of(record.exc_info[1])
        return json.dumps(line)


class _Stderr(logging.Handler):
    """A handler that writes from a thread, and drops lines if nobody reads, so a full pipe stops nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(JsonFormatter())
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write, name="graphmem-log", daemon=True)
        self._writer.start()
        atexit.register(self._drain)

    def emit(self, record: logging.LogRecord) -> None:
        if self._lines.qsize() < _WAITING_LINES:
            self._lines.put(self.format(record))

    def _write(self) -> None:
        while (line := self._lines.get()) is not None:
            with contextlib.suppress(OSError):
                os.write(2, f"{line}\n".encode())

    def _drain(self) -> None:
        self._lines.put(None)
        self._writer.join(timeout=1)


@functools.cache
def write_to_stderr() -> None:
    """Send this log, and the warnings of the library and of uvicorn, to standard error."""
    handler = _Stderr()
    logger.setLevel(logging.INFO)
    for each in map(logging.getLogger, ("graphmem", "uvicorn")):
        each.addHandler(handler)
        each.propagate = False
