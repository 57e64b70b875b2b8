"""What operators do to the files under a process that has them open, or after one was killed."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from graphmem import StoreError, StoreUnavailableError, backup_store
from graphmem.store.sqlite.wal_guard import beside
from tests.support.files import files, nodes_in, opened, run_sql, write

only_on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can follow a moved file")
WAYS = {"mv": Path.replace, "cp": shutil.copyfile}
SUCCESSOR = """
import sys
from tests.support.files import opened, write
with opened(sys.argv[1]) as mem:
    write(mem, "new")
    write(mem, "newer", 50)
    print(flush=True)
    sys.stdin.read()
"""


def as_after_a_kill(path, to):
    """In another process, since closing a file here would drop SQLite's locks on it."""
    for suffix in ("", "-wal", "-shm", "-mark"):
        subprocess.run(["cp", beside(path, suffix), beside(to, suffix)], check=True)
    return to


@pytest.mark.parametrize("suffixes", [[""], ["", "-wal", "-shm", "-mark"]], ids=["alone", "with its log"])
def test_a_deleted_store_takes_no_call_and_is_not_created_again(path, suffixes):
    with opened(path) as mem:
        write(mem, "before")
        for suffix in suffixes:
            beside(path, suffix).unlink()
        for call in (lambda: write(mem, "after"), mem.check_ready, mem.policies):
            with pytest.raises(StoreUnavailableError, match=r"deleted or moved.*Restart"):
                call()
    assert not path.exists()


@only_on_linux
@pytest.mark.parametrize("notices", [True, False], ids=["at a write", "at its close"])
def test_a_moved_file_gets_all_that_was_acknowledged(path, tmp_path, notices):
    (moved := tmp_path / "elsewhere" / "moved.db").parent.mkdir()
    with opened(path) as mem:
        for word in "abc":
            write(mem, word)
        path.rename(moved)
        if notices:
            with pytest.raises(StoreError):
                write(mem, "refused")
    assert nodes_in(moved) == 4
    assert [file.name for file in tmp_path.iterdir()] == ["elsewhere"]


def test_a_file_that_is_moved_back_works_again(path, tmp_path):
    with opened(path) as mem:
        write(mem, "a")
        path.rename(tmp_path / "oops")
        with pytest.raises(StoreError):
            write(mem, "refused")
        (tmp_path / "oops").rename(path)
        write(mem, "b")
    assert nodes_in(path) == 3


def test_a_moved_file_that_another_has_begun_to_use_is_left_alone(path, tmp_path):
    with opened(path) as old:
        write(old, "paired")
        write(old, "only in the log", 300)
        command = [sys.executable, "-c", SUCCESSOR, path.rename(tmp_path / "moved.db")]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as new:
            new.stdout.readline()
            old.close()
    assert nodes_in(tmp_path / "moved.db") == 53


@pytest.mark.parametrize("suffix", ["-wal", "-shm"])
def test_a_deleted_log_loses_nothing(path, suffix):
    with opened(path) as mem:
        write(mem, "a")
        write(mem, "b")
        beside(path, suffix).unlink()
        with pytest.raises(StoreError, match="lost its -wal"):
            write(mem, "refused")
    assert nodes_in(path) == 3


@pytest.mark.parametrize("first", ["it writes", "it closes", "another opens"])
@pytest.mark.parametrize("put", WAYS.values(), ids=WAYS)
@pytest.mark.parametrize("kind", ["a copy", "a backup"])
def test_a_file_that_takes_a_live_stores_place_stays_whole(path, tmp_path, kind, put, first):
    shutil.copyfile(path, copy := tmp_path / "copy")
    with opened(path) as mem:
        write(mem, "a", 20)
        if kind == "a backup":
            backup_store(mem, copy := tmp_path / "backup")
        write(mem, "b", 200)
        put(copy, path)
        if first == "another opens":
            program = "import sys, graphmem as g; g.AgentMemory(g.MemoryConfig(path=sys.argv[1])).close()"
            subprocess.run([sys.executable, "-c", program, path], check=True)
        if first != "it closes":
            with pytest.raises(StoreError, match=r"replaced|overwritten|lost its"):
                write(mem, "refused")
    assert nodes_in(path) == (21 if kind == "a backup" else 1)


@pytest.mark.parametrize("put", WAYS.values(), ids=WAYS)
def test_a_killed_process_log_is_not_laid_over_another_file(path, tmp_path, put, caplog):
    shutil.copyfile(path, copy := tmp_path / "copy")
    with opened(path) as mem:
        write(mem, "a", 200)
        write(mem, "b", 200)
        untouched, restored = (as_after_a_kill(path, tmp_path / name) for name in ("one.db", "two.db"))
    put(copy, restored)
    assert (nodes_in(untouched), nodes_in(restored)) == (401, 1)
    (stray,) = tmp_path.glob("*stray*")
    assert stray.name.startswith("two.db") and stray.name in caplog.text


def test_what_does_no_harm_is_no_alarm(path):
    with opened(path) as mem, opened(path) as other:
        write(mem, "a")
        os.utime(path)
        write(other, "b", 300)
        for script in ("PRAGMA wal_checkpoint(TRUNCATE)", "VACUUM; PRAGMA wal_checkpoint(TRUNCATE)"):
            run_sql(path, script)
            write(mem, script)
    assert nodes_in(path) == 304 and list(files(path.parent)) == [path.name]


def test_a_store_behind_a_link_or_copied_by_vacuum_is_held_too(path, tmp_path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.execute("VACUUM INTO ?", (str(copy := tmp_path / "copy.db"),))
    (link := tmp_path / "link.db").symlink_to(copy)
    with opened(link) as mem:
        write(mem, "a")
        assert beside(copy, "-wal").exists()
        link.unlink()
        link.symlink_to(path)
        with pytest.raises(StoreError, match="replaced"):
            write(mem, "refused")
    assert (nodes_in(copy), nodes_in(path)) == (2, 1)


def test_a_read_only_folder_is_read_and_keeps_no_trace(path, monkeypatch):
    # Permissions don't bind root, so the question is answered as for anyone else.
    with monkeypatch.context() as patch:
        patch.setattr(os, "access", lambda *_: False)
        mem = opened(path)
        assert mem.policy().best_action("s").action == "a" and list(files(path.parent)) == [path.name]
        with pytest.raises(StoreError, match="read-only"):
            write(mem, "refused")
    with mem:
        write(mem, "once it is writable")
    assert nodes_in(path) == 2
