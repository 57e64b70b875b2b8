"""Bringing a database to the newest format, from none or from any that was released.

The document `store_meta/format` has the `version`. An upgrade raises it first, so that earlier releases
refuse the database, and keeps its place there as `upgrade`. Each piece is written together with the next
place, and only if the place is still the one that it was read at. So a kill loses one piece at most, and any
number of processes may upgrade at once.
"""

from contextlib import closing
from functools import partial
from typing import NamedTuple

from graphmem.errors import NotFoundError, StoreError
from graphmem.records.progress import Progress, unwatched
from graphmem.store.arango import creation, episode_migration
from graphmem.store.arango.codec import Document, expecting_damage
from graphmem.store.arango.episode_migration import Step
from graphmem.store.arango.layout import FORMAT_VERSION
from graphmem.store.arango.server import NO_COLLECTION, NO_DATABASE, RefusedError, Server, Session
from graphmem.store.arango.statements import GuardedWrite, Statement

# Each step, with the format that it leads to. Only append: a cut-short upgrade has its step's number.
# Formats 2 and 3 need none, since they only added collections, which come with the layout.
MIGRATIONS: list[tuple[int, Step]] = [
    (4, episode_migration.leftovers),
    (4, episode_migration.episodes_with_nodes),
    (4, episode_migration.episodes_in_notes),
    (4, episode_migration.spent_notes),
]

STAGE = "Upgrading the store"

# The server keeps a killed process's transaction, with its locks, for 60 s.
_LEAST_TIMEOUT = 120.0
_FORMAT = 'FIRST(FOR m IN store_meta FILTER m._key == "format" RETURN m)'
_UNCHANGED = f'LET verdict = {_FORMAT}._rev == @revision ? "go" : "moved"'
_MOVE = "REPLACE row IN store_meta OPTIONS {ignoreRevs: false}"
# Every write of every release goes to one of these, and says its format there from format 4 on.
_WRITTEN_BY_ALL = ("change_log", "fences")
_NO_EARLIER_WRITERS = {
    "rule": {
        "type": "object",
        "properties": {"format": {"type": "number", "minimum": FORMAT_VERSION}},
        "required": ["format"],
    },
    "level": "strict",
    "message": f"This database was upgraded to format version {FORMAT_VERSION}. Upgrade graphmem.",
}


class Place(NamedTuple):
    """Where an upgrade stands: in that `step` of `MIGRATIONS`, `after` that key, with `done` documents."""

    step: int
    after: str = ""
    done: int = 0

    @classmethod
    def of(cls, stamp: Document) -> "Place | None":
        """Where the upgrade of a store with that format document goes on, or `None` if it needs none."""
        if stamp.get("upgrade"):
            with expecting_damage("store_meta/format"):
                return cls(**stamp["upgrade"])
        due = (cls(step) for step, (version, _) in enumerate(MIGRATIONS) if version > stamp["version"])
        return next(due, None)


def prepare(server: Server, *, create: bool, progress: Progress = unwatched) -> None:
    """Make sure that the database holds a store of the newest format."""
    if Place.of(find_store(server, create=create)) is not None:
        with closing(Server(server.config, max(server.timeout, _LEAST_TIMEOUT))) as patient:
            _upgrade(patient, progress)


def find_store(server: Server, *, create: bool) -> Document:
    """The format document of the store, which is created if there is none and `create` is set."""
    config, missing = server.config, None
    try:
        stamp = server.run(_read_stamp)
    except RefusedError as error:
        if error.number not in (NO_DATABASE, NO_COLLECTION):
            raise
        stamp, missing = {}, error.number
    if not stamp:
        if not create:
            raise NotFoundError(
                f"There is no graphmem store in the database {config.database!r} at {config.url}."
            )
        if missing == NO_DATABASE:
            creation.create_database(server)
        server.run(partial(creation.create_store, config=config))
        stamp = server.run(_read_stamp)
    if stamp.get("version") not in range(1, FORMAT_VERSION + 1):
        raise StoreError(
            f"The database {config.database!r} has format version {stamp.get('version')}, and this graphmem "
            f"reads up to {FORMAT_VERSION}. Upgrade graphmem."
        )
    return stamp


def _upgrade(server: Server, progress: Progress) -> None:
    _require_right(server)
    progress(STAGE, 0.0)
    server.run(_shut_out_earlier_releases)
    server.run(partial(creation.create_layout, config=server.config))
    total = server.run(_count_documents)
    while (place := Place.of(stamp := find_store(server, create=False))) is not None:
        progress(STAGE, min(place.done / total, 0.99))
        server.run(partial(_advance, stamp=stamp, place=place))
    progress(STAGE, 1.0)


def _require_right(server: Server) -> None:
    """Raise unless the user may create collections. Setting a property to its value takes that right."""
    try:
        server.run(lambda session: session.db["store_meta"].configure(sync=True))
    except RefusedError as error:
        if not error.is_about_rights:
            raise
        database, user = repr(server.config.database), repr(server.config.username)
        raise StoreError(
            f"The database {database} must be upgraded to format version {FORMAT_VERSION}, and {user} may "
            "not create the collections for that, or the server is in read-only mode. Nothing was changed. "
            f"Run `graphmem doctor` once as a user with Administrate on {database}, and then give {user} "
            "the same access to the new collections as to the others."
        ) from None


def _shut_out_earlier_releases(session: Session) -> None:
    """Keep them from opening the database or writing to it, and wait for their writes that are under way."""
    stamp = _read_stamp(session)
    if stamp["version"] < FORMAT_VERSION:
        _write(session, stamp, Place.of(stamp), [])
    for name in _WRITTEN_BY_ALL:
        session.db[name].configure(schema=_NO_EARLIER_WRITERS)
    session.all("FOR key IN [] REMOVE key IN policy_heads OPTIONS {exclusive: true}")


def _advance(session: Session, stamp: Document, place: Place) -> None:
    """Write the next piece, or go on to the next step, unless another process has done so since `stamp`."""
    if piece := MIGRATIONS[place.step][1](session, place.after):
        _write(session, stamp, Place(place.step, piece.after, place.done + piece.size), piece.statements)
    else:
        is_last = place.step + 1 == len(MIGRATIONS)
        _write(session, stamp, None if is_last else Place(place.step + 1, "", place.done), [])


def _write(session: Session, stamp: Document, place: Place | None, statements: list[Statement]) -> None:
    """Apply the statements and move to `place` atomically, if the format document is still `stamp`."""
    moved = {"version": FORMAT_VERSION} | ({"upgrade": place._asdict()} if place else {})
    if moved != {name: stamp[name] for name in ("version", "upgrade") if name in stamp}:
        move = Statement("store_meta", _MOVE, [moved | {"_key": "format", "_rev": stamp["_rev"]}])
        statements = [move, *statements]
    GuardedWrite(_UNCHANGED, statements, reads=["store_meta"]).run(session, {"revision": stamp["_rev"]})


def _read_stamp(session: Session) -> Document:
    """The format document, which is empty if there is none."""
    return session.first(f"RETURN {_FORMAT}") or {}


def _count_documents(session: Session) -> int:
    """About how many nodes and notes an upgrade deals with. It is at least 1."""
    nodes = "FOR n IN reward_nodes FILTER n.episode_key != null COLLECT WITH COUNT INTO count RETURN count"
    return int(session.first(nodes) + session.db["store_meta"].count())
