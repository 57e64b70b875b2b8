"""Reads Harbor's Agent Trajectory Interchange Format."""

from collections.abc import Iterator
from typing import Any

from graphmem.chats.parts import Fields, fields_of, list_of
from graphmem.files.containers import cells
from graphmem.files.readers.logs.format import Record, at, known, objects_in


def holds(record: Record) -> bool:
    is_declared = str(record.get("schema_version")).upper().startswith("ATIF")
    return is_declared or any(
        {"step_id", "source", "message"} <= s.keys() for s in objects_in(record.get("steps"))
    )


def runs(record: Record, file: str) -> Iterator[Record]:
    steps = [fields_of("A step", step) for step in list_of("steps", record.get("steps"))]
    rewards = at(record, "extra", "reward"), at(record, "final_metrics", "extra", "reward")
    yield record | known(
        id=record.get("trajectory_id"),
        messages=[message for step in steps for message in _messages(step)],
        timestamp=steps[0].get("timestamp") if steps else None,
        reward=next((reward for reward in rewards if reward is not None), None),
        agent_name=at(record, "agent", "name"),
        model=at(record, "agent", "model_name"),
    )
    for inner in objects_in(record.get("subagent_trajectories")):
        # It may share its session with its parent.
        yield from runs(inner | known(episode=inner.get("trajectory_id")), file)


def _messages(step: Fields) -> Iterator[Any]:
    if cells.word(step.get("source")) != "agent":
        yield {"role": step.get("source"), "content": step.get("message")}
    # A continuation starts with copies of turns that belong to the trajectory before it.
    elif not step.get("is_copied_context"):
        calls = [fields_of("A tool call", call) for call in list_of("tool_calls", step.get("tool_calls"))]
        yield {
            "role": "assistant",
            "content": step.get("message"),
            "tool_calls": [
                {**call, "id": call.get("tool_call_id"), "name": call.get("function_name")} for call in calls
            ],
        }
        for result in list_of("results", at(step.get("observation"), "results")):
            yield {"role": "tool", "content": fields_of("A result", result).get("content")}
