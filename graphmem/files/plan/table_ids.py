"""Which episode each run is.

A run tries ids in a fixed order, and takes the one that holds it already, or else the first that is free:
its own id, and then one for each longer start of it. So a second import finds it, also after it has grown.
"""

import itertools
import re
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace

from graphmem import checks
from graphmem.chats.chat import REPLY, RESPOND
from graphmem.episodes.ratings import rating_of
from graphmem.files.plan import table_runs
from graphmem.files.plan.episodes import Planned
from graphmem.files.readers.episodes import UNNAMED
from graphmem.files.scratch.ledger import Groups, Ledger
from graphmem.files.scratch.runs import Run, chained, marks_of
from graphmem.replica.core import Core
from graphmem.store.documents import Node
from graphmem.store.nodes import context_of

# The first release named an episode by its run's id, or `run`, and its first step's id.
FORMER = re.compile(r"(.+)-[0-9a-f]{32}", re.DOTALL)

_NO_NAME = "run"
_TRIED_AT_ONCE = 6
_PAGE = 200


def suffixed(name: str, digest: str) -> str:
    return f"{name[: checks.MAX_NAME_LENGTH - 30]}~{digest[:6]}"


class Placer(ExitStack):
    """`planned` has the episodes so far. With no `core`, the store is empty."""

    def __init__(self, core: Core | None) -> None:
        super().__init__()
        self._core, self._is_stored = core, dict[str, bool]()
        self.planned = self.enter_context(closing(Groups[Planned]()))
        self._former = self.enter_context(closing(Groups[str]()))
        self._ledger = self.enter_context(closing(Ledger()))

    def place(self, run: Run) -> Planned:
        if run.policy not in self._is_stored:
            self._is_stored[run.policy] = bool(self._core and self._core.store.head(run.policy))
            self._index_former(run.policy)
        planned = self._find(run)
        stem, _, copy = planned.episode.rpartition("-")
        if copy.isdecimal() and planned.episode != run.name and len(copy) < 10:
            self._ledger.put("copies", ascii([run.file, stem]), copy)
        earlier = planned.run
        if earlier is None or len(run.nodes) >= len(earlier.nodes):
            planned.run, planned.rating = run, planned.rating if run.rating is None else run.rating
        elif planned.run:
            planned.run.file = run.file
        planned.steps += len(run.nodes)
        planned.name, planned.fields = run.name, context_of(run.nodes[0]) if run.is_chat else {}
        self.planned.put(planned.key, planned)
        return planned

    def _find(self, run: Run) -> Planned:
        formers = self._formers(run)
        ids = itertools.chain(formers, self._ids(run))
        while True:
            tried, fits, edit = self._open_to(run, ids), [], None
            for planned, held in tried:
                shared = table_runs.shared_steps(held, run)
                if held and shared == min(len(held), len(run.nodes)):
                    # The first release stored equal runs apart, and each should keep its rating.
                    is_its_twin = bool(FORMER.fullmatch(planned.episode)) and rating_of(held) == run.rating
                    fits.append(((len(held) == len(run.nodes), shared, is_its_twin), planned))
                elif planned.run is None and planned.episode in formers and held:
                    fits.append(((False, 0, False), replace(planned, is_settled=True)))
                elif planned.run is None and run.name and table_runs.is_edit(held, run, shared):
                    edit = edit or planned
            free = (planned for planned, held in tried if not held and planned.episode not in formers)
            if found := (max(fits, key=lambda fit: fit[0])[1] if fits else edit or next(free, None)):
                return found

    def _open_to(self, run: Run, ids: Iterator[str]) -> list[tuple[Planned, list[Node]]]:
        """The next few episodes that no other run of its file has taken, each with its nodes."""
        tried: dict[str, Planned] = {}
        for id in itertools.islice(ids, _TRIED_AT_ONCE):
            planned = next(self.planned.of([run.policy, id]), None) or Planned(policy=run.policy, episode=id)
            earlier = planned.run
            # A log may write a chat again as it grows. With no id, though, each row is a run of its own.
            if (
                earlier is None
                or earlier.file != run.file
                or (run.is_chat and run.name)
                or (run.is_snapshot and len(run.nodes) > len(earlier.nodes))
            ):
                tried[id] = planned
        stored = self._stored(run.policy, list(tried))
        for id, planned in tried.items():
            planned.is_new = id not in stored
        return [(planned, planned.revised(stored.get(id, []))) for id, planned in tried.items()]

    def _formers(self, run: Run) -> list[str]:
        """Where the first release has this very run, if it read it otherwise."""
        if not self._former:
            return []
        if run.former:
            return [run.former]
        return list(self._former.of([run.policy, run.name or _NO_NAME, _outline(run.nodes)]))

    def _ids(self, run: Run) -> Iterator[str]:
        if self._former:
            for mark in reversed(run.marks):
                for name in dict.fromkeys([run.name or _NO_NAME, _NO_NAME]):
                    yield from self._former.of([run.policy, name, mark])
        yield from filter(None, [run.name])
        for mark in run.marks:
            digest = chained(run.salt, mark)
            yield (id := suffixed(run.name, digest) if run.name else f"{_NO_NAME}-{digest[:16]}")
        # A file may have thousands of equal runs, and each starts counting where the last one stopped.
        first = int(self._ledger.get("copies", ascii([run.file, id])) or 1) + 1
        yield from (f"{id}-{copy}" for copy in itertools.count(first))

    def _stored(self, policy: str, episodes: list[str]) -> dict[str, list[Node]]:
        found: dict[str, list[Node]] = {}
        if self._core and episodes and self._is_stored[policy]:
            for node in self._core.store.nodes_of_episodes(policy, episodes):
                found.setdefault(str(node.episode), []).append(node)
        return found

    def _index_former(self, policy: str) -> None:
        """Those ids depend on all of a file's earlier rows, so the episodes are found by their steps."""
        if self._core is None or not self._is_stored[policy]:
            return
        with self._core.view(policy) as view:
            found = [FORMER.fullmatch(episode or "") for episode in view.table.episodes.items]
        names = {match[0]: match[1] for match in found if match and match[1] != UNNAMED}
        episodes = iter(names)
        while page := list(itertools.islice(episodes, _PAGE)):
            for episode, nodes in self._stored(policy, page).items():
                mark = marks_of((node.state, node.state_key, node.action) for node in nodes)[-1]
                self._former.add([policy, names[episode], mark], episode)
                if any(node.action == RESPOND and REPLY not in context_of(node) for node in nodes):
                    self._former.add([policy, names[episode], _outline(nodes)], episode)


def _outline(nodes: list[Node]) -> list[object]:
    """All that the first release kept of a chat whose calls it took for empty replies, as Vercel's were."""
    return [nodes[0].state, len(nodes), context_of(nodes[-1]).get(REPLY)]
