import contextlib
import ctypes
import os
import subprocess
import sys
import threading
import time

import pytest

from graphmem import MemoryConfig, StoreError, backup_store
from graphmem.store.sqlite.database import Database
from tests.support.files import files, nodes_in, opened, rows_of, write
from tests.support.others import child, other_program

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

FORKS = {"by Python": os.fork, "without its hooks": ctypes.PyDLL(None).fork}
UNTIDY = """
import os, sys
from tests.support.files import opened, write
memories = [opened(sys.argv[1]), opened(":memory:")]
for mem in memories:
    write(mem, "before")
if not os.fork():
    sys.exit()
os.wait()
for mem in memories:
    write(mem, "after")
"""
FORKED_IN_A_CALL = """
import os, sys
from graphmem import MemoryConfig
from graphmem.store.sqlite.database import Database
database = Database(MemoryConfig(path=sys.argv[1]))
with database.reading():
    is_parent = os.fork()
if is_parent:
    database.close()
    os._exit(0)
sys.stdin.read()
"""


@pytest.mark.parametrize("fork", FORKS.values(), ids=FORKS)
@pytest.mark.parametrize("memory", ["a new one", "the inherited one"])
def test_a_child_goes_on_writing_after_its_parent_has_closed(path, memory, fork):
    def family():
        parent, own = opened(path), []
        write(parent, "parent")

        def first():
            own.append(opened(path) if memory == "a new one" else parent)
            write(own[0], "early")

        with child(first, lambda: write(own[0], "late"), fork):
            write(parent, "meanwhile")
            parent.close()

    # In a process with one thread: without Python's hooks, a child may wait for ever for another thread's
    # GIL.
    with child(family):
        pass
    assert nodes_in(path) == 5


def test_an_idle_child_holds_nothing_and_later_finds_the_log_that_is_there_then(path):
    def last():
        with opened(path) as mem:
            write(mem, "child")

    parent = opened(path)
    write(parent, "parent")
    with child(last=last):
        parent.close()
        assert list(files(path.parent)) == [path.name]
        other_program(path, "INSERT INTO request_digests VALUES ('theirs', 0)", is_killed=True)
    assert nodes_in(path) == 3 and ("theirs",) in rows_of(path, "SELECT digest FROM request_digests")


def test_an_idle_child_does_not_keep_the_locks_of_a_parent_that_died(path):
    def first():
        with Database(MemoryConfig(path=path)).reading():
            if not os.fork():
                os.write(say_started, b".")
                os.read(end, 1)
            os._exit(0)

    (started, say_started), (end, say_end) = os.pipe(), os.pipe()
    if not (pid := os.fork()):
        try:
            first()
        finally:
            os._exit(1)
    os.close(say_started)
    try:
        assert os.waitpid(pid, 0)[1] == 0 and os.read(started, 1)
        assert nodes_in(path) == 1 and list(files(path.parent)) == [path.name]
    finally:
        os.write(say_end, b".")
        for descriptor in (started, end, say_end):
            os.close(descriptor)


def test_the_exit_of_a_child_that_was_forked_inside_a_call_deletes_nobodys_log(path):
    command = [sys.executable, "-c", FORKED_IN_A_CALL, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        assert parent.wait() == 0
        other_program(path, "SELECT digest FROM request_digests")
        other_program(path, "INSERT INTO request_digests VALUES ('theirs', 0)", is_killed=True)
        parent.communicate()  # It ends with the child.
    assert ("theirs",) in rows_of(path, "SELECT digest FROM request_digests")


def test_a_fork_waits_for_another_threads_write(path):
    def slow_write():
        with database.writing() as db:
            db.execute("INSERT INTO request_digests VALUES ('parent', 0)")
            begun.set()
            time.sleep(0.1)

    with contextlib.closing(Database(MemoryConfig(path=path))) as database:
        begun = threading.Event()
        (thread := threading.Thread(target=slow_write)).start()
        begun.wait()
        with child(lambda: write(opened(path, timeout=2), "child")):
            thread.join()
    assert nodes_in(path) == 2 and ("parent",) in rows_of(path, "SELECT digest FROM request_digests")


def test_a_child_that_is_forked_inside_a_call_is_refused_that_store_alone(path, tmp_path):
    def first():
        for use in (lambda: opened(path), lambda: write(mem, "refused")):
            with pytest.raises(StoreError, match="forked in the middle"):
                use()
        mem.close()
        write(other, "child")

    def progress(stage, _):
        if stage == "Copying":
            with child(first):
                write(mem, "parent")

    with opened(path) as mem, opened(tmp_path / "other.db") as other:
        assert backup_store(mem, tmp_path / "backup.db", progress=progress).nodes == 1
    assert (nodes_in(path), nodes_in(tmp_path / "other.db")) == (2, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can follow a moved file")
def test_a_file_that_is_moved_after_a_fork_gets_all_its_writes(path, tmp_path):
    with opened(path) as mem:
        write(mem, "a")
        write(mem, "b")
        with child():
            path.rename(tmp_path / "moved.db")
    assert nodes_in(tmp_path / "moved.db") == 3


def test_a_parent_and_a_child_that_close_nothing_leave_one_whole_file(path):
    done = subprocess.run([sys.executable, "-c", UNTIDY, path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert list(files(path.parent)) == [path.name] and nodes_in(path) == 3
