"""The state graph under one backup, for a caller that walks it level by level."""

import heapq
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from graphmem.advice.advisor import as_advice
from graphmem.advice.moves import branches
from graphmem.advice.road_map import road_map
from graphmem.advice.walks import arrivals
from graphmem.models.model import Chart
from graphmem.models.ranker import Ranker
from graphmem.records.question import Question
from graphmem.records.steps import Advice, Move, State
from graphmem.replica.rules_in_force import Bans
from graphmem.replica.stored_log import StoredLog
from graphmem.values.arrays import Floats
from graphmem.values.backup import Values
from graphmem.values.graph import END, Graph
from graphmem.values.wary import wary


class ValuedStates:
    """Answers questions about a policy's states from one backup.

    With `observed`, a state's value is the average over the actions taken there, instead of the best one's.
    """

    def __init__(self, log: StoredLog, values: Values, *, observed: bool) -> None:
        self._log, self._table, self._values, self._observed = log, log.snapshot.table, values, observed
        self._by_number: Floats | None = None

    def value(self, question: Question) -> float | None:
        graph = self._select(question)
        if not len(graph.states):
            return None
        q = self._values.q(graph)
        return self._values.tidy(float(np.average(q, weights=graph.weight) if self._observed else q.max()))

    def q(self, question: Question, action: str) -> float | None:
        graph, wanted = self._select(question), self._table.actions.numbers.get(action)
        q = self._values.tidied(self._values.q(graph))
        return dict(zip(graph.action.tolist(), q.tolist(), strict=True)).get(wanted)

    def find(self, question: Question, *, or_nearest: bool) -> State | None:
        number = self._log.model.place(self._log, question) if or_nearest else self._log.find(question)
        return None if number is None else self._state(number)

    def page(self, after: int | None, limit: int) -> list[State]:
        """Up to `limit` states that were acted in, in the order of their ids, starting after the id `after`.

        Unlike the states' numbers, their ids are the same in every process.
        """
        ids = map(self._table.state_id, self._values.graph.whole.states.tolist())
        page = heapq.nsmallest(limit, ids if after is None else (id for id in ids if id > after))
        return [self._state(self._table.states.numbers[id]) for id in page]

    def actions(self, states: Sequence[State]) -> list[list[Advice]]:
        numbers = self._numbers(states)
        values, action_numbers = self._values, self._table.actions.numbers
        every = Ranker(wary(values), self._table.action_names, None).own_of(sorted(set(numbers)))
        bans = Bans.of(self._log.snapshot.head, None)
        tried = bans.allowed(self._log, every, action_numbers) if bans else every
        graph = values.graph.select(np.array(list(tried), np.int64))
        q = dict(zip(graph.keys.tolist(), values.tidied(values.q(graph)).tolist(), strict=True))
        plain = [
            replace(choice, value=q[number << 32 | action_numbers[choice.action]])
            for number, choices in tried.items()
            for choice in choices
        ]
        advice = iter(as_advice(self._log.snapshot, plain))
        found = {number: [next(advice) for _ in choices] for number, choices in tried.items()}
        return [found.get(number, []) for number in numbers]

    def moves(self, states: Sequence[State]) -> list[list[Move]]:
        numbers = self._numbers(states)
        found = {
            number: [branch.move for ways in actions.values() for branch in ways]
            for number, actions in branches(self._table, self._values, sorted(set(numbers))).items()
        }
        return [found.get(number, []) for number in numbers]

    def predecessors(self, states: Sequence[State]) -> list[list[Move]]:
        numbers = self._numbers(states)
        known = sorted(set(numbers) - {END})
        roads = road_map(self._log, Chart(self._values, self._values))
        ways = arrivals(self._table, roads, [np.array([number]) for number in known])
        found = {number: [branch.move for branch in own] for number, own in zip(known, ways, strict=True)}
        return [found.get(number, []) for number in numbers]

    def _numbers(self, states: Sequence[State]) -> list[int]:
        return [self._table.states.numbers.get(state.id, END) for state in states]

    def _select(self, question: Question) -> Graph:
        number = self._log.known(question)
        return self._values.graph.select(np.array([] if number is None else [number], np.int64))

    def _state(self, number: int) -> State:
        table, values = self._table, self._values
        if self._by_number is None:
            self._by_number = values.averages() if self._observed else values.summary.best
        # A dead end has no value of its own: each step into it is priced by the state that it left.
        value = values.tidy(float(self._by_number[number])) if values.acted_in(number) else 0.0
        return State(id=table.state_id(number), text=table.label(number), key=table.key(number), value=value)
