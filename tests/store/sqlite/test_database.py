import contextlib
import random
import resource
import signal
import sqlite3

import pytest

from graphmem import MemoryConfig, NotFoundError, Step, StoreError, StoreUnavailableError
from graphmem.store.sqlite import database, schema
from graphmem.store.sqlite.database import Database
from tests.support.files import files, opened, run_sql
from tests.support.internals import core_of


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: run_sql(path, "PRAGMA user_version = 99"), "newer graphmem"),
        (lambda path: path.unlink() or run_sql(path, "CREATE TABLE theirs (x)"), "not a graphmem store"),
        (lambda path: run_sql(path, "PRAGMA application_id = 7"), "not a graphmem store"),
        (lambda path: path.write_text("state,action\n" * 99), "not a graphmem store"),
    ],
)
def test_a_newer_or_foreign_file_is_refused_untouched(path, make, message):
    make(path)
    before = files(path.parent)
    with pytest.raises(StoreError, match=message):
        opened(path)
    assert files(path.parent) == before


def test_a_missing_store_is_created_only_when_wanted(tmp_path):
    with pytest.raises(NotFoundError, match="no store at"):
        opened(tmp_path / "typo.db", create=False)
    with pytest.raises(StoreError, match="folder exists"):
        opened(tmp_path / "no such folder" / "m.db")
    with opened(":memory:") as mem:
        assert mem.reward.retrieve(mem.record_reward("s", "a", 1).id)
    assert files(tmp_path) == {}


def test_a_lock_held_elsewhere_is_named_and_outlived(path):
    with opened(path, timeout=0.2) as mem, contextlib.closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreUnavailableError, match="locked by another process"):
            mem.record_reward("s", "b", 2)
        assert mem.policy().best_action("s").action == "a"
        other.rollback()
        mem.record_reward("s", "b", 2)
        assert mem.policy().best_action("s").action == "b"


def test_a_disk_that_takes_no_more_loses_nothing(path):
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    steps = [Step(f"state {i}", "a", outcome="x" * 20_000) for i in range(400)]
    with opened(path) as mem:
        resource.setrlimit(resource.RLIMIT_FSIZE, (4 * 2**20, limits[1]))
        try:
            with pytest.raises(StoreUnavailableError, match=r"disk is (not )?full"):
                mem.policy().record_steps(steps)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            signal.signal(signal.SIGXFSZ, handler)
        assert mem.reward.get_policy_summary()["total"] == 1
        mem.policy().record_steps(steps)
        assert mem.reward.get_policy_summary()["total"] == 401


def test_a_read_only_file_is_named_and_outlived(path, monkeypatch):
    # Permissions don't bind root, so the file is opened as SQLite opens one that it may not write.
    connect = database.Database._open
    with monkeypatch.context() as patch:
        patch.setattr(database.Database, "_open", lambda self, mode: connect(self, "ro"))
        mem = opened(path)
        with pytest.raises(StoreError, match="read-only"):
            mem.record_reward("s", "b", 2)
        assert mem.reward.retrieve("first")
    with mem:
        assert mem.reward.retrieve(mem.record_reward("s", "b", 2).id)


def test_a_damaged_file_is_named_and_a_backup_works(path):
    backup = path.read_bytes()
    path.write_bytes(backup[: 3 * 8192] + b"\xff" * (len(backup) - 3 * 8192))
    with pytest.raises(StoreError, match=r"damaged.*backup"), opened(path) as mem:
        mem.record_reward("s", "b", 2)
    path.write_bytes(backup)
    with opened(path) as mem:
        mem.record_reward("s", "b", 2)
        assert mem.reward.get_policy_summary()["total"] == 2


def test_erased_words_are_not_in_the_closed_file(path):
    draw = random.Random(0)
    with opened(path) as mem, opened(path) as other:
        other.policy().best_action("s")
        for i in range(600):
            word = "SECRET" if i % 3 else "public"
            text = f"{word} {draw.random()} " * draw.randrange(1, 60)
            step = Step(text, text, outcome=text, episode=f"{word}{i % 7}", context={"by": word, "n": i % 5})
            mem.policy().record_steps([step])
        for n in range(5):
            mem.policy().delete_where(context={"by": "SECRET", "n": n})
        node = mem.record_reward("s", "a", 1, outcome="SECRET")
        node.outcome = ""
        mem.reward.update(node)
        mem.record_reward("SECRET", "SECRET", 1, policy="SECRET")
        mem.policy("SECRET").delete()
    (content,) = files(path.parent).values()
    assert b"SECRET" not in content
    assert b"public" in content


def test_a_reader_behind_the_trimmed_log_reloads(path, monkeypatch):
    monkeypatch.setattr(schema, "LOG_LENGTH", 2)
    with opened(path) as writer, opened(path) as reader:
        assert reader.policy().best_action("s")
        since = core_of(reader).store.head("default")
        writer.reward.delete("first")
        for _ in range(3):
            writer.reward.delete(writer.record_reward("t", "b", 1).id)
        assert core_of(reader).store.changes("default", since).reset
        assert reader.policy().best_action("s") is None


def test_outside_the_tests_a_commit_waits_for_the_disk(tmp_path, without_waiting_for_the_disk):
    with (
        contextlib.closing(Database(MemoryConfig(path=tmp_path / "a.db"))) as database,
        contextlib.closing(without_waiting_for_the_disk(database)) as db,
    ):
        assert db.execute("PRAGMA synchronous").fetchone() == (2,)  # FULL
