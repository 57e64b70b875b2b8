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
    """One is named by its revision, so any worker can answer for it until the policy is written to."""

    def __init__(self, memory: AgentMemory) -> None:
        self._memory, self._lock = memory, threading.Lock()
        self._held: dict[tuple[str, str], tuple[float, PolicySnapshot]] = {}

    def hold(self, snapshot: PolicySnapshot) -> str:
        key = snapshot.name, snapshot.revision
        with self._lock:
            self._held.pop(key, None)
            self._held[key] = time.monotonic() + _SECONDS, snapshot
            self._held = dict(list(self._held.items())[-_MOST:])
        return snapshot.revision

    def get(self, policy: str, revision: str) -> PolicySnapshot:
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
