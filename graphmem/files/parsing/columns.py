"""Which column holds which field."""

import functools
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from graphmem import checks
from graphmem.errors import InvalidInputError

# Each field's usual names, beside its own. Where a file has several, the earliest here counts.
_TIMES = "timestamp datetime date ts created"
_EPISODES = "episode_id trajectory_id traj_id run_id session_id conversation_id trace_id ep run session"
STEP_NAMES = {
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
LESSON_NAMES = {
    "intent": f"state {STEP_NAMES['state']} task instruction query question goal",
    "experience": f"lesson plan action {STEP_NAMES['action']}",
    "initial_q": "initial_utility utility q q_value reward score",
    "id": "",
    "outcome": "",
    "context": "",
    "created_at": _TIMES,
}
RUN_NAMES = {
    "messages": "traj trajectory conversation chat history",
    "reward": "final_reward score success",
    "episode": f"{_EPISODES} id",
    "created_at": _TIMES,
}
# A lesson is stored as a step, and `--map` takes either name.
AS_STEP = {"intent": "state", "experience": "action", "initial_q": "reward"}


def _folded(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold()) or name.strip()


class Layout(NamedTuple):
    """`fields` gives each field's column, and `rest` the columns left over."""

    fields: dict[str, str]
    rest: list[str]


class Columns:
    """Matches names whatever their letter case, spaces and punctuation."""

    def __init__(self, names: Mapping[str, str], chosen: Mapping[str, str]) -> None:
        self.chosen: dict[str, str] = {}
        known = {AS_STEP[field]: field for field in names if field in AS_STEP} | {f: f for f in names}
        for field, column in chosen.items():
            if field not in known:
                raise checks.invalid("A field of --map", f"one of {', '.join(names)}", field)
            self.chosen[known[field]] = checks.string("A column of --map", column)
        taken = set(map(_folded, self.chosen.values()))
        self._candidates = {
            field: [_folded(self.chosen[field])] * bool(self.chosen[field])
            if field in self.chosen
            else [name for name in map(_folded, [field, *usual.split()]) if name not in taken]
            for field, usual in names.items()
        }
        self.layout = functools.lru_cache(maxsize=256)(self._layout)

    def missing(self, header: Iterable[str]) -> list[str]:
        """The fields that a row cannot do without, and that these columns lack."""
        found = set(map(_folded, header))
        fields = {field for field, names in self._candidates.items() if found.intersection(names)}
        fields |= {"state"} if "state_key" in fields else set()
        needed = ("state", "action", "intent", "experience", "messages")
        return [field for field in needed if field in self._candidates and field not in fields]

    def lack(self, header: Iterable[str], fields: Iterable[str]) -> InvalidInputError:
        fields = list(fields)
        wanted = [f"{f} ({checks.quoted(self.chosen[f])})" if f in self.chosen else f for f in fields]
        columns = ", ".join([checks.quoted(name) for name in header if name][:30]) or "none"
        cure = " ".join(f"--map {field}=COLUMN" for field in fields)
        return InvalidInputError(
            f"No column was found for {' and '.join(wanted)}. The columns are: {columns}. "
            f"Name it with {cure}.",
            field="columns",
        )

    def with_nested(self, record: dict[str, Any]) -> dict[str, Any]:
        """The record, and as columns of their own the nested items that `--map` names, as `info.reward`."""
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
            by_name.setdefault(_folded(column), []).append(column)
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
