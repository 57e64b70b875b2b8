import gzip
import io
import json

import pytest

from graphmem import InvalidInputError, read_messages, steps_from_messages
from tests.support.formats import CHAT, CLAUDE, LOGS, claude
from tests.support.logs import json_lines

SPELLINGS = {
    "a list": json.dumps(CHAT, indent=2).encode(),
    "a message a line": json_lines(CHAT).replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "a request's body, from PowerShell": json.dumps({"model": "m", "Messages": CHAT}).encode("utf-16"),
    "gzip": gzip.compress(json.dumps([CHAT]).encode()),
    "with a subagent": json_lines([*CLAUDE, claude("user", "Look", isSidechain=True, agentId="a")]).encode(),
    **{name: LOGS[name] for name in ("chats in JSON", "Claude Code", "Codex", "SWE-agent", "ATIF", "Gemini")},
}


def steps(messages):
    return [(step.state, step.action, step.context) for step in steps_from_messages(messages, 1)]


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_gives_the_same_chat(name):
    assert steps(read_messages(io.BytesIO(SPELLINGS[name]))) == steps(CHAT)


def test_of_several_chats_none_is_picked():
    with pytest.raises(InvalidInputError, match="2 chats"):
        read_messages(io.BytesIO(json.dumps([{"messages": CHAT}] * 2).encode()))
