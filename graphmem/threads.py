"""Daemon threads, for work that its caller may stop waiting for."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def in_background(work: Callable[[], T], name: str) -> Future[T]:
    """Start `work` in a daemon thread of that name. An executor's thread would hold up the process's exit."""
    future = Future[T]()

    def fulfil() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(None, contextvars.copy_context().run, name, [fulfil], daemon=True).start()
    return future
