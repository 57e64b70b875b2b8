"""Building vector indexes in the background: when there is enough to train on, and again after growth.

An index trains once, so each is made for a tier of size. Its name and settings follow from the tier, so
replicas that build at the same time ask for the same index, and need no leader.
"""

import logging
import math
import re
import threading
import time
from contextlib import closing
from typing import NamedTuple, cast

from arango.exceptions import IndexDeleteError

from graphmem.errors import StoreError, StoreUnavailableError
from graphmem.store.arango.codec import Document
from graphmem.store.arango.layout import VECTORS
from graphmem.store.arango.server import Server, Session

# Below this many vectors, in a collection or in a policy, search is exact.
FIRST_TIER = 4096
GROWTH = 4
# Earlier servers cannot filter before the limit.
FIRST_VERSION = (3, 12, 6)
# Taken for a server that does not tell. If it is older, the index fails, and searches stay exact.
USUAL_VERSION = (3, 12, 11)
SEARCHED = (VECTORS["state"], VECTORS["observation"])

_BUILD_SECONDS = 3600.0
_PAUSE_SECONDS = 300.0
# How soon a process that only searches learns of what others have written.
_RECOUNT_SECONDS = 60.0
_NAME = re.compile(r"(embedding_[0-9a-f]+)_for_(\d+)")
_log = logging.getLogger(__name__)


class VectorIndex(NamedTuple):
    """An index on the attribute `field`, built for the size `tier`. It is `ready` once it is trained."""

    name: str
    field: str
    tier: int
    ready: bool


def tier_of(count: int) -> int:
    """The tier of size that so many vectors have reached, or 0 if they need no index.

    >>> [tier_of(count) for count in (4095, 4096, 16383, 16384)]
    [0, 4096, 4096, 16384]
    """
    tier = 0
    while count >= (higher := tier * GROWTH or FIRST_TIER):
        tier = higher
    return tier


def server_version(session: Session) -> tuple[int, ...] | None:
    """The server's version, or `None` where `--server.harden` keeps it from this user."""
    try:
        return tuple(int(part) for part in re.findall(r"\d+", cast(str, session.db.version()))[:3])
    except KeyError:
        return None


def list_indexes(session: Session, collection: str) -> list[VectorIndex]:
    """The vector indexes that graphmem built. A server that reports no training lists only trained ones."""
    return [
        VectorIndex(match[0], match[1], int(match[2]), index.get("training_state", "ready") == "ready")
        for index in cast(list[Document], session.db.collection(collection).indexes())
        if (match := _NAME.fullmatch(index.get("name", "")))
    ]


def best_index(indexes: list[VectorIndex], field: str | None) -> VectorIndex | None:
    """The ready index on that attribute with the highest tier."""
    usable = (index for index in indexes if index.ready and index.field == field)
    return max(usable, key=lambda index: index.tier, default=None)


def drop_index(session: Session, collection: str, index: VectorIndex) -> None:
    try:
        session.db.collection(collection).delete_index(index.name)
    except IndexDeleteError as error:
        if error.http_code != 404:
            raise


def survey(session: Session, collection: str) -> Document:
    """The collection's size, and the attribute and dimension of the vectors in force."""
    query = """
        LET space = FIRST(FOR m IN store_meta FILTER m._key == "space" RETURN m)
        RETURN {field: space.field, dimension: LENGTH(space.probe)}"""
    # Counted apart, since COLLECTION_COUNT would cost a query the OneShard optimisation.
    return cast(Document, session.first(query)) | {"size": session.db.collection(collection).count()}


class IndexKeeper:
    """Knows which index of one collection to search, and starts a build when the collection outgrows it."""

    def __init__(self, server: Server, collection: str) -> None:
        self._server, self._collection = server, collection
        self.index: VectorIndex | None = None
        self._failed: VectorIndex | None = None
        self._size, self._counted_at = 0, time.monotonic()
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._builder: threading.Thread | None = None
        self._not_before = 0.0

    def close(self) -> None:
        """Stop the builder. A build that the server has been asked for goes on without this process."""
        self._closed.set()
        if self._builder:
            self._builder.join(2)

    def look(self, session: Session) -> None:
        """Count the vectors, and choose the index to search."""
        found = survey(session, self._collection)
        self._size = found["size"]
        if self._size >= FIRST_TIER:
            self.index = best_index(list_indexes(session, self._collection), found["field"])

    def forget(self) -> None:
        """Stop using the chosen index, as after a change of the embedding space."""
        self.index, self._not_before = None, 0.0

    def failed(self, index: VectorIndex, error: StoreError) -> None:
        """Stop using an index that failed. If it fails twice running, none is sought for a while."""
        self.index = None
        if index == self._failed:
            _log.warning("The vector index of %s fails, so searches are exact: %s", self._collection, error)
            self._not_before = time.monotonic() + _PAUSE_SECONDS
        self._failed = index

    def grew(self, count: int) -> None:
        """Note that up to `count` vectors were added."""
        with self._lock:
            self._size += count
        self.keep_up()

    def keep_up(self) -> None:
        """Start the builder's thread if the collection has outgrown its index, or a recount is due."""
        with self._lock:
            index, now = self.index, time.monotonic()
            outgrown = tier_of(self._size) > (index.tier if index else 0)
            is_due = outgrown or now > self._counted_at + _RECOUNT_SECONDS
            building = self._builder and self._builder.is_alive()
            if is_due and not building and now >= self._not_before and not self._closed.is_set():
                self._counted_at = now
                self._builder = threading.Thread(target=self._keep, name="graphmem-vector-index", daemon=True)
                self._builder.start()

    def _keep(self) -> None:
        try:
            with closing(Server(self._server.config, _BUILD_SECONDS)) as patient:
                settled = patient.run(self._build)
        except StoreUnavailableError:
            return
        except StoreError as error:
            settled = False
            if not self._closed.is_set():
                _log.warning("No vector index could be built on %s: %s", self._collection, error)
        if not settled:
            self._not_before = time.monotonic() + _PAUSE_SECONDS

    def _build(self, session: Session) -> bool:
        """Build the index that the collection's size calls for, and give whether none is lacking now."""
        found = survey(session, self._collection)
        self._size, field, tier = found["size"], found["field"], tier_of(found["size"])
        if not tier:
            return True
        if (version := server_version(session) or USUAL_VERSION) < FIRST_VERSION:
            return False
        deadline, wait, asked = time.monotonic() + _BUILD_SECONDS, 0.1, False
        while True:
            indexes = list_indexes(session, self._collection)
            self.index = best = best_index(indexes, field)
            if best and best.tier >= tier:
                for index in indexes:
                    if index.field == field and index.tier < best.tier:
                        drop_index(session, self._collection, index)
                return True
            if not asked:
                definition = _definition(field, found["dimension"], tier, version)
                session.db.collection(self._collection).add_index(definition)
                asked = True
            elif time.monotonic() > deadline or self._closed.wait(wait := min(2 * wait, 10)):
                return False


def _definition(field: str, dimension: int, tier: int, version: tuple[int, ...]) -> Document:
    cells = math.isqrt(tier)
    return {
        "type": "vector",
        "name": f"{field}_for_{tier}",
        "fields": [field],
        "sparse": True,
        "inBackground": True,
        # Lets the filter run on the index, without reading each document.
        **({"storedValues": ["policy_key"]} if version >= (3, 12, 7) else {}),
        "params": {
            "metric": "cosine",
            "dimension": dimension,
            "nLists": cells,
            "defaultNProbe": min(cells, max(32, cells // 8)),
        },
    }
