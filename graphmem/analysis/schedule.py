"""Analyses that no call asks for. A question starts one that is due, and waits if the log is small."""

import atexit
import logging
import threading
import time
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from graphmem.analysis.header import LEAST_STEPS, OUTDATED_AFTER, changed_steps, value_settings
from graphmem.pacing import Lock, giving_way, without_rests
from graphmem.records.progress import Progress, unwatched
from graphmem.replica.core import Core
from graphmem.replica.snapshot import Snapshot

WAITS_UP_TO = 10_000
# An analysis that questions wait for is due once the log has doubled, so that all cost twice the last.
_DUE_AFTER = 1.0
# One in the background starts after so many seconds, or once questions have been quiet for so many.
_FIRST_REST, _QUIET = 5.0, 0.25

_log = logging.getLogger("graphmem")
# One at a time in a process, since each takes about as much memory as its policy's vectors.
_in_background = threading.Lock()


class _Stopped(BaseException):
    """Its memory is being closed."""


@dataclass
class _Job:
    """What is known of one policy's analyses in this process."""

    lock: Lock = field(default_factory=Lock)
    asked_at: float = 0
    # The policy's epoch and steps when one failed. It is not tried again until the log has doubled.
    failed_at: tuple[str, int] = "", 0
    thread: threading.Thread | None = None


_jobs = WeakKeyDictionary[Core, dict[str, _Job]]()
_jobs_lock = threading.Lock()


def analysed(core: Core, snapshot: Snapshot) -> Snapshot:
    """The snapshot, or a later one if the policy was due an analysis that is quick enough to wait for."""
    if not core.config.auto_analyze or not _is_due(snapshot):
        return snapshot
    with _jobs_lock:
        job = _jobs.setdefault(core, {}).setdefault(snapshot.policy, _Job())
        job.asked_at = time.monotonic()
        if _has_failed(job, snapshot):
            return snapshot
        if snapshot.table.live_rows > WAITS_UP_TO:
            if not (job.thread and job.thread.is_alive()):
                _start(core, snapshot.policy, job)
            return snapshot
    with without_rests():
        _analyze(core, snapshot.policy, job, core.progress)
    return core.snapshot(snapshot.policy)


def _is_due(snapshot: Snapshot) -> bool:
    """Whether a learned model could serve the policy, and none was chosen on most of its steps."""
    head, steps = snapshot.head, snapshot.table.live_rows
    if head is None or steps < LEAST_STEPS or not snapshot.settings.generalize:
        return False
    # Chats need no analysis, and plain steps get a model only where they are the most.
    if snapshot.table.may_hold_chats and 2 * snapshot.revision.turns.sum() >= steps:
        return False
    last = snapshot.models.header(head)
    if not last or last.get("reason") is None or last["settings"] != value_settings(head):
        return True
    share = _DUE_AFTER if steps <= WAITS_UP_TO else OUTDATED_AFTER
    changed = changed_steps(head, steps, last["written"], last["nodes"])
    return bool(changed >= share * min(last["nodes"], steps) or last["nodes"] < LEAST_STEPS)


def _has_failed(job: _Job, snapshot: Snapshot) -> bool:
    head = snapshot.head
    return head is not None and head.epoch == job.failed_at[0] and head.written < 2 * job.failed_at[1]


def _analyze(core: Core, policy: str, job: _Job, progress: Progress) -> None:
    """A failure, such as a store that can only be read, leaves the last model to answer the question."""
    from graphmem.analysis import runner  # It would slow the first answer of a policy that is not due.

    with job.lock:
        snapshot = core.snapshot(policy)
        if (head := snapshot.head) is None or not _is_due(snapshot) or _has_failed(job, snapshot):
            return
        try:
            runner.analyze_again(core, policy, snapshot.models.group_by(head), progress)
        except Exception as error:
            job.failed_at = head.epoch, head.written
            _log.warning("A policy that was due an analysis is served without a new one: %s", error)


def _start(core: Core, policy: str, job: _Job) -> None:
    stopping, due_at = threading.Event(), time.monotonic() + _FIRST_REST

    def check_stop() -> None:
        if stopping.is_set():
            raise _Stopped

    def work() -> None:
        try:
            while time.monotonic() < min(due_at, job.asked_at + _QUIET) and not stopping.wait(_QUIET / 5):
                pass
            while not _in_background.acquire(timeout=_QUIET):
                check_stop()
            try:
                check_stop()
                with giving_way(check_stop):
                    _analyze(core, policy, job, unwatched)
            finally:
                _in_background.release()
        except (_Stopped, Exception) as error:
            _log.debug("An analysis in the background has ended early: %r", error)
        finally:
            atexit.unregister(stop)
            core.on_close.discard(stop)

    def stop() -> None:
        stopping.set()
        thread.join()

    job.thread = thread = threading.Thread(target=work, name="graphmem-analysis", daemon=True)
    atexit.register(stop)
    core.on_close.add(stop)
    thread.start()
