"""Parses single values, as people and programs write them. An error says what is wrong with the value."""

import ast
import contextlib
import functools
import json
import math
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

import dateutil.parser

from graphmem import checks
from graphmem.errors import InvalidInputError
from graphmem.records.identity import normalized

_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "1,0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "0,0"), False),
}
_REWARD_WORDS = {
    **dict.fromkeys(("success", "positive", "true", "yes", "pass", "passed", "good", "up", "👍"), 1.0),
    **dict.fromkeys(("failure", "negative", "false", "no", "fail", "failed", "bad", "down", "👎"), 0.0),
}
_DAY_AND_MONTH = re.compile(r"(?<![\d/.:-])(\d{1,2})([/.-]) ?(\d{1,2})\2 ?\d{2,4}(?!\d)")
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?")
# Two that differ in every part, to find out whether a text left one out. Both years have a 29 February.
_DEFAULT_DAYS = (datetime(2000, 1, 1), datetime(2004, 3, 3))


def _number_pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{grouping} '’]\d{{3}})+"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?")


# By whether the decimal mark is a comma.
_NUMBERS = {False: _number_pattern(".", ","), True: _number_pattern(",", ".")}


def is_empty(value: object) -> bool:
    """Whether a value is blank, `None` or NaN, which pandas writes for a missing value of any type."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def is_null(value: object) -> bool:
    """Whether a value is empty, or is a word for null from a database, R or pandas.

    Do not use this on a column of texts, where such a word may be meant.
    """
    return is_empty(value) or _plain(value) in ("null", "\\n", "nan", "n/a", "na", "#n/a", "none")


def word(value: object) -> str:
    """A keyword, such as a role, in a normal form: trimmed, in lower case, and without a final full stop."""
    return _plain(value).removesuffix(".")


def text(value: object) -> str:
    """A state or an action as normalized text. A number or other data is written as JSON."""
    if isinstance(value, str):
        return normalized(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return normalized(json.dumps(value, ensure_ascii=False, sort_keys=True))


def episode_name(value: object) -> str:
    """An episode's id as text, without the `.0` that pandas adds to whole numbers in a column with gaps."""
    return re.sub(r"^(\d+)[.,]0$", r"\1", text(value))


def flag(value: object) -> bool:
    try:
        return _FLAGS[_plain(value)]
    except KeyError:
        raise _bad(value, "is not true or false, yes or no, 1 or 0") from None


def is_flag(value: object) -> bool:
    return is_empty(value) or _plain(value) in _FLAGS


def whole_number(value: object) -> int | None:
    written = episode_name(value) if isinstance(value, str | int | float) else ""
    return int(written) if re.fullmatch(r"-?[0-9]{1,18}", written) else None


def actions(value: object) -> list[str]:
    """Parse a list of actions: a list, one in JSON or Python syntax, or names split by `|`, `;` or `,`."""
    if isinstance(value, str):
        if value.lstrip().startswith("["):
            value = literal(value)
        else:
            value = value.split(next((mark for mark in "|;\n" if mark in value), ","))
    if not isinstance(value, list):
        raise _bad(value, "is not a list of actions")
    return [text(action) for action in value if not is_empty(action)]


def context(value: object) -> dict[str, Any]:
    """Parse a context: an object, or the text of one. Any other value becomes the single item `context`."""
    if isinstance(value, str) and value.startswith("{"):
        value = literal(value)
    return value if isinstance(value, dict) else {"context": value}


class Spellings:
    """Reads one column's numbers and dates. Where a value has two readings, the rest of the column decides.

    `column` gives all of the column's values, and is called only for such a value.
    """

    def __init__(
        self,
        column: Callable[[], Iterable[object]],
        *,
        decimal_comma: bool | None,
        day_first: bool | None,
        usually_points: bool,
    ) -> None:
        self._column, self._usually_points = column, usually_points
        self._decimal_comma, self._day_first = decimal_comma, day_first

    def reward(self, value: object) -> float:
        if isinstance(value, int | float) and not isinstance(value, bool):
            return checks.reward("the value", value)
        plain = _plain(value)
        if plain in _REWARD_WORDS:
            return _REWARD_WORDS[plain]
        readings = _numbers(plain)
        if self._decimal_comma is not None:
            readings = {comma: number for comma, number in readings.items() if comma == self._decimal_comma}
        if not readings:
            mark = {None: "", True: " with a decimal comma", False: " with a decimal point"}[
                self._decimal_comma
            ]
            raise _bad(value, f"is not a number{mark}, nor one of success, failure, positive and negative")
        if len(set(readings.values())) == 1:
            return checks.reward("the value", next(iter(readings.values())))
        if "." in plain and (self._usually_points or True not in self._decimal_commas):
            return readings[False]
        if len(self._decimal_commas) != 1:
            raise _bad(
                value,
                f"is ambiguous: it may be {readings[True]:g} or {readings[False]:g}. "
                "Say which with --decimal-comma or --decimal-point",
            )
        return readings[next(iter(self._decimal_commas))]

    def moment(self, value: object) -> datetime:
        written = unicodedata.normalize("NFKC", text(value))
        if re.fullmatch(r"\d+(\.\d+)?", written) and not re.fullmatch(r"(19|20)\d{6}(\d{6})?", written):
            return _since_1970(value, float(written))
        if _ISO.fullmatch(written):  # Most logs' spelling, on which dateutil would take most of a row's time.
            with contextlib.suppress(ValueError):
                return checks.moment("the value", datetime.fromisoformat(written))
        orders = _day_orders(written)
        if self._day_first is not None and orders:
            if self._day_first not in orders:
                raise _bad(value, f"is not a date with the {'day' if self._day_first else 'month'} first")
            orders = {self._day_first}
        elif len(orders) == 2 and not _is_symmetric(written):
            orders = self._days_first or ({True} if re.match(r"\d+\.", written) else set())
            if len(orders) != 1:
                raise _bad(value, "is ambiguous. Say which comes first with --day-first or --month-first")
        return checks.moment("the value", _parse_date(value, written, day_first=True in orders))

    @functools.cached_property
    def _decimal_commas(self) -> set[bool]:
        found = (_numbers(_plain(value)) for value in self._column() if isinstance(value, str))
        return {comma for readings in found if len(readings) == 1 for comma in readings}

    @functools.cached_property
    def _days_first(self) -> set[bool]:
        found = (_day_orders(value) for value in self._column() if isinstance(value, str))
        return {day_first for orders in found if len(orders) == 1 for day_first in orders}


def _bad(value: object, cause: str) -> InvalidInputError:
    return InvalidInputError(f"{checks.quoted(value)} {cause}.")


def _plain(value: object) -> str:
    written = str(value).strip().lower()
    return written if written.isascii() else unicodedata.normalize("NFKC", written).replace("−", "-")


def _numbers(plain: str) -> dict[bool, float]:
    """The numbers that a text may mean, keyed by whether the decimal mark is taken to be a comma."""
    if plain.endswith((")", "-")):  # Negative, as accountants write it.
        plain = re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", plain)
    return {
        comma: float(re.sub(r"[. '’]" if comma else r"[, '’]", "", plain).replace(",", "."))
        for comma, pattern in _NUMBERS.items()
        if pattern.fullmatch(plain)
    }


def literal(written: str) -> object:
    """Parse a text as JSON or as a Python literal. If it is neither, give the text as it is."""
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                return json.loads(json.dumps(parse(written)))
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            continue
    return written


def _day_orders(written: str) -> set[bool]:
    """The values of `day_first` that a date such as 01/02/2024 allows.

    The set is empty for other spellings.
    """
    found = _DAY_AND_MONTH.search(written)
    return {day_first for day_first, month in ((True, 3), (False, 1)) if found and int(found[month]) <= 12}


def _is_symmetric(written: str) -> bool:
    found = _DAY_AND_MONTH.search(written)
    return found is not None and int(found[1]) == int(found[3])


def _since_1970(value: object, number: float) -> datetime:
    """Convert a Unix time, in whichever unit from seconds to nanoseconds puts it between 1973 and 2286."""
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= number / per_second < 1e10:
            return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=number / per_second)
    raise _bad(
        value,
        "is not a date, nor a Unix time. In a spreadsheet, format the column as dates. "
        "If it holds no times, `--map created_at=` leaves it to the context",
    )


def _parse_date(value: object, written: str, *, day_first: bool) -> datetime:
    def zone(name: str | None, offset: int | None) -> int | None:
        if name and offset is None:
            raise _bad(value, f"has an ambiguous time zone, {name}. Write its offset, such as -05:00")
        return offset

    # To dateutil, as to POSIX, GMT+2 is two hours behind Greenwich.
    written = re.sub(r"(GMT|UTC)(?=[+-]\d)", "", written)
    try:
        readings = {
            dateutil.parser.parse(written, default=default, dayfirst=day_first, tzinfos=zone)
            for default in _DEFAULT_DAYS
        }
    except InvalidInputError:
        raise
    except (ValueError, ArithmeticError):
        raise _bad(value, "is not a date") from None
    if len(readings) > 1:
        raise _bad(value, "is not a whole date: it needs a day, a month and a year")
    return readings.pop()
