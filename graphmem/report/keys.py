"""The keys by which a habit, an error or a part of the map is found again, in any process."""

import re
from typing import NamedTuple

from graphmem import checks


class Key(NamedTuple):
    kind: str
    numbers: tuple[int, ...]

    @classmethod
    def read(cls, given: object) -> "Key | None":
        if given is None:
            return None
        text = checks.string("having", given)
        if not re.fullmatch(r"(?:use|move|error|regret|node|edge|arm)(?::-?[0-9]{1,19})+", text):
            raise checks.invalid("having", "the key of a habit, an error or a part of the map", text)
        kind, *numbers = text.split(":")
        return cls(kind, tuple(map(int, numbers)))


def key(kind: str, *numbers: int) -> str:
    return ":".join([kind, *(str(int(number)) for number in numbers)])
