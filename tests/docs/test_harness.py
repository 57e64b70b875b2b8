"""The checks of the manual's examples fail where they should."""

import os
import socket
from pathlib import Path

import pytest

from tests.support.docs.commands import mistakes_of_benchmarks, mistakes_of_verbs
from tests.support.docs.reader import follow


def fenced(language, code, mark=None):
    return (f"<!-- {mark} -->\n" if mark else "") + f"```{language}\n{code}\n```\n\n"


def test_the_blocks_of_a_page_share_files_variables_and_a_scratch_home(tmp_path):
    before = dict(os.environ), Path.cwd()
    page = (
        "<!-- setup: mkdir logs -->\n\n"
        + fenced("csv", "a,b", "file: logs/first.csv")
        + fenced("console", "$ cd logs; export NAME=first.csv; touch ~/mark\n$ cat $NAME\na,b")
        + fenced("python", "import os\nprint('It has', open(os.environ['NAME']).read(), 'in it')")
        + fenced("text", "It has a,b\n...")
        + fenced("sh", "false", "not run: it would fail")
        + fenced("sh", "echo No; false", "fails")
        + fenced("text", "No")
    )
    follow(page, "page", tmp_path)
    assert (tmp_path / "home" / "mark").exists()
    assert (dict(os.environ), Path.cwd()) == before


@pytest.mark.parametrize(
    ("page", "problem"),
    [
        (fenced("sh", "false\ntrue"), "failed"),
        (fenced("sh", "false | cat"), "failed"),
        (fenced("sh", "pip --version"), "pip: command not found"),
        (fenced("sh", "python -m benchmarks.gone"), "would run a benchmark"),
        (fenced("sh", "true", "fails"), "did not fail"),
        (fenced("python", "pass", "fails"), "did not fail"),
        (fenced("python", "print(1, 2)") + "It prints:\n\n" + fenced("text", "1"), "does not print"),
        (fenced("sh", "echo 1 2") + fenced("text", "... 3"), "does not print"),
        (fenced("console", "$ echo 1\n1\n$ echo 2\n3"), "does not print"),
    ],
)
def test_a_wrong_example_fails(page, problem, tmp_path):
    with pytest.raises(pytest.fail.Exception, match=problem):
        follow(page, "page", tmp_path)


@pytest.mark.parametrize("language", ["python", "sh"])
def test_an_example_reaches_no_server_but_its_own(language, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        code = f"import socket\ntry: socket.create_connection({other.getsockname()})\nexcept OSError: pass"
        with pytest.raises(pytest.fail.Exception, match="reached beyond"):
            follow(
                fenced(language, code if language == "python" else f'python -c "{code}"'), "page", tmp_path
            )
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


@pytest.mark.parametrize(
    ("script", "mistakes"),
    [
        ("graphmem best 'a --b' --horizon=1 | jq --raw-output .  # graphmem --x", []),
        ("graphmem export - | graphmem import - \\\n  --dry", ["graphmem import has no --dry"]),
        ("A=1 .venv/bin/graphmem bset", ["graphmem has no command bset"]),
        ("docker compose exec -T api graphmem doctor --mend", ["graphmem doctor has no --mend"]),
        ("arangodump --server.database graphmem --all", []),
    ],
)
def test_wrong_verbs_and_options_are_found(script, mistakes):
    assert list(mistakes_of_verbs(script)) == mistakes


def test_wrong_benchmarks_and_their_options_are_found():
    script = "python -m benchmarks.remote --quick --slow\npython -m benchmarks.gone\n"
    script += "python -m benchmarks.speed.measure"
    assert list(mistakes_of_benchmarks(script)) == [
        "benchmarks.remote has no --slow",
        "benchmarks.gone is no command",
        "benchmarks.speed.measure is no command",
    ]
