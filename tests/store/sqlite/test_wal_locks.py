"""A process that reads its store's files loses SQLite's own locks on them. That must do no harm."""

import contextlib
import sqlite3

import pytest

from graphmem import MemoryConfig, StoreError, StoreUnavailableError, restore_store
from graphmem.store.sqlite import erasure, wal_guard
from graphmem.store.sqlite.connections import connect
from graphmem.store.sqlite.database import Database
from tests.support.files import files, nodes_in, opened, rows_of, write
from tests.support.others import other_program, read_all_files

LOOK = "SELECT count(*) FROM nodes"
ADD = "INSERT INTO request_digests VALUES ('theirs', 0)"
LOCKED = "database is locked"


@pytest.fixture
def database(path):
    with contextlib.closing(Database(MemoryConfig(path=path))) as database:
        yield database


def add(database, id):
    with database.writing() as db:
        db.execute("INSERT INTO request_digests VALUES (?, 0)", (id,))


def requests(path):
    return {id for (id,) in rows_of(path, "SELECT digest FROM request_digests")}


def test_another_programs_close_leaves_the_log_of_a_memory_that_read_its_files(path):
    with opened(path) as mem:
        write(mem, "before")
        read_all_files(path)
        assert not other_program(path, LOOK)
        write(mem, "after")
    assert nodes_in(path) == 3 and list(files(path.parent)) == [path.name]


def test_a_write_keeps_other_writers_out_and_lets_readers_in(path, database):
    with database.writing() as db:
        db.execute("INSERT INTO request_digests VALUES ('ours', 0)")
        read_all_files(path)
        assert other_program(path, ADD) == LOCKED
        assert not other_program(path, LOOK)
    assert not other_program(path, ADD)
    assert requests(path) == {"ours", "theirs"}


def test_a_commit_that_slips_in_as_a_write_begins_is_not_overwritten(path, database):
    add(database, "first")
    begun = []

    class Overtaken(sqlite3.Connection):
        def execute(self, statement, *parameters):
            cursor = super().execute(statement, *parameters)
            if statement == "BEGIN IMMEDIATE" and not begun:
                begun.append(super().execute("SELECT digest FROM request_digests").fetchall())
                read_all_files(path)
                assert not other_program(path, ADD)
            return cursor

    with (
        contextlib.closing(sqlite3.connect(path, factory=Overtaken, isolation_level=None)) as overtaken,
        database.writing(through=overtaken) as db,
    ):
        db.execute("INSERT INTO request_digests VALUES ('ours', 0)")
    assert requests(path) == {"first", "ours", "theirs"}


def test_nobody_writes_between_a_commit_and_the_end_of_its_checkpoint(path, database, monkeypatch):
    """Before 3.51.3, SQLite can lose pages when a write and a checkpoint overlap."""
    pair, answers = wal_guard.pair, []
    monkeypatch.setattr(
        wal_guard, "pair", lambda *all: (answers.append(other_program(path, ADD)), pair(*all))
    )
    add(database, "ours")
    assert answers == [LOCKED]


@pytest.mark.parametrize("before", [LOOK, "PRAGMA wal_checkpoint"], ids=["from the log", "from the file"])
def test_a_read_keeps_its_snapshot_while_another_program_writes_and_checkpoints(path, database, before):
    add(database, "first")
    add(database, "second")
    other_program(path, before)
    with database.reading() as db:
        db.execute(LOOK).fetchall()
        read_all_files(path)
        assert not other_program(path, f"PRAGMA wal_checkpoint(TRUNCATE); {ADD}; PRAGMA wal_checkpoint")
        assert db.execute("SELECT digest FROM request_digests").fetchall() == [("first",), ("second",)]
    other_program(path, "PRAGMA wal_checkpoint(TRUNCATE)")
    assert not wal_guard.has_log(path)


def test_a_read_outlasts_its_stores_close(path, database):
    add(database, "first")
    with database.reading() as db:
        db.execute(LOOK).fetchall()
        database.close()
        read_all_files(path)
        other_program(path, f"{ADD}; PRAGMA wal_checkpoint")
        assert db.execute("SELECT digest FROM request_digests").fetchall() == [("first",)]
    assert list(files(path.parent)) == [path.name]


def test_nobody_comes_in_while_the_last_close_rewrites_the_file(path, monkeypatch):
    is_due, answers = erasure.is_due, []

    def intruding(db):
        found = is_due(db)
        read_all_files(path)
        answers.append(other_program(path, ADD))
        return found

    with opened(path) as mem:
        mem.reward.delete("first")
        monkeypatch.setattr(erasure, "is_due", intruding)
    assert answers == [LOCKED]


def test_a_memory_that_closes_leaves_the_log_to_another_of_its_process(path):
    with opened(path) as mem:
        with opened(path) as other:
            write(other, "a")
        read_all_files(path)
        other_program(path, LOOK)
        write(mem, "b")
        with pytest.raises(StoreUnavailableError, match="in use"):
            restore_store(MemoryConfig(path=path), __file__)
    assert list(files(path.parent)) == [path.name] and nodes_in(path) == 3


def test_a_programs_own_connection_keeps_its_log_when_the_memory_closes(path):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as own:
        own.execute(LOOK).fetchall()
        opened(path).close()
        other_program(path, LOOK)
        own.execute("INSERT INTO request_digests VALUES ('own', 0)")
        assert "UNIQUE" in other_program(path, "INSERT INTO request_digests VALUES ('own', 0)")
    assert nodes_in(path) == 1 and list(files(path.parent)) == [path.name]


@pytest.mark.parametrize("has_new_log", [False, True])
def test_a_process_that_sqlite_ties_to_a_deleted_log_writes_nothing(path, has_new_log):
    with contextlib.closing(sqlite3.connect(path)) as own:
        own.execute(LOOK).fetchall()
        read_all_files(path)
        other_program(path, LOOK)
        other_program(path, LOOK, is_killed=has_new_log)
        with pytest.raises(StoreError, match="Close that connection"), opened(path) as mem:
            write(mem, "refused")
    with opened(path) as mem:
        write(mem, "taken")
    assert nodes_in(path) == 2


def test_an_index_that_a_power_cut_left_out_of_date_is_built_anew(path):
    index = wal_guard.beside(path, wal_guard.LOG_INDEX)
    other_program(path, "INSERT INTO request_digests VALUES ('first', 0)", is_killed=True)
    earlier = index.read_bytes()
    other_program(path, ADD, is_killed=True)
    index.write_bytes(earlier)
    opened(path).close()
    assert requests(path) == {"first", "theirs"}


def test_the_index_is_as_private_as_its_store(path):
    path.chmod(0o600)
    with opened(path):
        assert wal_guard.beside(path, wal_guard.LOG_INDEX).stat().st_mode & 0o777 == 0o600


def test_the_last_close_keeps_a_log_whose_index_is_blank(path, database):
    add(database, "first")
    add(database, "second")
    with wal_guard.beside(path, wal_guard.LOG_INDEX).open("r+b") as index:
        index.write(bytes(136))
    database.close()
    assert requests(path) == {"first", "second"}


def test_a_sync_on_macos_reaches_the_drive(path):
    with contextlib.closing(connect(path, "rw")) as db:
        assert db.execute("PRAGMA fullfsync").fetchone() == (1,)
