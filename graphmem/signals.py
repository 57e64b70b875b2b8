"""Signal handlers that stop a process as an error would: the store is closed, and drafts are removed."""

import signal
import sys


class Stopped(SystemExit):
    """The exit after a signal. Its code is the one that a shell gives for that signal."""


def stop_on_signals() -> None:
    """Make SIGINT, SIGTERM and SIGHUP raise `Stopped`, unless they are ignored."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number is not None and signal.getsignal(number) is not signal.SIG_IGN:  # As under `nohup`.
            signal.signal(number, _stop)


def _stop(number: int, frame: object) -> None:
    # `timeout` and some supervisors signal twice, and the second must not cut the cleaning up short.
    if not isinstance(sys.exception(), Stopped):
        raise Stopped(128 + number)
