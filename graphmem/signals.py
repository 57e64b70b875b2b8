"""Stopping on a signal as on an error: the store is closed, and drafts are removed."""

import signal
import sys


class Stopped(SystemExit):
    """Its code is the one that a shell gives for that signal."""


def stop_on_signals() -> None:
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number is not None and signal.getsignal(number) is not signal.SIG_IGN:  # As under `nohup`.
            signal.signal(number, _stop)


def _stop(number: int, frame: object) -> None:
    # `timeout` and some supervisors signal twice, and the second must not cut the cleaning up short.
    if not isinstance(sys.exception(), Stopped):
        raise Stopped(128 + number)
