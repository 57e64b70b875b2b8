import contextlib
import gzip
import io
import json
import sys
from pathlib import Path

import pytest

from graphmem.cli import files, main, terminal

RELEASED = Path(__file__).parents[1] / "samples/release_2/store.db.gz"


class Terminal(io.BytesIO):
    def isatty(self):
        return True


@pytest.fixture
def on_windows(cli, monkeypatch):
    """The command line with the streams that Python gives it there. Gives all that it wrote."""

    def on_windows(*arguments, stdin=b"", output=io.BytesIO):
        streams = {"stdin": io.BytesIO(stdin), "stdout": output(), "stderr": output()}
        with monkeypatch.context() as patch:
            for name, stream in streams.items():
                patch.setattr(sys, name, io.TextIOWrapper(stream, "cp1252"))
            with pytest.raises(SystemExit):
                main(list(arguments))
            return streams["stdout"].getvalue() + streams["stderr"].getvalue()

    return on_windows


@pytest.mark.parametrize("action", ["é", "返金"])
def test_pipes_are_read_and_written_as_utf8_whatever_the_code_page(on_windows, action):
    step = json.dumps({"state": "s", "action": action, "reward": 1}, ensure_ascii=False)
    on_windows("import", "-", stdin=step.encode())
    assert action.encode() in on_windows("best", "s")
    assert action.encode() in on_windows("import", f"{action}.jsonl")  # The error names it.


def test_a_terminal_keeps_its_encoding_and_gets_the_rest_spelled_out(on_windows):
    assert b"\xe9\\u8fd4" in on_windows("import", "é返.jsonl", output=Terminal)


@pytest.fixture
def bars(monkeypatch):
    """Each bar that was shown, as the list of its reports, which ends with `None` once it is gone."""
    shown = []

    @contextlib.contextmanager
    def progress_bar():
        shown.append(reports := [])
        yield lambda *report: reports.append(report)
        reports.append(None)

    for module in (terminal, files):
        monkeypatch.setattr(module, "progress_bar", progress_bar)
    return shown


@pytest.mark.parametrize(
    "verb",
    [
        "stats",
        "forget --episode e --dry-run",
        "backup b.db",
        "export x.jsonl",
        "import t.csv --dry-run",
        "doctor",
    ],
)
@pytest.mark.parametrize("config", ["sqlite"], indirect=True)
def test_a_verb_shows_the_upgrade_of_a_store_and_only_the_first_time(cli, bars, verb):
    def upgrades():
        bars.clear()
        cli(*verb.split(), "--db", "old.db")
        return [bar for bar in bars if any(report and "Upgrading" in report[0] for report in bar)]

    Path("old.db").write_bytes(gzip.decompress(RELEASED.read_bytes()))
    Path("t.csv").write_text("state,action,reward\ns,a,1\n")
    (bar,) = upgrades()
    assert bar[-1] is None and upgrades() == []


def test_an_occasional_bar_is_there_only_while_a_stage_lasts(bars):
    with terminal.occasional_progress() as report:
        assert bars == []
        for share in (0, 0.5, 1):
            report("Upgrading", share)
        assert bars == [[("Upgrading", 0), ("Upgrading", 0.5), None]]
        report("Embedding", 0.1)
    assert bars[1:] == [[("Embedding", 0.1), None]]
