"""Runs of a chat agent as episodes."""

from typing import Any

from graphmem import checks
from graphmem.chats.chat import Chat, Heard
from graphmem.chats.parts import whole
from graphmem.chats.reading import read_chat
from graphmem.engine.runtime.nodes import node_from_step
from graphmem.engine.runtime.turns import credentials_in, new_nodes
from graphmem.errors import InvalidInputError
from graphmem.files.parsing import cells
from graphmem.files.parsing.columns import RUN_NAMES, Columns
from graphmem.files.readers.reader import Reader, UnratedError, chained, episode_id
from graphmem.records import Step

_SYSTEM_PROMPTS = ("system", "system_prompt")


def is_message(content: object) -> bool:
    return (
        isinstance(content, dict)
        and "role" in content
        and bool(content.keys() & {"content", "tool_calls", "parts"})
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
        chat = self.parsed(record, layout.fields["messages"], _chat)
        own = [*layout.rest, *([given["episode"]] if "episode" in given else [])]
        fields = {
            whole(c): _whole(record[c])
            for c in own
            if _is_plain(c, record[c]) and not cells.is_empty(record[c])
        }
        moment = reward = None
        if column := given.get("created_at"):
            moment = self.parsed(record, column, self.spellings(column).moment)
        if column := given.get("reward"):
            reward = self.parsed(record, column, self.spellings(column).reward)
        # Rewards stay out of the chain, so that rating one run later leaves the ids of the others alone.
        turns = [(state, t.action, t.context) for state, t in zip(chat.states(), chat.turns, strict=False)]
        self._earlier_runs = chained(self._earlier_runs or self.policy, [turns, fields, moment])
        reward = self.options.reward if reward is None else reward
        if reward is None:
            if not self.options.skip_unrated:
                raise UnratedError(f"The run in {place}")
            self.staging.unrated += 1
            return
        name = cells.episode_name(record[given["episode"]]) if "episode" in given else "run"
        ids = [chained(self._earlier_runs, [reward, turn]) for turn in range(len(turns))]
        episode, credentials = episode_id(whole(name), ids[0]), credentials_in(chat, 0, fields)
        nodes = list(new_nodes(chat, Heard(), credentials, self.policy, episode, fields))
        nodes[-1].final_reward, nodes[-1].terminated = reward, True
        for node, id, (state, action, context) in zip(nodes, ids, turns, strict=True):
            # The first release stored each turn as this step, and a second import must know it again.
            step = Step(state, action, episode=episode, context=fields | context, created_at=moment)
            step.reward, step.terminated = node.final_reward or 0.0, node.terminated
            given_as = node_from_step(step, self.policy)
            node.id, node.fingerprint, node.created_at = id, given_as.fingerprint, given_as.created_at
        self.staging.add_nodes(place, nodes)


def _chat(messages: Any) -> Chat:
    if (chat := read_chat(messages)).turns:
        return chat
    raise InvalidInputError(f"{checks.quoted(messages)} has no assistant turn.")


def _whole(value: object) -> object:
    return whole(value) if isinstance(value, str) else value
