"""Runs of a chat agent as episodes."""

from typing import Any

from graphmem import checks
from graphmem.chats.messages import steps_from_messages
from graphmem.engine.runtime.nodes import node_from_step
from graphmem.errors import InvalidInputError
from graphmem.files.parsing import cells
from graphmem.files.parsing.columns import RUN_NAMES, Columns
from graphmem.files.readers.reader import Reader, UnratedError, chained, episode_id
from graphmem.records import Step

_SYSTEM_PROMPTS = ("system", "system_prompt")


def is_message(content: object) -> bool:
    return (
        isinstance(content, dict) and "role" in content and bool(content.keys() & {"content", "tool_calls"})
    )


def is_run(content: object) -> bool:
    """A list of messages, or an object that holds one."""
    if isinstance(content, dict):
        column = Columns(RUN_NAMES, {}).layout(tuple(content)).fields.get("messages")
        return column is not None and (content[column] == [] or _is_chat(content[column]))
    return _is_chat(content)


def _is_chat(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) and "role" in item for item in value)


def _is_plain(column: str, value: object) -> bool:
    return column not in _SYSTEM_PROMPTS and not isinstance(value, dict | list)


class ChatReader(Reader):
    _earlier_runs: str | None = None

    def use_of(self, column: str, value: object) -> str:
        return super().use_of(column, value) if _is_plain(column, value) else "(not used)"

    def take(self, place: str, content: Any) -> None:
        record, layout = self.fields_of({"messages": content} if isinstance(content, list) else content)
        if "messages" not in layout.fields:
            raise InvalidInputError(str(self.columns.lack(record, ["messages"])))
        given = {
            field: column for field, column in layout.fields.items() if not cells.is_empty(record[column])
        }
        steps = self.parsed(record, layout.fields["messages"], _steps)
        own = [*layout.rest, *([given["episode"]] if "episode" in given else [])]
        fields = {c: record[c] for c in own if _is_plain(c, record[c]) and not cells.is_empty(record[c])}
        moment = reward = None
        if column := given.get("created_at"):
            moment = self.parsed(record, column, self.spellings(column).moment)
        if column := given.get("reward"):
            reward = self.parsed(record, column, self.spellings(column).reward)
        # Rewards stay out of the chain, so that rating one run later leaves the ids of the others alone.
        turns = [(step.state, step.action, step.context) for step in steps]
        self._earlier_runs = chained(self._earlier_runs or self.policy, [turns, fields, moment])
        reward = self.options.reward if reward is None else reward
        if reward is None:
            if not self.options.skip_unrated:
                raise UnratedError(f"The run in {place}")
            self.staging.unrated += 1
            return
        name = cells.episode_name(record[given["episode"]]) if "episode" in given else "run"
        ids = [chained(self._earlier_runs, [reward, turn]) for turn in range(len(steps))]
        steps[-1].reward = reward
        for step, id in zip(steps, ids, strict=True):
            step.id, step.episode, step.created_at = id, episode_id(name, ids[0]), moment
            step.context = fields | (step.context or {})
        self.staging.add_nodes(place, [node_from_step(step, self.policy) for step in steps])


def _steps(messages: Any) -> list[Step]:
    if steps := steps_from_messages(messages, 0):
        return steps
    raise InvalidInputError(f"{checks.quoted(messages)} has no assistant turn.")
