"""Reads tau2-bench's results, without the simulated user's own tool calls, which the agent never sees."""

from collections.abc import Iterator
from typing import Any

from graphmem.chats.parts import fields_of, list_of
from graphmem.files.readers.logs.format import Record, at, known, objects_in

_FIELDS = ("id", "task_id", "trial", "seed", "termination_reason", "reward_info")


def holds(record: Record) -> bool:
    return any("messages" in each for each in objects_in(record.get("simulations"))) or (
        {"messages", "reward_info", "termination_reason"} <= record.keys()
    )


def runs(record: Record, file: str) -> Iterator[Record]:
    for given in list_of("simulations", record.get("simulations", [record])):
        simulation = fields_of("A simulation", given)
        yield {name: simulation.get(name) for name in _FIELDS} | known(
            messages=list(_seen_by_agent(simulation.get("messages"))),
            reward=at(simulation, "reward_info", "reward"),
            timestamp=simulation.get("start_time"),
        )


def _seen_by_agent(messages: object) -> Iterator[Any]:
    for given in list_of("messages", messages):
        message = fields_of("A message", given)
        if "tool_messages" in message:
            yield from _seen_by_agent(message["tool_messages"])
        elif message.get("role") == "user":
            yield from [message] * (not message.get("tool_calls"))
        elif message.get("requestor") != "user":
            yield message
