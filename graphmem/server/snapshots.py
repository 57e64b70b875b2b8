"""The snapshots that callers hold from one request to the next."""

import threading
import time

from graphmem.api.memory import AgentMemory
from graphmem.api.questions import PolicySnapshot
from graphmem.errors import ConflictError

# Each may take as much memory as its policy's values.
_MOST = 16
_SECONDS = 300


class Snapshots:
    """The snapshots that one worker holds for a store's callers.

    A snapshot is named by its revision, so any worker can answer for it until the policy is written to.
    """

    def __init__(self, memory: AgentMemory) -> None:
        self._memory, self._lock = memory, threading.Lock()
        self._held: dict[tuple[str, str], tuple[float, PolicySnapshot]] = {}

    def hold(self, snapshot: PolicySnapshot) -> str:
        """Keep a snapshot for a few minutes, and give its name."""
        key = snapshot.name, snapshot.revision
        with self._lock:
            self._held.pop(key, None)
            self._held[key] = time.monotonic() + _SECONDS, snapshot
            self._held = dict(list(self._held.items())[-_MOST:])
        return snapshot.revision

    def get(self, policy: str, revision: str) -> PolicySnapshot:
        """The policy's snapshot at that revision. Raises `ConflictError` if it can no longer be had."""
        held = self._held.get((policy, revision))
        snapshot = held[1] if held else self._memory.policy(policy).snapshot()
        if snapshot.revision != revision:
            raise ConflictError(
                "The policy was written to, and this server no longer holds that snapshot of it. "
                "Take a new snapshot or backup.",
                field="snapshot",
            )
        return snapshot

    def drop_expired(self) -> None:
        with self._lock:
            self._held = {key: held for key, held in self._held.items() if held[0] > time.monotonic()}
