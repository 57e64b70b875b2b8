"""The rules for when two states or actions are the same.

Stored ids depend on them, so they may not change.
"""

import re
import unicodedata
from hashlib import blake2b
from typing import NamedTuple

from graphmem import checks
from graphmem.errors import InvalidInputError

# A number that is short and stands alone names a place, as in "room 12". Others are ids, times and amounts.
PLACE_NUMBER = re.compile(r"(?<![\w:.#/-])\d{1,3}(?![\w/%-]|[:.]\d)")


def normalized(text: str) -> str:
    text = unicodedata.normalize("NFC", text)
    return (text.replace("\r\n", "\n") if "\r" in text else text).strip()  # Looking is far quicker.


def shape_of(text: str) -> str:
    """The same for texts that differ only in their numbers. No id depends on it."""
    return re.sub(r"\d+", "0", text)


def digest(kind: str, policy: str, text: str) -> int:
    hashed = blake2b(f"{kind}\0{policy}\0".encode(), digest_size=8)
    hashed.update(text.encode())
    return int.from_bytes(hashed.digest(), signed=True)


def state_id(policy: str, text: str | None, key: str | None) -> int:
    return digest("state", policy, normalized(text or "")) if key is None else digest("key", policy, key)


def action_id(policy: str, action: str) -> int:
    return digest("action", policy, action)


def observation_text(state: str, action: str, outcome: str) -> str:
    return normalized(f"{state.strip()}\n{action}\n{outcome}")


class StateRef(NamedTuple):
    """A state as a caller names it."""

    text: str | None
    key: str | None

    @classmethod
    def checked(cls, text: object, key: object, field: str = "state") -> "StateRef":
        if key is not None:
            given = "" if text is None else checks.string(field, text)
            return cls(given if given.strip() else None, checks.name(f"{field}_key", key))
        if text is None:
            raise InvalidInputError(f"{field} is missing: give its text, or {field}_key.", field=field)
        return cls(checks.text(field, text), None)
