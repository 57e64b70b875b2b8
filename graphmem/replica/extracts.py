"""Reads the extracts of a policy's chats from the store, and makes and stores those that it lacks."""

import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from graphmem.models.extracts import Extracted, Extractor
from graphmem.records.steps import PolicySettings
from graphmem.replica.readings import ChatReading
from graphmem.store.documents import Extract, Head, Recipe
from graphmem.store.protocol import SNAPSHOT_LAG, Store
from graphmem.store.turns import StoredTurn
from graphmem.values.arrays import Ints

# An interruption loses the extracts of at most so many turns, and a writer waits while so many are stored.
_TURNS_AT_ONCE = 5000
_CHATS_AT_ONCE = 5000
# A chat's turns are told by their number and their last position. Then comes the number of parts.
_HEADER = struct.Struct("<IQB")

# A chat's episode, and its rows and turns.
Turns = tuple[int, list[int], list[StoredTurn]]


class Extracts:
    """Those of some `chats`, each of which has its id and its turns' rows under its episode number.

    `position` is by row, and `read` gives the turns of some episodes. Only where the policy `keeps` extracts
    is the store asked for them.
    """

    def __init__(
        self,
        store: Store,
        head: Head,
        settings: PolicySettings,
        chats: dict[int, tuple[str, Ints]],
        position: Ints,
        read: Callable[[Ints], Iterator[Turns]],
        *,
        keeps: bool,
    ) -> None:
        self._store, self._policy, self._settings, self._keeps = store, head.policy, settings, keeps
        self._chats, self._position, self._read = chats, position, read

    def of(self, extractor: Extractor) -> Iterator[Extracted]:
        """Each chat's extract, in no order, less any that another process has deleted."""
        episodes, lacking = list(self._chats), list[int]()
        recipe = recipe_of(extractor, self._settings)
        for start in range(0, len(episodes), _CHATS_AT_ONCE):
            some = {self._chats[each][0]: each for each in episodes[start : start + _CHATS_AT_ONCE]}
            stored = self._store.extracts(self._policy, recipe, some) if self._keeps else {}
            for id, episode in some.items():
                rows = self._chats[episode][1]
                if parts := _decoded(stored.get(id), len(rows), self._position.item(rows[-1])):
                    yield Extracted(episode, rows, parts)
                else:
                    lacking.append(episode)
        for made in self._made({each: [extractor] for each in lacking}):
            yield from made

    def complete(self, lacking: dict[int, list[Extractor]]) -> None:
        """Store those extracts, by episode number, unless they are too few to slow the next process."""
        lacking = {episode: lacking[episode] for episode in self._chats}
        for _ in self._made(lacking) if self._are_worth_storing(lacking) else ():
            pass

    def _are_worth_storing(self, lacking: dict[int, list[Extractor]]) -> bool:
        """The longest chat does not count, since it may be under way, and each turn voids its extracts."""
        sizes = [len(self._chats[each][1]) for each in lacking]
        return self._keeps and sum(sizes) - max(sizes, default=0) >= SNAPSHOT_LAG

    def _made(self, lacking: dict[int, list[Extractor]]) -> Iterator[list[Extracted]]:
        are_stored, episodes = self._are_worth_storing(lacking), np.array(list(lacking), np.int64)
        turns = np.cumsum([len(self._chats[each][1]) for each in lacking])
        for some in np.split(episodes, np.flatnonzero(np.diff(turns // _TURNS_AT_ONCE)) + 1):
            ids = [self._chats[each][0] for each in some.tolist()]
            versions = self._store.episode_versions(self._policy, ids) if are_stored else {}
            made, extracts = list[Extracted](), list[Extract]()
            for episode, rows, own in self._read(some) if len(some) else ():
                reading, id = ChatReading(self._store, self._settings, own), self._chats[episode][0]
                for extractor in lacking[episode]:
                    made.append(Extracted(episode, np.array(rows), parts := extractor.parts_of(reading)))
                    if id in versions:
                        data = _encoded(parts, len(own), own[-1].node.position)
                        extracts.append(Extract(recipe_of(extractor, self._settings), id, versions[id], data))
            if extracts:
                self._store.save_extracts(self._policy, extracts)
            yield made


def recipe_of(extractor: Extractor, settings: PolicySettings) -> Recipe:
    how = repr([extractor.version, settings.user_key, settings.project_key])
    return Recipe(extractor.kind, zlib.crc32(how.encode()))


def _encoded(parts: Sequence[bytes], turns: int, last_position: int) -> bytes:
    sizes = struct.pack(f"<{len(parts)}I", *map(len, parts))
    return b"".join([_HEADER.pack(turns, last_position, len(parts)), sizes, *parts])


def _decoded(data: bytes | None, turns: int, last_position: int) -> list[bytes] | None:
    """The parts, unless they were made from other turns: the store may be further on than the table."""
    if data is None or (header := _HEADER.unpack_from(data))[:2] != (turns, last_position):
        return None
    sizes = struct.unpack_from(f"<{header[2]}I", data, _HEADER.size)
    return [data[a:b] for a, b in pairwise(accumulate(sizes, initial=_HEADER.size + 4 * len(sizes)))]
