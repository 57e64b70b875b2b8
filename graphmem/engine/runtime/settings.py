"""A policy's settings, between callers and the store."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any, get_args

from graphmem import checks
from graphmem.errors import ConflictError, InvalidInputError
from graphmem.records import Examples, PolicyKind, PolicySettings
from graphmem.reports import PolicyInfo
from graphmem.store.documents import Head


def settings_of(head: Head | None) -> PolicySettings:
    stored = dict(head.settings) if head else {}
    if stored.get("half_life") is not None:
        stored["half_life"] = timedelta(seconds=stored["half_life"])
    return PolicySettings(**stored)


def info_of(head: Head) -> PolicyInfo:
    return PolicyInfo(
        name=head.policy,
        kind=head.kind,
        settings=settings_of(head),
        written=head.written,
        analyzed=bool(head.analyzed),
        revision=f"{head.epoch}-{head.revision}",
    )


def to_stored(changes: Mapping[str, object]) -> dict[str, Any]:
    """Check some of `PolicySettings`' fields."""
    stored: dict[str, Any] = {}
    for name, value in changes.items():
        if name == "discount":
            stored[name] = checks.share(name, value)
            if value == 1:
                raise checks.invalid(name, "below 1", value)
        elif name == "min_similarity":
            stored[name] = checks.number(name, value, -1, 1)
        elif name == "half_life":
            stored[name] = None if value is None else checks.instance(name, value, timedelta).total_seconds()
            if value is not None and not 0 < stored[name] <= timedelta(days=365_000).total_seconds():
                raise checks.invalid(name, "longer than nothing, and at most a thousand years", value)
        elif name in ("generalize", "finished_only"):
            stored[name] = checks.flag(name, value)
        elif name == "examples":
            if value not in get_args(Examples):
                raise checks.invalid(name, "'masked', 'full' or 'none'", value)
            stored[name] = checks.string(name, value)
        else:
            raise InvalidInputError(f"There is no setting {checks.quoted(name)}.", field="settings")
    return stored


def require_kind(head: Head | None, kind: PolicyKind) -> None:
    if head and head.kind not in (None, kind):
        holds = "steps and rewards" if head.kind == "steps" else "lessons (mem.experience)"
        raise ConflictError(
            f"The policy {checks.quoted(head.policy)} holds {holds}, and nothing else. Name another policy.",
            field="policy",
        )
