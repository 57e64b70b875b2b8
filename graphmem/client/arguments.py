"""Each argument's GraphQL type and check. A name has one meaning throughout the API.

They are checked here, since JSON cannot carry every wrong value, and GraphQL would convert some.
"""

import base64
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, NamedTuple

from graphmem import checks
from graphmem.chats.reader import read_chat
from graphmem.chats.writer import messages_of
from graphmem.records.question import Question
from graphmem.records.steps import State, Step, new_id

Check = Callable[[str, Any], object]

_NEVER_NULL = ("action", "reward", "terminated", "truncated", "outcome")


class Argument(NamedTuple):
    type: str
    check: Check


def given(**arguments: Any) -> dict[str, Any]:
    """Those that are not left out. So a call asks of a server only what it uses."""
    return {name: value for name, value in arguments.items() if value is not None}


def of_question(question: Question) -> dict[str, Any]:
    return given(
        state=question.text if question.messages is None else None,
        messages=question.messages,
        state_key=question.state_key,
        valid_actions=question.valid_actions,
        horizon=question.horizon,
    )


def of_situation(question: Question) -> dict[str, Any]:
    asked = of_question(question)
    return {name: asked[name] for name in ("state", "state_key", "messages") if name in asked}


def or_new_id(id: str | None) -> str:
    return new_id() if id is None else id


def _step(step: Step) -> dict[str, Any]:
    """It gets its id here, so that a retry stores it once."""
    checks.instance("step", step, Step)
    values = {each.name: getattr(step, each.name) for each in fields(Step)}
    return checked({"id": new_id()} | given(**values) | {name: values[name] for name in _NEVER_NULL})


def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))


def checked(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """As JSON, under GraphQL's names."""
    return {camel_case(name): ARGUMENTS[name].check(name, value) for name, value in arguments.items()}


def _context(field: str, value: object) -> object:
    checks.context_json(value)
    return value or {}


def _seed(field: str, value: object) -> int:
    """GraphQL's integers have 32 bits."""
    return ((checks.seed(value) or 0) + 2**31) % 2**32 - 2**31


def _states(field: str, value: object) -> list[str]:
    return [str(checks.instance(field, state, State).id) for state in checks.items(field, value)]


def _traces(field: str, value: Any) -> object:
    value = value.SerializeToString() if hasattr(value, "SerializeToString") else value
    if not isinstance(value, bytes | dict):
        raise checks.invalid("traces", "an OTLP request, as protobuf's bytes or as parsed JSON", value)
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value


def _changes(field: str, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Here `None` clears a field."""
    return dict.fromkeys(map(camel_case, changes)) | checked(given(**changes))


def _alike(arguments: str, type: str, check: Check) -> dict[str, Argument]:
    return dict.fromkeys(arguments.split(), Argument(type, check))


ARGUMENTS = {
    **_alike(
        "policy name lessons state_key next_state_key group_by by user_key project_key", "String", checks.name
    ),
    **_alike("action intent experience query", "String", checks.text),
    **_alike("state next_state outcome after having text", "String", checks.string),
    **_alike("id episode request_id from_id to_id", "ID", checks.name),
    **_alike("snapshot", "ID", checks.string),
    **_alike("ids episodes", "[ID!]", checks.names),
    **_alike("states", "[ID!]", _states),
    **_alike("reward final_reward initial_q", "Float", checks.reward),
    **_alike("alpha epsilon q_weight discount holdout", "Float", checks.share),
    **_alike("min_similarity half_life", "Float", lambda _, setting: setting),
    **_alike(
        "first limit offset depth max_chars max_nodes top_k top_k_semantic top_k_q", "Int", checks.count
    ),
    **_alike("horizon max_steps", "Int", lambda field, value: checks.count(field, value, 1)),
    **_alike("seed", "Int", _seed),
    **_alike("terminated truncated explore observed nearest backward judged", "Boolean", checks.flag),
    **_alike("generalize finished_only same_policy_only dry_run", "Boolean", checks.flag),
    **_alike("valid_actions", "[String!]", lambda _, value: checks.valid_actions(value)),
    **_alike(
        "created_at since until before",
        "DateTime",
        lambda field, value: checks.moment(field, value).isoformat(),
    ),
    **_alike("examples", "Examples", lambda _, setting: setting.upper()),
    **_alike("verdict", "RunVerdict", lambda _, verdict: verdict.upper()),
    **_alike("messages", "JSON", lambda _, value: list(messages_of(read_chat(value)))),
    **_alike("context", "JSON", _context),
    **_alike("request", "JSON", _traces),
    **_alike("step", "StepInput", lambda _, step: _step(step)),
    **_alike("steps", "[StepInput!]", lambda field, value: checks.each(field, value, _step)),
    **_alike("input", "UpdateRewardInput", _changes),
}
