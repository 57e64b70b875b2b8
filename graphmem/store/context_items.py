"""A step's `context` items. One that had a credential in it is still recognised, by a digest."""

import json
from collections.abc import Iterable, Mapping
from hashlib import blake2b
from typing import Any, NamedTuple

from graphmem.chats.credentials import HIDDEN, may_stand_for
from graphmem.store.documents import Node
from graphmem.store.turns import TurnFacts

# Stands for a name that was hidden and has no digest. It is nobody's own.
UNKNOWN = ""


class Items(NamedTuple):
    """The items as they are `stored`, and the `digests` of the values that were given for hidden ones."""

    stored: Mapping[str, Any]
    digests: Mapping[str, str] = {}

    @classmethod
    def of(cls, node: Node) -> "Items":
        has_digests = node.turn is not None and '"digests"' in node.turn
        return cls(json.loads(node.context), TurnFacts.of(node).digests if has_digests else {})

    def then(self, later: "Items") -> "Items":
        """These items, and the later ones in place of those with the same names."""
        kept = {name: digest for name, digest in self.digests.items() if name not in later.stored}
        return Items({**self.stored, **later.stored}, {**kept, **later.digests})

    def have(self, wanted: Mapping[str, Any]) -> bool:
        return all(self._has(name, value) for name, value in wanted.items())

    def may_have(self, wanted: Mapping[str, Any]) -> bool:
        """Like `have`, but also true where an item that could be the wanted one is hidden with no digest."""
        return all(
            self._has(name, value) or (self._is_lost(name) and _may_hide(self.stored[name], value))
            for name, value in wanted.items()
        )

    def all_digests(self) -> list[int]:
        """A signed 64-bit digest of each item, and of the value that was given for each hidden one."""
        digests = [
            *(_digest(name, _plain(value)) for name, value in self.stored.items()),
            *self.digests.values(),
        ]
        return [int(digest, 16) - 2**63 for digest in digests]

    def identity(self, name: str) -> str | None:
        """A text that is the same for steps of the same user or project. `None` if the item names none."""
        value = self.stored.get(name)
        if not (value or type(value) is int) or value is True or not str(value).strip():
            return None
        return UNKNOWN if self._is_lost(name) else self.digests.get(name) or _digest(name, value)

    def identities(self, names: Iterable[str]) -> set[str]:
        """The `identity` of each of those items that names anyone."""
        return {found for name in names if (found := self.identity(name)) is not None}

    def _has(self, name: str, value: object) -> bool:
        if name in self.digests and self.digests[name] == _digest(name, value):
            return True
        # Python holds that True equals 1; JSON does not.
        return name in self.stored and _typed(self.stored[name]) == _typed(value)

    def _is_lost(self, name: str) -> bool:
        return name not in self.digests and HIDDEN in str(self.stored.get(name))


def digests_of(given: Mapping[str, Any], stored: Mapping[str, Any]) -> dict[str, str]:
    """The digests of the items that are not stored as they were given."""
    return {name: _digest(name, value) for name, value in given.items() if stored[name] != value}


def are_in_conflict(held: Mapping[str, Any], sent: Mapping[str, Any]) -> bool:
    """Whether any item that both have differs. A table has as text what JSON has as a number."""
    pairs = ((held[name], sent[name]) for name in held.keys() & sent.keys())
    return any(a != b and str(a).lower() != str(b).lower() and HIDDEN not in f"{a}{b}" for a, b in pairs)


def _digest(name: str, value: object) -> str:
    """Stores keep these, so the recipe may not change. A table has as text what JSON has as a number."""
    text = json.dumps([name, str(value) if type(value) is int else value], sort_keys=True)
    return blake2b(text.encode(), digest_size=8).hexdigest()


def _plain(value: object) -> object:
    """JSON holds that 2.0 is 2, and a store may give either for the other."""
    return int(value) if type(value) is float and value.is_integer() else value


def _typed(value: object) -> tuple[object, bool]:
    return value, isinstance(value, bool)


def _may_hide(stored: Any, value: Any) -> bool:
    if isinstance(stored, dict) and isinstance(value, dict):
        return stored.keys() == value.keys() and all(_may_hide(stored[name], value[name]) for name in stored)
    if isinstance(stored, list) and isinstance(value, list):
        return len(stored) == len(value) and all(map(_may_hide, stored, value))
    return bool(stored == value) or (isinstance(stored, str) and may_stand_for(stored, str(value)))
