"""Which episodes a caller asks about."""

import json
from datetime import date, datetime, time
from typing import Any, NamedTuple, get_args

from graphmem import checks
from graphmem.errors import InvalidInputError
from graphmem.insights.episodes import RunVerdict


class Selection(NamedTuple):
    """Those that began from `since` and before `until`, and have all the items of `context`."""

    since: datetime | None = None
    until: datetime | None = None
    context: dict[str, Any] | None = None

    @classmethod
    def checked(cls, since: object, until: object, context: object) -> "Selection":
        start, end = _moment("since", since), _moment("until", until)
        if start and end and start > end:
            raise InvalidInputError("since must not be after until.", field="since")
        return cls(start, end, json.loads(checks.context_json(context)) or None)


def checked_verdict(value: Any) -> RunVerdict | None:
    if value is not None and value not in get_args(RunVerdict):
        raise checks.invalid("verdict", "'succeeded', 'failed' or 'unrated'", value)
    verdict: RunVerdict | None = value
    return verdict


def _moment(field: str, value: object) -> datetime | None:
    if isinstance(value, date) and not isinstance(value, datetime):
        value = datetime.combine(value, time())
    return None if value is None else checks.moment(field, value)
