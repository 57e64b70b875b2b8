"""Quotes stored text safely inside a text for a prompt."""

import json
import re

_NAME = re.compile(r"[\w./:-]{1,80}( [\w.-]{1,20})?( -[\w-]{1,22})?")


def quoted(stored: object, length: int) -> str:
    """A stored value as a JSON string on one line, cut to `length` characters.

    In that form, stored text cannot close its quote or pose as graphmem's own lines.
    """
    text = stored if isinstance(stored, str) else json.dumps(stored, ensure_ascii=False)
    return one_line(text if len(text) <= length else text[: length - 1] + "…")


def one_line(data: object) -> str:
    """Data as JSON on one line, with every unprintable character escaped."""
    text = json.dumps(data, ensure_ascii=False)
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)


def code(name: str) -> str:
    """A tool's or a command's name in backticks, or in quotes if it may be a sentence from a model."""
    return f"`{name}`" if _NAME.fullmatch(name) else quoted(name, 80)


def listed(items: list[str]) -> str:
    """Join items as a list in an English sentence.

    >>> listed(["a", "b", "c"]), listed(["a"])
    ('a, b and c', 'a')
    """
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
