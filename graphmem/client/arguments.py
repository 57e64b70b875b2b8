"""Each argument's GraphQL type and check. A name has one meaning throughout the API.

They are checked here, since JSON cannot carry every wrong value, and GraphQL would convert some.
"""

import base64
import functools
import inspect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import fields
from datetime import date, datetime, time, timedelta
from types import UnionType
from typing import Any, NamedTuple, Union, cast, get_args, get_origin

from graphmem import checks
from graphmem.chats.reader import read_chat
from graphmem.chats.writer import messages_of
from graphmem.records.lessons import checked_status
from graphmem.records.question import DECISION_FIELDS, Question, as_question, without_limits
from graphmem.records.selection import checked_verdict
from graphmem.records.steps import EpisodeKind, PolicySettings, State, Step, new_id

Check = Callable[[str, Any], object]

_QUESTION = [each.name for each in fields(Question) if each.init]
_SITUATION = ("state", "state_key", "messages")


class Parameter(NamedTuple):
    """An argument's GraphQL type, and a function that checks its value and gives that as JSON."""

    type: str
    check: Check


def given(**arguments: Any) -> dict[str, Any]:
    """The arguments that are not `None`."""
    return {name: value for name, value in arguments.items() if value is not None}


def of_question(question: Question) -> dict[str, Any]:
    """The arguments that send a question."""
    return given(**{name: getattr(question, name) for name in _QUESTION})


def of_situation(question: Question) -> dict[str, Any]:
    """The arguments that send only a question's situation: its text, its key or its messages."""
    return {
        name: value for name, value in of_question(without_limits(question)).items() if name in _SITUATION
    }


def with_question(arguments: dict[str, Any]) -> dict[str, Any]:
    """A call's arguments, in which `state` may be a whole `Question`, with that question's fields set out."""
    keywords = {name: value for name, value in arguments.items() if name in _QUESTION}
    others = {name: value for name, value in arguments.items() if name not in _QUESTION}
    return of_question(as_question(keywords.pop("state", None), **keywords)) | others


def with_optional_question(arguments: dict[str, Any]) -> dict[str, Any]:
    """As `with_question`, for a call that may name no situation, and has a `context` of its own."""
    if not arguments.keys() & _SITUATION:
        return arguments
    if isinstance(question := arguments.get("state"), Question):
        without_limits(question)
    asked = with_question({name: value for name, value in arguments.items() if name in _SITUATION})
    others = {name: value for name, value in arguments.items() if name not in _SITUATION}
    return {name: value for name, value in asked.items() if name not in DECISION_FIELDS} | others


def with_new(name: str) -> Callable[[dict[str, Any]], dict[str, Any]]:
    """A function that gives a write a new id as `name`, unless it has one, so that a retry counts once."""
    return lambda arguments: {name: new_id()} | arguments


def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))


def checked(arguments: Mapping[str, Any], parameters: Mapping[str, Parameter]) -> dict[str, Any]:
    """The arguments as JSON, under GraphQL's names. Raises `InvalidInputError` for one that is not valid."""
    return {camel_case(name): parameters[name].check(name, value) for name, value in arguments.items()}


@functools.cache
def parameters_of(call: Callable[..., object]) -> dict[str, Parameter]:
    """`PARAMETERS`, and one by its annotation for each other argument of `call` or of a `Question`."""
    annotations = {each.name: each.type for each in fields(Question)}
    annotations |= {name: each.annotation for name, each in inspect.signature(call).parameters.items()}
    found = {name: _parameter_for(annotation) for name, annotation in annotations.items()}
    return given(**found) | PARAMETERS


@functools.cache
def setting_parameters() -> dict[str, Parameter]:
    """The parameters of `configurePolicy`. They check nothing, since `configured` has, and may be null."""
    known = parameters_of(PolicySettings)
    settings = [each.name for each in fields(PolicySettings) if each.name != "examples"]
    return known | {name: known[name]._replace(check=lambda _, setting: setting) for name in settings}


def _parameter_for(annotation: Any) -> Parameter | None:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return _parameter_for(parts[0])
    if origin in (list, Sequence, Collection, Iterable) and parts == (str,):
        return Parameter("[String!]", _texts)
    return _BY_TYPE.get(origin or annotation)


def _step(step: Step) -> dict[str, Any]:
    """A step as `StepInput`. It gets its id here, so that a retry stores it once."""
    checks.instance("step", step, Step)
    values = {each.name: getattr(step, each.name) for each in fields(Step)}
    required = [each.name for each in fields(Step) if each.default is not None and each.name != "state"]
    sent = {"id": new_id()} | given(**values) | {name: values[name] for name in required}
    return checked(sent, parameters_of(Step))


def _kind(field: str, value: Any) -> str:
    if value not in get_args(EpisodeKind):
        raise checks.invalid(field, "'steps' or 'chat'", value)
    return str(value).upper()


def _texts(field: str, value: object) -> list[str]:
    return [checks.text(field, each) for each in checks.items(field, value)]


def _object(field: str, value: object) -> object:
    checks.context_json(value, field)
    return value or {}


def _moment(field: str, value: object) -> str:
    return checks.moment(field, value).isoformat()


def _day_or_moment(field: str, value: object) -> str:
    is_day = isinstance(value, date) and not isinstance(value, datetime)
    return _moment(field, datetime.combine(cast(date, value), time()) if is_day else value)


def _seed(field: str, value: object) -> int:
    """A seed cut to the 32 bits that GraphQL's integers have."""
    return ((checks.seed(value) or 0) + 2**31) % 2**32 - 2**31


def _states(field: str, value: object) -> list[str]:
    return [str(checks.instance(field, state, State).id) for state in checks.items(field, value)]


def _traces(field: str, value: Any) -> object:
    value = value.SerializeToString() if hasattr(value, "SerializeToString") else value
    if not isinstance(value, bytes | dict):
        raise checks.invalid("traces", "an OTLP request, as protobuf's bytes or as parsed JSON", value)
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value


def _changes(field: str, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Changes to a node as `UpdateRewardInput`, in which `None` clears a field."""
    return dict.fromkeys(map(camel_case, changes)) | checked(given(**changes), parameters_of(Step))


def _alike(names: str, type: str, check: Check) -> dict[str, Parameter]:
    return dict.fromkeys(names.split(), Parameter(type, check))


_BY_TYPE = {
    bool: Parameter("Boolean", checks.flag),
    int: Parameter("Int", checks.count),
    float: Parameter("Float", checks.reward),
    timedelta: Parameter("Float", checks.reward),
    str: Parameter("String", checks.string),
    dict: Parameter("JSON", _object),
    datetime: Parameter("DateTime", _moment),
}

# The arguments whose annotation does not say enough, and those of the calls that are written out by hand.
PARAMETERS = {
    **_alike("policy name lessons state_key next_state_key group_by by old new", "String", checks.name),
    **_alike("action intent experience query goal when", "String", checks.text),
    **_alike("state after", "String", checks.string),
    **_alike("id episode request_id from_id to_id", "ID", checks.name),
    **_alike("snapshot", "ID", checks.string),
    **_alike("ids episodes", "[ID!]", checks.names),
    **_alike("states", "[ID!]", _states),
    **_alike("reward final_reward", "Float", checks.reward),
    **_alike("alpha epsilon q_weight discount", "Float", checks.share),
    **_alike("first depth max_nodes top_k", "Int", checks.count),
    **_alike("horizon max_steps", "Int", lambda field, value: checks.count(field, value, 1)),
    **_alike("seed", "Int", _seed),
    **_alike("truncated explore observed nearest backward same_policy_only", "Boolean", checks.flag),
    **_alike("valid_actions", "[String!]", lambda _, value: checks.valid_actions(value)),
    **_alike("since until before", "DateTime", _day_or_moment),
    **_alike("examples", "Examples", lambda _, setting: setting.upper()),
    **_alike("kind", "EpisodeKind", _kind),
    **_alike("verdict", "RunVerdict", lambda _, verdict: str(checked_verdict(verdict)).upper()),
    **_alike("status", "LessonStatus", lambda _, status: str(checked_status(status)).upper()),
    **_alike("messages", "JSON", lambda _, value: list(messages_of(read_chat(value)))),
    **_alike("request", "JSON", _traces),
    **_alike("step", "StepInput", lambda _, step: _step(step)),
    **_alike("steps", "[StepInput!]", lambda field, value: checks.each(field, value, _step)),
    **_alike("input", "UpdateRewardInput", _changes),
}
