"""Rows as steps, or as lessons."""

import functools
import re
import unicodedata
from collections.abc import Callable
from typing import Any

from graphmem import checks
from graphmem.engine.runtime.nodes import lesson_node, node_from_step
from graphmem.errors import InvalidInputError
from graphmem.files.parsing import cells
from graphmem.files.parsing.columns import AS_STEP, Layout
from graphmem.files.readers.reader import Reader, UnratedError, chained, episode_id
from graphmem.records import Step

_INITIAL_Q = 0.5
_LOOK_ALIKES_NAMED = 5
_PARSERS: dict[str, Callable[[Any], Any]] = {
    "terminated": cells.flag,
    "truncated": cells.flag,
    "episode": cells.episode_name,
    "valid_actions": cells.actions,
    "context": cells.context,
}
# In the ledger, for an episode whose next row must not be linked to its last.
_BROKEN = ""
_UNNAMED = "episode"


class TableReader(Reader):
    _last_id: str | None = None
    _ends_mark_episodes: bool | None = None
    _empty_rewards = _gaps = _look_alikes = 0

    def take(self, place: str, content: Any) -> None:
        record, layout = self.fields_of(content)
        if self._ends_mark_episodes is None:
            # With nothing else to join its rows, a log with a `done` column is one episode after another.
            joins = layout.fields.keys() & {"episode", "next_state", "next_state_key"}
            self._ends_mark_episodes = "terminated" in layout.fields and not joins
        values = self._values(record, layout)
        if self._ends_mark_episodes:
            values.setdefault("episode", _UNNAMED)
        if "reward" not in values:
            values["reward"] = self._missing_reward(place, values)
            if values["reward"] is None:
                self.staging.unrated += 1
                self.skip(content)
                return
        self._stage(place, values, layout)

    def skip(self, content: Any) -> None:
        """The rows around a gap did not follow each other, so the rest becomes an episode of its own."""
        try:
            record, layout = self.fields_of(content)
            name = checks.string("episode", cells.episode_name(record[layout.fields["episode"]]))
        except (InvalidInputError, KeyError, RecursionError):
            self._gaps += 1  # It may have been any episode's.
        else:
            self.staging.ledger.put("names", name, _BROKEN)

    def finish(self) -> None:
        super().finish()
        if self._empty_rewards:
            if "reward" not in self.fields_seen:
                raise UnratedError("The table")
            self.staging.notes.append(
                f"Empty rewards on the way to an end were read as 0: {self._empty_rewards:,}."
            )

    def use_of(self, column: str, value: object) -> str:
        return f"context.{self._context_key(column)}"

    def _context_key(self, column: str) -> str:
        """A header's letter case and spaces are an accident. A JSON key's are not."""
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
        return {field: value for field, value in values.items() if value is not False} | {"context": context}

    def _column_of(self, field: str | None, layout: Layout) -> str:
        columns = {AS_STEP.get(name, name): column for name, column in layout.fields.items()}
        return checks.quoted(columns.get(field or "", field))

    def _missing_reward(self, place: str, values: dict[str, Any]) -> float | None:
        """Logs often reward an episode's end alone. A step that ends its path with no reward is unrated."""
        options = self.options
        goes_on = not values.get("terminated") and values.keys() & {"episode", "next_state", "next_state_key"}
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
        """In JSON, the first row to have either may come late."""
        records = (self.columns.with_nested(row) for _, row in self.rows.read() if isinstance(row, dict))
        return any(self.columns.layout(tuple(r)).fields.keys() & {"reward", "terminated"} for r in records)

    def _stage(self, place: str, values: dict[str, Any], layout: Layout) -> None:
        row_id = chained(self._last_id or self.policy, values)
        fields: dict[str, Any] = {"state": None, "id": row_id}
        step = Step(**fields | values)
        ledger, name = self.staging.ledger, step.episode
        try:
            known = None if name is None else self._episode_of(checks.string("episode", name))
            if name is not None:
                is_own = "id" in values and known is None and not self._ends_mark_episodes
                step.episode = known or (name if is_own else episode_id(name, values.get("id", row_id)))
            node = (lesson_node if self.options.kind == "experience" else node_from_step)(step, self.policy)
        except InvalidInputError as error:
            raise InvalidInputError(f"column {self._column_of(error.field, layout)}: {error}") from None
        self._last_id = row_id
        if "id" in values and not self.staging.claim_id(node):
            return
        self.staging.add_nodes(place, [node])
        if self._ends_mark_episodes and (node.terminated or node.truncated):
            ledger.put("names", _UNNAMED, _BROKEN)
        elif name is not None and node.episode is not None and not known:
            ledger.put("names", name, f"{self._gaps} {node.episode}")
        if self.options.kind == "steps" and self._look_alikes < _LOOK_ALIKES_NAMED:
            self._compare_spelling(place, node.action)

    def _episode_of(self, name: str) -> str | None:
        """The id that rows of this name continue; `None` for a new name."""
        entry = self.staging.ledger.get("names", name)
        if entry is None:
            return None
        gaps, _, episode = entry.partition(" ")
        return episode if gaps == str(self._gaps) else _BROKEN

    def _compare_spelling(self, place: str, action: str) -> None:
        """It may be a slip of the hand. But `ls -r` is not `ls -R`, so it is only pointed out."""
        ledger = self.staging.ledger
        if ledger.add("actions", action):
            plain = " ".join(unicodedata.normalize("NFKC", action).casefold().removesuffix(".").split())
            if not ledger.add("plain actions", plain, action):
                self._look_alikes += 1
                self.staging.notes.append(
                    f"{place}: the action {checks.quoted(action)} looks like "
                    f"{checks.quoted(ledger.get('plain actions', plain))}, but counts as another one."
                )
