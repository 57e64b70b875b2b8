"""A policy's settings, between callers and the store."""

from typing import Any

from graphmem import checks
from graphmem.errors import ConflictError, DamagedStoreError, InvalidInputError
from graphmem.records.changes import to_stored
from graphmem.records.reports import PolicyInfo
from graphmem.records.steps import PolicyKind, PolicySettings
from graphmem.store.documents import Head


def settings_of(head: Head | None) -> PolicySettings:
    stored = plain_settings(head) if head else {}
    if head and stored:
        try:
            if "half_life" in stored:
                stored["half_life"] = checks.half_life(stored["half_life"])
            to_stored(stored)
        except InvalidInputError:
            raise DamagedStoreError(
                f"The settings of {checks.quoted(head.policy)} are damaged. {DamagedStoreError.CURE}."
            ) from None
    return PolicySettings(**stored)


def plain_settings(head: Head) -> dict[str, Any]:
    """The stored settings that `configure` sets."""
    return {name: value for name, value in head.settings.items() if ":" not in name}


def valued_by(settings: PolicySettings) -> tuple[object, ...]:
    """Those that values depend on."""
    return settings.discount, settings.half_life, settings.finished_only


def revision_of(head: Head | None) -> str:
    return f"{head.epoch}-{head.revision}" if head else ""


def info_of(head: Head) -> PolicyInfo:
    return PolicyInfo(
        name=head.policy,
        kind=head.kind,
        settings=settings_of(head),
        written=head.written,
        analyzed=bool(head.analyzed),
        revision=revision_of(head),
    )


def require_apart(head: Head | None, policy: str, of_lessons: Head | None, place: str) -> None:
    """Check that the policy `place` can hold the lessons of `policy`. Each comes with its head."""
    require_kind(head, "steps")
    require_kind(of_lessons, "experience")
    if place == policy:
        raise InvalidInputError("lessons must name another policy than this one.", field="lessons")


def require_kind(head: Head | None, kind: PolicyKind) -> None:
    if head and head.kind not in (None, kind):
        holds = "steps and rewards" if head.kind == "steps" else "lessons (mem.experience)"
        raise ConflictError(
            f"The policy {checks.quoted(head.policy)} holds {holds}, and nothing else. Name another policy.",
            field="policy",
        )
