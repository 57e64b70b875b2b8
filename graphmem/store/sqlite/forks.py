"""Keeping SQLite's connections out of forked children.

SQLite keeps one record of a file's locks and log for the whole process. A child that inherits it believes in
locks that it does not have, also in connections that it opens anew. So a fork waits for the calls under way,
and each store closes its connections until the fork is over.
"""

import os
import sys
import threading
import time
import weakref
from pathlib import Path
from typing import Protocol

from graphmem.errors import StoreError
from graphmem.store.sqlite import byte_locks

# A fork waits for a call until that is this many seconds old. The call may be waiting for the fork.
PATIENCE = 5.0


class Connected(Protocol):
    """An open store, as a fork must handle it."""

    @property
    def file(self) -> Path: ...

    def disconnect(self) -> None:
        """Close all connections, and keep the locks."""

    def reconnect(self) -> None:
        """Undo `disconnect`, in the parent."""

    def forget_locks(self) -> None:
        """Start with no locks, in the child. The next call takes its own."""


class _Thread(threading.local):
    depth = 0


_pid, _forking, _thread = os.getpid(), threading.RLock(), _Thread()
_calls: set["Call"] = set()
_stores: "set[weakref.ref[Connected]]" = set()
_disconnected: list[Connected] = []
# The files whose connections this process has inherited.
_inherited: set[Path] = set()


class Call:
    """A context manager for each use of SQLite on a file. A fork waits for it, and it waits for a fork."""

    def __init__(self, file: Path) -> None:
        self.file, self.thread, self.start = file, threading.get_ident(), 0.0

    def __enter__(self) -> None:
        if is_inherited(self.file):
            raise StoreError(
                f"This process was forked in the middle of a long call to the store at {self.file}, and "
                'cannot use that store safely. Fork outside the call, or use the start method "spawn".'
            )
        if _thread.depth:  # The fork is waiting for the outer call.
            self._begin()
        else:
            with _forking:
                self._begin()

    def __exit__(self, *_: object) -> None:
        _thread.depth -= 1
        _calls.discard(self)

    def _begin(self) -> None:
        self.start = time.monotonic()
        _calls.add(self)
        _thread.depth += 1


def register(store: Connected) -> None:
    """Have each fork disconnect the store. Call this inside a `Call`."""
    _stores.add(weakref.ref(store, _stores.discard))


def unregister(store: Connected) -> None:
    """Undo `register`. Call this inside a `Call`."""
    _stores.discard(weakref.ref(store))


def is_inherited(file: Path) -> bool:
    """Whether this process has its parent's connections to the file, which it must neither use nor close."""
    _notice_fork()
    return file in _inherited


def _before() -> None:
    _notice_fork()
    _forking.acquire()
    me = threading.get_ident()
    while any(call.thread != me and time.monotonic() < call.start + PATIENCE for call in list(_calls)):
        time.sleep(0.001)
    _disconnect_idle()


def _disconnect_idle() -> None:
    busy = _inherited | {call.file for call in list(_calls)}
    for store in _all_stores():
        if store.file not in busy:
            store.disconnect()
            _disconnected.append(store)


def _in_parent() -> None:
    try:
        while _disconnected:
            _disconnected.pop().reconnect()
    finally:
        _forking.release()


def _notice_fork() -> None:
    """Give up what was inherited, if this process is a new child.

    Each call runs this too, since some servers, such as uWSGI, fork without running Python's hooks.
    """
    global _pid, _forking
    if _pid == os.getpid():
        return
    with _forking:
        if _pid == os.getpid():
            return
        _pid = os.getpid()
        if not _disconnected:
            _disconnect_idle()
        byte_locks.close_inherited()
        _inherited.update(call.file for call in _calls)
        _calls.clear()
        for store in _all_stores():
            if store in _disconnected:
                store.forget_locks()
            else:
                _inherited.add(store.file)
                _keep_for_ever(store)
        _disconnected.clear()
        _forking = threading.RLock()


def _all_stores() -> list[Connected]:
    """The registered stores. A `WeakSet` could not be listed while another thread adds to it."""
    return [store for reference in list(_stores) if (store := reference())]


def _keep_for_ever(store: Connected) -> None:
    """Keep Python's exit from closing the store, which would undo a write or delete a log of the parent's."""
    import ctypes

    ctypes.pythonapi.Py_IncRef(ctypes.py_object(store))


if sys.platform != "win32":
    os.register_at_fork(before=_before, after_in_parent=_in_parent, after_in_child=_notice_fork)
