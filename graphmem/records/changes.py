"""Checking the changes that a caller asks for: to a policy's settings, or to a node."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from datetime import timedelta
from typing import Any, get_args

from graphmem import checks
from graphmem.errors import InvalidInputError
from graphmem.records.steps import Examples, RewardMemory, Step

_CHANGEABLE = {field.name for field in fields(RewardMemory)} - {"id", "policy", "episode", "index", "score"}


def step_of(record: RewardMemory) -> Step:
    """What a caller supplies of a whole node, but its policy and its final reward."""
    checks.instance("memory", record, RewardMemory)
    if record.state_key is None:
        checks.text("state_description", record.state_description)
    return Step(
        record.state_description,
        record.action,
        record.reward,
        next_state=record.next_state,
        terminated=record.terminated,
        truncated=record.truncated,
        episode=record.episode,
        id=record.id,
        state_key=record.state_key,
        next_state_key=record.next_state_key,
        valid_actions=record.valid_actions,
        outcome=record.outcome,
        context=record.context,
        created_at=record.created_at,
    )


def check_changeable(names: Iterable[str]) -> None:
    if other := min(set(names) - _CHANGEABLE, default=None):
        raise InvalidInputError(
            f"{checks.quoted(other)} cannot be changed. These can: {', '.join(sorted(_CHANGEABLE))}.",
            field=other,
        )


def configured(
    *, half_life: object, success: object = ..., lessons: object = ..., **settings: object
) -> dict[str, Any]:
    """Of `configure`'s arguments, those that are given."""
    given = {name: value for name, value in settings.items() if value is not None}
    nullable = {"half_life": half_life, "success": success, "lessons": lessons}
    return to_stored(given | {name: value for name, value in nullable.items() if value is not ...})


def to_stored(changes: Mapping[str, object]) -> dict[str, Any]:
    """Check some of `PolicySettings`' fields."""
    stored: dict[str, Any] = {}
    for name, value in changes.items():
        if name == "discount":
            stored[name] = checks.share(name, value)
            if value == 1:
                raise checks.invalid(name, "below 1", value)
        elif name == "holdout":
            stored[name] = checks.share(name, value)
        elif name == "min_similarity":
            stored[name] = checks.number(name, value, -1, 1)
        elif name == "half_life":
            stored[name] = None if value is None else checks.instance(name, value, timedelta).total_seconds()
            if value is not None and not 0 < stored[name] <= timedelta(days=365_000).total_seconds():
                raise checks.invalid(name, "longer than nothing, and at most a thousand years", value)
        elif name == "success":
            stored[name] = None if value is None else checks.reward(name, value)
        elif name == "lessons":
            stored[name] = checks.optional_name(name, value)
        elif name in ("generalize", "finished_only"):
            stored[name] = checks.flag(name, value)
        elif name in ("user_key", "project_key"):
            stored[name] = checks.name(name, value)
        elif name == "examples":
            if value not in get_args(Examples):
                raise checks.invalid(name, "'masked', 'full' or 'none'", value)
            stored[name] = checks.string(name, value)
        else:
            raise InvalidInputError(f"There is no setting {checks.quoted(name)}.", field="settings")
    return stored
