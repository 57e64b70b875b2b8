"""Works out which column of a table holds which field."""

import copy
import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from graphmem import checks
from graphmem.errors import InvalidInputError

# Each field's usual names, beside its own. Where a file has several, the earliest here counts.
_TIMES = "timestamp datetime date ts created"
_EPISODES = "episode_id trajectory_id traj_id run_id session_id conversation_id trace_id ep run session"
FIRST_STEP_NAMES = {
    "state": "state_description observation obs state_text current_state situation",
    "action": "action_taken action_name act",
    "reward": "rew rewards score",
    "next_state": "next_state_description next_observation next_obs new_state observation_next obs_next",
    "terminated": "done terminal is_terminal is_done",
    "truncated": "is_truncated",
    "episode": _EPISODES,
    "id": "",
    "state_key": "",
    "next_state_key": "",
    "valid_actions": "available_actions legal_actions admissible_actions admissible_commands",
    "outcome": "",
    "context": "",
    "created_at": _TIMES,
}
# The first release did not know these, and the ids that it gave to rows depend on that.
LATER_STEP_NAMES = {
    "state": "states observations",
    "action": "actions",
    "next_state": "next_states next_observations new_obs",
    "terminated": "terminals terminations terminateds dones termination",
    "truncated": "timeouts truncations truncateds timeout truncation episode_terminals",
    "episode": "eps_id episode_ids episode_index",
    "policy": "",
}
STEP_NAMES = {
    field: f"{FIRST_STEP_NAMES.get(field, '')} {LATER_STEP_NAMES.get(field, '')}"
    for field in FIRST_STEP_NAMES | LATER_STEP_NAMES
}
# These columns order an episode's rows, and also stay in the context.
ORDER_NAMES = {
    "step": "step_index step_number step_num step_no step_id step_idx timestep t turn turn_index "
    "turn_number seq sequence sequence_number position message_index message_order",
    "time": "",
}
LESSON_NAMES = {
    "intent": f"state {FIRST_STEP_NAMES['state']} task instruction query question goal",
    "experience": f"lesson plan action {FIRST_STEP_NAMES['action']}",
    "initial_q": "initial_utility utility q q_value reward score",
    "id": "",
    "outcome": "",
    "context": "",
    "created_at": _TIMES,
}
_CHATS = f"{_EPISODES} thread_id chat_id"
RUN_NAMES = {
    "messages": "traj trajectory conversation chat history conversations",
    "reward": "final_reward score success",
    "episode": f"{_EPISODES} id thread_id chat_id uuid",
    "created_at": _TIMES,
}
_RATINGS = "reward final_reward rating score success"
MESSAGE_NAMES = {
    "role": "sender speaker author from sender_type message_type",
    "content": "text message body parts value message_data",
    "tool_calls": "",
    "tool_call_id": "",
    "reward": _RATINGS,
    "episode": f"{_CHATS} dialog_id dialogue_id conv_id ticket_id conversation chat thread",
    "created_at": f"{_TIMES} sent_at inserted_at",
}
RATING_NAMES = {
    "rating": f"{_RATINGS} rewards resolved passed correct stars grade label feedback thumbs result value",
    "rating_id": f"episode {_CHATS}",
}
# Agent frameworks keep a whole message, role and all, in one cell of such a column.
WHOLE_MESSAGES = {"message", "messagedata"}
_NEEDED = ("state", "action", "intent", "experience", "messages", "role", "content", "rating")
# A lesson is stored as a step, and `--map` takes either name.
AS_STEP = {"intent": "state", "experience": "action", "initial_q": "reward"}


def folded(name: str) -> str:
    """A column's name in lower case and without spaces or punctuation, as names are compared."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name.strip()


class Layout(NamedTuple):
    """How a table's columns are used: `fields` gives each field's column, and `rest` those left over."""

    fields: dict[str, str]
    rest: list[str]


class Columns:
    """Matches a table's columns to fields, whatever their letter case, spaces and punctuation.

    `names` has each field's usual column names, and `chosen` the columns that the user gave with `--map`.
    """

    def __init__(self, names: Mapping[str, str], chosen: Mapping[str, str]) -> None:
        self.chosen: dict[str, str] = {}
        known = {AS_STEP[field]: field for field in names if field in AS_STEP} | {f: f for f in names}
        for field, column in chosen.items():
            if field not in known:
                raise checks.invalid("A field of --map", f"one of {', '.join(names)}", field)
            self.chosen[known[field]] = checks.string("A column of --map", column)
        taken = set(map(folded, self.chosen.values()))
        self._candidates = {
            field: [folded(self.chosen[field])] * bool(self.chosen[field])
            if field in self.chosen
            else [name for name in map(folded, [field, *usual.split()]) if name not in taken]
            for field, usual in names.items()
        }
        self.layout = functools.lru_cache(maxsize=256)(self._layout)

    def without(self, names: Sequence[str]) -> "Columns":
        """A copy that does not recognize the folded `names`, unless the user chose them."""
        other = copy.copy(self)
        other._candidates = {
            field: [name for name in found if name not in names or field in self.chosen]
            for field, found in self._candidates.items()
        }
        other.layout = functools.lru_cache(maxsize=256)(other._layout)
        return other

    def missing(self, header: Iterable[str]) -> list[str]:
        """The required fields for which `header` has no column."""
        found = set(map(folded, header))
        fields = {field for field, names in self._candidates.items() if found.intersection(names)}
        fields |= {"state"} if "state_key" in fields else set()
        fields |= {"role"} if "episode" in fields and found & WHOLE_MESSAGES else set()
        return [field for field in _NEEDED if field in self._candidates and field not in fields]

    def fields_found(self, header: Iterable[str]) -> int:
        """The number of required fields for which `header` has a column."""
        return len(self.missing([])) - len(self.missing(header))

    def absence(self, header: Iterable[str], fields: Iterable[str]) -> str:
        wanted = [f"{f} ({checks.quoted(self.chosen[f])})" if f in self.chosen else f for f in fields]
        columns = ", ".join([checks.quoted(name) for name in header if name][:30]) or "none"
        return f"No column was found for {' and '.join(wanted)}. The columns are: {columns}."

    def cure(self, fields: Iterable[str]) -> str:
        return f"Name it with {' '.join(f'--map {field}=COLUMN' for field in fields)}."

    def lack(self, header: Iterable[str], fields: Sequence[str]) -> InvalidInputError:
        return InvalidInputError(f"{self.absence(header, fields)} {self.cure(fields)}", field="columns")

    def with_nested(self, record: dict[str, Any]) -> dict[str, Any]:
        """The record, plus a column for each nested item that `--map` names, such as `info.reward`."""
        for path in self.chosen.values():
            if "." in path and path not in record:
                value: Any = record
                for key in path.split("."):
                    value = value.get(key) if isinstance(value, dict) else None
                if value is not None:
                    record = record | {path: value}
        return record

    def _layout(self, header: tuple[str, ...]) -> Layout:
        by_name: dict[str, list[str]] = {}
        for column in header:
            by_name.setdefault(folded(column), []).append(column)
        fields = {}
        for field, names in self._candidates.items():
            columns = next((by_name[name] for name in names if name in by_name), [])
            if len(columns) > 1 and self.chosen.get(field, field) in columns:
                columns = [self.chosen.get(field, field)]
            if len(columns) > 1:
                raise InvalidInputError(
                    f"{' and '.join(map(checks.quoted, columns))} could each be the {field} column. "
                    f"Choose with --map {field}=COLUMN.",
                    field="columns",
                )
            # `_id` is a database's own number, in its dumps.
            if columns and (field in self.chosen or not columns[0].startswith("_")):
                fields[field] = columns[0]
        used = set(fields.values())
        return Layout(fields, [column for column in header if column not in used])
