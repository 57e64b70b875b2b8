import subprocess
import sys

import pytest

from graphmem.chats.reader import read_chat
from graphmem.chats.results import is_error
from graphmem.chats.writer import messages_of
from tests.support.chats import call, result


def fails(command, output, code):
    chat = read_chat([call("bash", command=command), result(output, is_error=True, exit_code=code)])
    assert read_chat(list(messages_of(chat))) == chat
    return is_error(chat.heard[1].results[0])


@pytest.mark.parametrize("code", [1, None])
@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("rg TODO src", ""),
        ("rg TODO src", "Exit code 1"),
        ("rg TODO", "<returncode>1</returncode>\n<output>\n</output>"),
        ("rg TODO", '{"exit_code": 1, "output": ""}'),
        ("cd app && LC_ALL=C /usr/bin/grep -rnE 'a|b; c' . 2>&1", ""),
        (["bash", "-lc", "git -C app grep 'a b'"], ""),
        ("bash -c 'pgrep -f server'", ""),
        ("pip list |\n  grep -c numpy", "0\n"),
        ("ls && ag TODO", "a.py\nb.py"),
        ("make; grep TODO log", "built"),
        ("grep -r a . | grep b", "grep: a.pyc: binary file matches"),
        ("which uv", "which: no uv in (/bin)"),
        ("command -v uv", ""),
        ("[ -f a.py ] && echo there", ""),
        ("test -d build", ""),
        ("diff a b", "1c1\n< Error: one\n---\n> two"),
        ("cmp a b", "a b differ: byte 1, line 1"),
        ("git diff --exit-code", "diff --git a/a b/a\nindex 1..2\n@@ -1 +1 @@\n-ERROR\n+INFO"),
    ],
)
def test_a_search_that_finds_nothing_is_no_error(command, output, code):
    assert not fails(command, output, code)


@pytest.mark.parametrize(
    ("command", "output", "code"),
    [
        ("grep -s TODO nowhere", "", 2),
        ("grep TODO big", "Exit code 137", None),
        ("rg '('", "rg: regex parse error", None),
        ("rg TODO", "bash: rg: command not found", None),
        ("rg TODO", "The sandbox has no such tool.", None),
        ("ls; rg TODO", "Command timed out after 2m", None),
        ("cd nowhere && rg TODO", "bash: line 1: cd: nowhere: No such file or directory", 1),
        ("pytest && grep ok log", "1 of 3 went wrong", 1),
        ("python a.py | grep ok", "Traceback (most recent call last):\nKeyError: 1", 1),
        ("diff a b", "diff: b: No such file or directory", None),
        ("grep -l a * | python fix.py", "", 1),
        ("python -c 'import a; grep b'", "", 1),
        ("npm test", "", 1),
        ("test.sh", "", 1),
        ("git diff --check", "", 1),
    ],
)
def test_a_call_that_went_wrong_stays_an_error(command, output, code):
    assert fails(command, output, code)


def test_a_search_is_judged_without_heavy_imports():
    program = "import sys, graphmem.chats.searches; sys.exit(bool({'numpy', 'pydantic'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", program], check=True)
