"""Makes this folder's samples: `python -m tests.samples.release_2.make`, with GRAPHMEM_TEST_ARANGO_URL set.

They stand for what users stored with the second release: version 1 of SQLite and of exports, with all that
this release keeps in them, and version 3 of ArangoDB. They must never be made again.
"""

import gzip
import json
import tempfile
from pathlib import Path

from graphmem import AgentMemory, Step, export_file
from tests.samples.format_1.make import LetterEmbedder
from tests.support import spans
from tests.support.chats import call, reply, result, user
from tests.support.stores import driver, dump_of, fresh_config

FOLDER = Path(__file__).parent
REQUEST = [user("My lamp came broken")]


def chat(tool):
    return [
        *REQUEST,
        call("find_order", id="A1"),
        result("Error: no such order"),
        call(tool),
        result(),
        reply(),
    ]


def fill(mem):
    shop = mem.policy("shop")
    shop.configure(examples="full", holdout=0.5)
    mem.experience.write("My lamp came broken", "Ask for a photo.", id="lesson")
    for number in range(12):
        shop.advise(REQUEST, episode=f"c{number}")
        shop.record_chat(chat(["refund", "voucher"][number % 2]), episode=f"c{number}", reward=1 - number % 2)
    shop.configure(holdout=0)
    shop.advise(chat("refund")[:3], episode="unrated", lessons="experience")
    shop.analyze()
    mem.record_traces(spans.request(spans.traced(chat("refund"), session="traced")[::3]), policy="traces")

    mem.policy("tickets").record_steps(
        Step(
            f"{word * 9} {'u' * (n % 3)} {n}", action, float(word == action), episode=str(n), terminated=True
        )
        for n in range(200)
        for word, action in [("ao"[n % 2], "ao"[n // 2 % 2])]
    )
    assert mem.policy("tickets").analyze().verdicts == ["situations"]


def main():
    with tempfile.TemporaryDirectory() as scratch, fresh_config("sqlite", Path(scratch)) as config:
        with AgentMemory(config, LetterEmbedder()) as mem:
            fill(mem)
            export_file(mem, FOLDER / "export.jsonl.gz")
        (FOLDER / "store.db.gz").write_bytes(gzip.compress(config.path.read_bytes(), mtime=0))
    with fresh_config("arango", None) as config, AgentMemory(config, LetterEmbedder()) as mem:
        fill(mem)
        for policy in ("shop", "tickets"):
            mem.policy(policy).publish()
        with driver(config.arango) as db:
            (FOLDER / "arango.json.gz").write_bytes(gzip.compress(json.dumps(dump_of(db)).encode(), mtime=0))


if __name__ == "__main__":
    main()
