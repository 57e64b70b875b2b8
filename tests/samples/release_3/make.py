"""Makes this folder's samples: `python -m tests.samples.release_3.make`, with GRAPHMEM_TEST_ARANGO_URL set.

They stand for what users stored with the third release, 0.2.0: version 2 of SQLite and of exports, version 4
of ArangoDB, and the files of the hooks. They must never be made again. The ArangoDB sample was made on the
stand-in.
"""

import gzip
import json
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

from graphmem import AgentMemory, Step, export_file
from graphmem.hooks import command, settings
from graphmem.hooks.events import Event
from graphmem.hooks.places import Place
from graphmem.hooks.programs import PROGRAMS
from tests.samples.format_1.make import LetterEmbedder
from tests.support import coding
from tests.support.chats import CAREFUL, HASTY, REFUND, call, reply, result, user
from tests.support.stores import driver, dump_of, fresh_config

FOLDER = Path(__file__).parent
ANN = {"user": "ann"}
LONG_RESULT = "The log has many lines. " * 40 + "The last says zanzibar."
LONG = [user("Read the log"), call("read_log"), result(LONG_RESULT), reply()]
PRIVATE = [user("My address is 7 Elm Street"), reply("Noted.")]
LESSON, RULE = "Ask for a photo.", "Never promise a date."
PROJECT = "/srv/shop"


def fill(mem):
    shop = mem.policy("shop")
    shop.configure(success=0.5, lessons="shop lessons")
    for number in range(20):
        shop.record_chat((CAREFUL, HASTY)[number % 2], episode=f"c{number}", reward=1 - number % 2)
    shop.learn()
    shop.record_chat(LONG, episode="reused", reward=1, context=ANN)
    shop.record_chat(HASTY, episode="reused")  # It sets the first one aside.
    shop.record_chat(PRIVATE, episode="private")
    shop.forget(episodes=["private"])
    shop.teach(RULE)
    shop.teach("Ann gets free returns.", when=REFUND["content"], context=ANN)

    tried = mem.policy("tried")
    tried.configure(lessons="experience")
    mem.experience.write(REFUND["content"], LESSON, id="lesson")
    for number in range(16):  # The last four have drawn the lesson, and have no rating yet.
        is_shown = LESSON in tried.advise([REFUND], episode=f"t{number}")
        tried.record_chat(
            [REFUND, reply()], episode=f"t{number}", reward=int(is_shown) if number < 12 else None
        )

    coding.record(coder := mem.policy("coder"), user("Never use pip here."), *coding.MENDED, times=3)
    coder.learn()

    robot = mem.policy("robot")
    robot.record_steps(
        [Step("a shut door", "blast", 5, episode="a"), Step("a shut door", "knock", 1, episode="b")]
    )
    robot.ban("blast")


def files_of_hooks(folder):
    """Both programs' settings, and the files of a session that was cut off, by their relative paths.

    The notes are left out, since they are made again from the store.
    """
    bash = {"tool_name": "Bash", "tool_input": {"command": "make check"}, "tool_response": {"stdout": "ok"}}
    variables = {"GRAPHMEM_HOME": folder, "CLAUDE_CONFIG_DIR": folder, "CODEX_HOME": folder}
    with mock.patch.dict(os.environ, variables), mock.patch.object(sys, "executable", "/srv/bin/python"):
        place = Place(Path(folder, "sessions.db"))
        for name, fields in (("UserPromptSubmit", {"prompt": "Never use pip here."}), ("PostToolUse", bash)):
            command.answer(place, Event(name, "cut off", "", PROJECT, "", fields))
        files = (file for file in place.sessions.rglob("*") if file.is_file())
        elsewhere = Place(Path("/srv/sessions.db"), "work")
        return {
            "session": {file.relative_to(place.sessions).as_posix(): file.read_text() for file in files},
            "settings": {
                name: settings.adding(each, elsewhere).after.decode() for name, each in PROGRAMS.items()
            },
        }


def save(name, data):
    (FOLDER / name).write_bytes(gzip.compress(data, mtime=0))


def main():
    with tempfile.TemporaryDirectory() as scratch, fresh_config("sqlite", Path(scratch)) as config:
        with AgentMemory(config, LetterEmbedder()) as mem:
            fill(mem)
            export_file(mem, FOLDER / "export.jsonl.gz")
        save("store.db.gz", config.path.read_bytes())
        save("hooks.json.gz", json.dumps(files_of_hooks(scratch)).encode())
    with fresh_config("arango", None) as config, AgentMemory(config, LetterEmbedder()) as mem:
        fill(mem)
        with driver(config.arango) as db:
            save("arango.json.gz", json.dumps(dump_of(db)).encode())


if __name__ == "__main__":
    main()
