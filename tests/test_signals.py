"""Real processes, and real signals."""

import json
import signal
import subprocess
import sys

import pytest

from graphmem import backup_store
from tests.support.files import files, nodes_in, opened, write

# It signals itself twice at its first report of progress, so that it is surely in the middle of its work.
INTERRUPTED = """
import contextlib, os, signal, sys
from graphmem.cli import terminal

# A shell starts its background jobs with SIGINT ignored, and `nohup` ignores SIGHUP.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

def report(*_):
    try:
        os.kill(os.getpid(), NUMBER)
    finally:
        os.kill(os.getpid(), NUMBER)

NUMBER, sys.argv[1:] = int(sys.argv[1]), sys.argv[2:]
for name, module in list(sys.modules.items()):
    if name.startswith("graphmem.cli") and hasattr(module, "progress_bar"):
        module.progress_bar = lambda: contextlib.nullcontext(report)
from graphmem.__main__ import main
main()
"""


@pytest.fixture
def folder(tmp_path):
    with opened(tmp_path / "graphmem.db") as mem:
        write(mem, "SECRET", 10)
        backup_store(mem, tmp_path / "backup.db")
    return tmp_path


def interrupted(folder, number, verb):
    command = [sys.executable, "-c", INTERRUPTED, str(number.value), *verb.split(), "--db", "graphmem.db"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("number", "verb"),
    [
        (signal.SIGTERM, "export new.jsonl"),
        (signal.SIGINT, "backup new.db"),
        (signal.SIGTERM, "restore backup.db"),
        (signal.SIGHUP, "analyze"),
    ],
)
def test_a_signal_closes_the_store_and_leaves_no_draft(folder, number, verb):
    before, ended = files(folder), interrupted(folder, number, verb)
    assert (ended.returncode, ended.stderr, files(folder)) == (128 + number, "", before)


def test_the_draft_of_a_killed_process_goes_with_the_next_and_a_live_ones_stays(folder):
    interrupted(folder, signal.SIGKILL, "backup new.db")
    assert len(list(folder.glob("*.part"))) == 1
    with opened(folder / "graphmem.db") as mem:
        backup_store(mem, folder / "one.db", progress=lambda *_: backup_store(mem, folder / "two.db"))
    assert set(files(folder)) == {"graphmem.db", "backup.db", "one.db", "two.db"}


@pytest.mark.slow
def test_mcp_closes_its_store_on_sigterm_while_it_waits_for_a_line(tmp_path):
    command = [sys.executable, "-m", "graphmem", "mcp", "--db", tmp_path / "a.db"]
    client = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "x", "version": "1"},
    }
    record = {"name": "record_step", "arguments": {"state": "s", "action": "a"}}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        for id, (method, params) in enumerate([("initialize", client), ("tools/call", record)]):
            message = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
            print(json.dumps(message), file=server.stdin, flush=True)
            assert "result" in json.loads(server.stdout.readline())
        server.terminate()
        assert server.wait(30) == 0
    assert list(files(tmp_path)) == ["a.db"] and nodes_in(tmp_path / "a.db") == 1
