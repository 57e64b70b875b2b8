"""Rows as steps, or as lessons."""

import contextlib
import functools
import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any

from graphmem import checks
from graphmem.errors import InvalidInputError
from graphmem.files.containers import cells, spreadsheet
from graphmem.files.containers.columns import AS_STEP, FIRST_STEP_NAMES, Columns, Layout, folded
from graphmem.files.containers.rows import Rows
from graphmem.files.readers.episodes import UNNAMED, Entry, Episodes
from graphmem.files.readers.ratings import is_rated
from graphmem.files.readers.reader import Options, Reader, UnratedError
from graphmem.files.readers.row_order import Positions
from graphmem.files.scratch.area import CURE_FOR_IDS, Staging, Target
from graphmem.files.scratch.parts import Origin
from graphmem.files.scratch.runs import chained
from graphmem.records.steps import Step
from graphmem.store.migrations import take_hidden_item
from graphmem.store.nodes import lesson_node, node_from_step

_INITIAL_Q = 0.5
_LOOK_ALIKES_NAMED = 5
_PARSERS: dict[str, Callable[[Any], Any]] = {
    "terminated": cells.flag,
    "truncated": cells.flag,
    "episode": cells.episode_name,
    "valid_actions": cells.actions,
    "context": cells.context,
}
_JOINS = {"episode", "next_state", "next_state_key"}
# These may also be a number of seconds, or a reason.
_DOUBTFUL_FLAGS = ("timeout", "timeouts", "termination", "truncation")


class TableReader(Reader):
    _last_id: str | None = None
    _last_former: str | None = None
    _ends_mark_episodes: bool | None = None
    _ends_marked_formerly = _is_own_export = False
    _empty_rewards = _look_alikes = 0

    def __init__(self, rows: Rows, columns: Columns, options: Options, staging: Staging) -> None:
        super().__init__(rows, columns, options, staging)
        self._episodes, self._positions = Episodes(staging), Positions(self)
        chosen = {field: column for field, column in columns.chosen.items() if field in FIRST_STEP_NAMES}
        self._former_columns = Columns(FIRST_STEP_NAMES, chosen) if options.kind == "steps" else columns

    def take(self, place: str, content: Any) -> None:
        if self._ends_mark_episodes is None and isinstance(content, dict):
            self._settle_columns(self.columns.with_nested(content))
        record, layout = self.fields_of(content)
        for step in _steps_in(record, layout):
            self._take_step(place, step, self.columns.layout(tuple(step)))

    def skip(self, content: Any) -> None:
        try:
            record, layout = self.fields_of(content)
            name = checks.string("episode", cells.episode_name(record[layout.fields["episode"]]))
        except (InvalidInputError, KeyError, RecursionError):
            name = None  # It may have been any episode's.
        self._episodes.note_gap(name)

    def finish(self) -> None:
        super().finish()
        if self._empty_rewards:
            if "reward" not in self.fields_seen:
                raise UnratedError(f"{self.staging.prefix}The table")
            self.staging.tallies["Empty rewards on the way to an end were read as 0: {:,}."] += (
                self._empty_rewards
            )
        self._episodes.stage()

    def close(self) -> None:
        self._episodes.close()

    def use_of(self, column: str, value: object) -> str:
        return f"context.{self._context_key(column)}"

    def _settle_columns(self, first: dict[str, Any]) -> None:
        """Decide by the first row which column a doubtful name is, and what joins the rows."""
        self._is_own_export = spreadsheet.is_own(first)
        unused = [] if self._is_own_export or "policy" in self.columns.chosen else ["policy"]
        for column in first:
            if folded(column) in _DOUBTFUL_FLAGS and not self._has_only_flags(column):
                unused.append(folded(column))
        self.columns = self.columns.without(unused)
        step = next(_steps_in(first, self.columns.layout(tuple(first))), first)
        self._ends_mark_episodes = _ends_mark_episodes(self.columns.layout(tuple(step)))
        with contextlib.suppress(InvalidInputError):
            self._ends_marked_formerly = _ends_mark_episodes(self._former_columns.layout(tuple(first)))

    def _has_only_flags(self, column: str) -> bool:
        values = (row.get(column) for _, row in self.rows.read() if isinstance(row, dict))
        return all(
            cells.is_flag(each)
            for value in values
            for each in (value if isinstance(value, list) else [value])
        )

    def _take_step(self, place: str, record: dict[str, Any], layout: Layout) -> None:
        values = self._values(record, layout)
        source = values.pop("policy", None)
        if self._is_own_export:
            is_turn = values["context"].pop(spreadsheet.KIND, None) == "chat"
            values |= {"kind": "chat"} if take_hidden_item(values["context"]) or is_turn else {}
        if self._ends_mark_episodes:
            values.setdefault("episode", UNNAMED)
        if "reward" not in values:
            values["reward"] = self._missing_reward(place, values)
            if values["reward"] is None:
                self.staging.unrated += 1
                self.skip(record)
                return
        policy = checks.name("policy", self.options.policy or source or self.policy)
        row_id = chained(self._last_id or policy, values)
        fields: dict[str, Any] = {"state": None, "id": row_id}
        step = Step(**fields | values)
        try:
            node = (lesson_node if self.options.kind == "experience" else node_from_step)(step, policy)
        except InvalidInputError as error:
            raise InvalidInputError(f"column {self._column_of(error.field, layout)}: {error}") from None
        former = self._former_id(record, layout, values, row_id)
        self._last_id, self._last_former = row_id, former
        if "id" in values and not self.staging.claim_id(node, CURE_FOR_IDS):
            return
        kind = self.options.kind
        self.staging.targets.setdefault(policy, Target(kind=kind, wants_analysis=kind == "steps"))
        origin = Origin(place=place, is_named="id" in values, former=None if "id" in values else former)
        if node.episode is None:
            self.staging.add_node(node, origin)
        else:
            position = self._positions.of(record, step.created_at, is_end=node.is_end)
            entry = Entry(node, origin, position, is_dated=step.created_at is not None)
            self._episodes.add(entry, None if self._ends_mark_episodes else node.episode, source)
        if kind == "steps" and self._look_alikes < _LOOK_ALIKES_NAMED:
            self._compare_spelling(place, node.action)

    def _former_id(self, record: dict[str, Any], layout: Layout, values: dict[str, Any], row_id: str) -> str:
        """The row's id in a store of the first release, which left some columns to the context.

        An id hashes the file's own cells, which no store has, so no migration can give such rows today's ids.
        """
        with contextlib.suppress(InvalidInputError):
            former = self._former_columns.layout(tuple(record))
            if former != layout:
                unnamed = {"episode": UNNAMED} if self._ends_marked_formerly else {}
                values = unnamed | self._values(record, former) | {"reward": values["reward"]}
            if former != layout or self._last_former != self._last_id:
                return chained(self._last_former or self.policy, values)
        return row_id

    def _context_key(self, column: str) -> str:
        """The column's name in a context.

        Only a header's letter case and spaces are taken for an accident.
        """
        return re.sub(r"\s+", "_", column.lower()) if self.rows.delimiter else column

    def _values(self, record: dict[str, Any], layout: Layout) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for name, column in layout.fields.items():
            field, value = AS_STEP.get(name, name), record[column]
            if field == "reward" and (isinstance(value, float) or not cells.is_empty(value)):
                values[field] = self.parsed(record, column, self.spellings(column).reward)
            elif not cells.is_empty(value):
                parse = (
                    self.spellings(column).moment
                    if field == "created_at"
                    else _PARSERS.get(field, cells.text)
                )
                values[field] = self.parsed(record, column, parse)
        for field in ("action", "state_key" if "state_key" in values else "state"):
            if field not in values:
                raise InvalidInputError(
                    f"column {self._column_of(field, layout)}: it is empty, and a row needs it."
                )
        context = dict(values.pop("context", {}))
        for column in layout.rest:
            if not cells.is_empty(value := record[column]):
                key = self._context_key(column)
                context[column if key in context else key] = (
                    cells.text(value) if isinstance(value, str) else value
                )
        # Gym's old `done` stands for either kind of end.
        if values.get("truncated") and "done" in layout.fields.get("terminated", "").lower():
            values["terminated"] = False
        # So does d3rlpy's `episode_terminals`.
        if values.get("terminated") and folded(layout.fields.get("truncated", "")) == "episodeterminals":
            values["truncated"] = False
        return {field: value for field, value in values.items() if value is not False} | {"context": context}

    def _column_of(self, field: str | None, layout: Layout) -> str:
        columns = {AS_STEP.get(name, name): column for name, column in layout.fields.items()}
        return checks.quoted(columns.get(field or "", field))

    def _missing_reward(self, place: str, values: dict[str, Any]) -> float | None:
        """The reward for a row that has none, or `None` to leave it out.

        Logs often reward an episode's end alone. Only a step that ends its path with no reward is unrated.
        """
        options = self.options
        if is_rated(self.staging, values.get("episode", "")):
            return 0.0
        goes_on = not values.get("terminated") and values.keys() & _JOINS
        if goes_on and (options.reward is None or self._marks_rewards_or_ends):
            self._empty_rewards += options.reward is None
            return 0.0
        if options.reward is not None or options.skip_unrated:
            return options.reward
        if options.kind == "experience":
            return _INITIAL_Q
        column = next((column for column, use in self.staging.columns.items() if use == "reward"), None)
        if column is None:
            raise UnratedError(place)
        raise InvalidInputError(
            f"column {checks.quoted(column)}: it is empty. Give unrated rows a reward with --reward N, "
            "or leave them out with --skip-unrated."
        )

    @functools.cached_property
    def _marks_rewards_or_ends(self) -> bool:
        """Whether any row has a reward or an end. In JSON, the first such row may come late."""
        records = (self.columns.with_nested(row) for _, row in self.rows.read() if isinstance(row, dict))
        return any(self.columns.layout(tuple(r)).fields.keys() & {"reward", "terminated"} for r in records)

    def _compare_spelling(self, place: str, action: str) -> None:
        """Point out an action that looks like another one. They stay apart, since `ls -r` is not `ls -R`."""
        ledger = self.staging.ledger
        if ledger.add("actions", action):
            plain = " ".join(unicodedata.normalize("NFKC", action).casefold().removesuffix(".").split())
            if not ledger.add("plain actions", plain, action):
                self._look_alikes += 1
                self.staging.notes.append(
                    f"{place}: the action {checks.quoted(action)} looks like "
                    f"{checks.quoted(ledger.get('plain actions', plain))}, but counts as another one."
                )


def _ends_mark_episodes(layout: Layout) -> bool:
    """With nothing else to join its rows, a log with a `done` column is one episode after another."""
    return "terminated" in layout.fields and _JOINS.isdisjoint(layout.fields)


def _steps_in(record: dict[str, Any], layout: Layout) -> Iterator[dict[str, Any]]:
    """D4RL, Minari and RLlib keep many steps in one record, as a list in each field."""
    rewards = record.get(layout.fields.get("reward", ""))
    if not isinstance(rewards, list) or not {"state", "action"} <= layout.fields.keys():
        yield record
        return
    size, state, id = len(rewards), layout.fields["state"], layout.fields.get("id")
    for column in (state, layout.fields["action"]):
        if not isinstance(record[column], list) or len(record[column]) not in (
            size,
            size + (column == state),
        ):
            raise InvalidInputError(
                f"column {checks.quoted(column)}: it needs a list, with an item for each reward."
            )
    lists = {c: v for c, v in record.items() if isinstance(v, list) and len(v) == size} | {
        state: record[state]
    }
    if len(record[state]) > size and "next_state" not in layout.fields:
        lists["next_state"] = record[state][1:]
    shared = {column: value for column, value in record.items() if not isinstance(value, dict | list)}
    if id in shared:  # It is not each step's.
        shared.setdefault(layout.fields.get("episode", "episode"), shared.pop(id))
    for place in range(size):
        yield shared | {column: items[place] for column, items in lists.items()}
