"""Which episode each run of a table is.

A run tries ids in a fixed order, and takes the one that holds it already, or else the first that is free:
its own id, and then one for each longer start of it. So a second import finds it, also after it has grown.
"""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace

from graphmem import checks
from graphmem.files.plan import table_runs
from graphmem.files.plan.episodes import Planned
from graphmem.files.scratch.ledger import Groups, Ledger
from graphmem.files.scratch.runs import Run, chained
from graphmem.replica.core import Core
from graphmem.store.documents import Node
from graphmem.store.episode_records import endings_of_steps

_TRIED_AT_ONCE = 6


def suffixed(name: str, digest: str) -> str:
    return f"{name[: checks.MAX_NAME_LENGTH - 30]}~{digest[:6]}"


class Placer(ExitStack):
    """Gives runs their episodes. `planned` has those so far. With no `core`, the store is empty."""

    def __init__(self, core: Core | None) -> None:
        super().__init__()
        self._core, self._is_stored = core, dict[str, bool]()
        self.planned = self.enter_context(closing(Groups[Planned]()))
        self._ledger = self.enter_context(closing(Ledger()))

    def place(self, run: Run) -> None:
        if run.policy not in self._is_stored:
            self._is_stored[run.policy] = bool(self._core and self._core.store.head(run.policy))
        planned = self._find(run)
        stem, _, copy = planned.episode.rpartition("-")
        if copy.isdecimal() and planned.episode != run.name and len(copy) < 10:
            self._ledger.put("copies", ascii([run.file, stem]), copy)
        if planned.run is None or len(run.nodes) >= len(planned.run.nodes):
            planned.run = run
        planned.run.file, planned.name = run.file, run.name
        planned.steps += len(run.nodes)
        self.planned.put(planned.key, planned)

    def _find(self, run: Run) -> Planned:
        named = self._named_alike(run)
        ids = itertools.chain(named, self._ids(run))
        while True:
            tried, fits = self._open_to(run, ids), []
            for planned, held in tried:
                shared = table_runs.shared_steps(held, run)
                if held and shared == min(len(held), len(run.nodes)):
                    fits.append(((len(held) == len(run.nodes), shared), planned))
                elif planned.run is None and planned.episode == run.former and held:
                    fits.append(((False, 0), replace(planned, is_settled=True)))
            free = (planned for planned, held in tried if not held and planned.episode not in named)
            if found := (max(fits, key=lambda fit: fit[0])[1] if fits else next(free, None)):
                return found

    def _open_to(self, run: Run, ids: Iterator[str]) -> list[tuple[Planned, list[Node]]]:
        """The next few episodes that no other run of its file has taken, each with its nodes."""
        tried: dict[str, Planned] = {}
        for id in itertools.islice(ids, _TRIED_AT_ONCE):
            planned = next(self.planned.of([run.policy, id]), None) or Planned(policy=run.policy, episode=id)
            if planned.run is None or planned.run.file != run.file:
                tried[id] = planned
        stored = self._stored(run.policy, list(tried))
        for id, planned in tried.items():
            planned.is_new = id not in stored
        return [(planned, planned.revised(stored.get(id, []))) for id, planned in tried.items()]

    def _named_alike(self, run: Run) -> list[str]:
        """The other ids under which the store has this very run, or its start."""
        if self._core is None or not self._is_stored[run.policy]:
            return []
        records = self._core.store.episodes_named(run.policy, [run.name])
        endings = set(endings_of_steps(0, run.nodes)) if records else set()
        found = (each for each in records if each.ending in endings or each.id == run.former)
        return sorted((each.id for each in found if each.id != run.name), key=lambda id: (len(id), id))[
            :_TRIED_AT_ONCE
        ]

    def _ids(self, run: Run) -> Iterator[str]:
        yield run.name
        for mark in run.marks:
            yield (id := suffixed(run.name, chained("", mark)))
        # A file may have thousands of equal runs, and each starts counting where the last one stopped.
        first = int(self._ledger.get("copies", ascii([run.file, id])) or 1) + 1
        yield from (f"{id}-{copy}" for copy in itertools.count(first))

    def _stored(self, policy: str, episodes: list[str]) -> dict[str, list[Node]]:
        found: dict[str, list[Node]] = {}
        if self._core and episodes and self._is_stored[policy]:
            for node in self._core.store.nodes_of_episodes(policy, episodes):
                found.setdefault(str(node.episode), []).append(node)
        return found
