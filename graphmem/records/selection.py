"""Which episodes a caller asks about."""

import json
from datetime import date, datetime, time
from typing import Any, NamedTuple, get_args

from graphmem import checks
from graphmem.errors import InvalidInputError
from graphmem.records.transcripts import RunVerdict


class Selection(NamedTuple):
    """Selects the episodes that began from `since` and before `until`, and have all items of `context`."""

    since: datetime | None = None
    until: datetime | None = None
    context: dict[str, Any] | None = None

    @classmethod
    def checked(cls, since: object, until: object, context: object) -> "Selection":
        start, end = _moment("since", since), _moment("until", until)
        if start and end and start > end:
            raise InvalidInputError("since must not be after until.", field="since")
        return cls(start, end, json.loads(checks.context_json(context)) or None)


class Erasure(NamedTuple):
    """Selects the episodes to erase, which must meet every condition that is not `None`.

    They have no step since `before`, are among `episodes`, and have a step with all the items of `context`.
    """

    before: datetime | None
    episodes: list[str] | None
    context: dict[str, Any] | None

    @classmethod
    def checked(cls, before: object, episodes: object, context: object) -> "Erasure":
        items = None if context is None else json.loads(checks.context_json(context))
        # An empty one is more likely a slip than a wish to erase by the other conditions alone.
        if items == {} or (before is None and episodes is None and items is None):
            raise InvalidInputError(
                "context must have an item to match, unless another condition takes its place. "
                "To remove all, use delete.",
                field="context",
            )
        ids = None if episodes is None else checks.names("episodes", episodes)
        return cls(_moment("before", before), ids, items)


def checked_verdict(value: Any) -> RunVerdict | None:
    if value is not None and value not in get_args(RunVerdict):
        raise checks.invalid("verdict", "'succeeded', 'failed' or 'unrated'", value)
    verdict: RunVerdict | None = value
    return verdict


def _moment(field: str, value: object) -> datetime | None:
    if isinstance(value, date) and not isinstance(value, datetime):
        value = datetime.combine(value, time())
    return None if value is None else checks.moment(field, value)
