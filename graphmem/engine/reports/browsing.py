"""Reading many states or nodes at once, for a caller that walks level by level."""

import heapq
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from graphmem.api.value_backup import ValueBackup
from graphmem.engine.advice.advisor import Advisor
from graphmem.engine.runtime.core import Core
from graphmem.engine.runtime.snapshot import Snapshot
from graphmem.engine.runtime.table import NO_EPISODE
from graphmem.identity import StateRef
from graphmem.records import Move
from graphmem.store.documents import Node
from graphmem.store.protocol import Direction
from graphmem.values import arrays
from graphmem.values.graph import END


class BackupAdvisor(Advisor):
    """Shows the state graph with the values of any backup, whatever its discount."""

    def __init__(self, core: Core, backup: ValueBackup) -> None:
        super().__init__(core, backup._snapshot)
        self.values, self.state_values = backup._values, backup._state_values


@dataclass(frozen=True, slots=True)
class StateView:
    """A state under one advisor's values. `number` is END for one that the policy has never seen."""

    advisor: Advisor
    number: int
    text: str
    key: str | None

    @property
    def value(self) -> float:
        """A dead end has none of its own: rule 4 prices each step into it."""
        advisor = self.advisor
        if not advisor.values.acted_in(self.number):
            return 0.0
        values = advisor.state_values if isinstance(advisor, BackupAdvisor) else advisor.values.summary.best
        return float(values[self.number])

    @property
    def id(self) -> int:
        return StateRef(self.text, self.key).id_in(self.advisor.snapshot.policy)


class Ends(NamedTuple):
    state: StateView
    next_state: StateView | None


def number_of(snapshot: Snapshot, text: str | None, key: str | None) -> int:
    return snapshot.number(StateRef(text, key)) or END


def state_numbered(advisor: Advisor, number: int) -> StateView:
    table = advisor.snapshot.table
    return StateView(advisor, number, table.label(number), table.key(number))


def find_state(advisor: Advisor, ref: StateRef, *, or_nearest: bool) -> StateView | None:
    number = advisor.find_or_nearest(ref) if or_nearest else advisor.snapshot.find(ref)
    return None if number is None else state_numbered(advisor, number)


def ends_of(advisor: Advisor, move: Move) -> Ends:
    def named(text: str, key: str | None) -> StateView:
        return StateView(advisor, number_of(advisor.snapshot, text, key), text, key)

    reached = None if move.next_state is None else named(move.next_state, move.next_state_key)
    return Ends(named(move.state, move.state_key), reached)


def page_of_states(advisor: Advisor, after: int | None, limit: int) -> list[StateView]:
    """The states acted in, by id: unlike their numbers, ids are the same in every process."""
    table = advisor.snapshot.table
    ids = map(table.state_id, advisor.values.graph.whole.states.tolist())
    page = heapq.nsmallest(limit, ids if after is None else (id for id in ids if id > after))
    return [state_numbered(advisor, table.states.numbers[id]) for id in page]


def count_episodes(core: Core, policy: str) -> int:
    with core.view(policy) as view:
        episodes = view.table.rows["episode"][view.table.rows["live"]]
    return len(arrays.distinct(episodes[episodes != NO_EPISODE]))


def walk_within(
    core: Core, ids: Collection[str], direction: Direction, depth: int, budget: int
) -> dict[str, list[Node]] | None:
    """`Store.walk`, or `None` if it reaches more than `budget` nodes in all. It never loads many more.

    Each id gets an equal share of the budget, and those that fill theirs share what the others left.
    """
    found: dict[str, list[Node]] = {}
    while ids:
        share = budget // len(ids) + 1
        reached = core.store.walk(ids, direction, depth=depth, limit=share)
        if sum(map(len, reached.values())) > budget:
            return None
        whole = {id: nodes for id, nodes in reached.items() if len(nodes) < share}
        budget -= sum(map(len, whole.values()))
        found |= whole
        ids = reached.keys() - whole.keys()
    return found
