"""Makes `chats.db.gz`: `python -m tests.samples.format_1.make_chats`, with the package at commit 0a16398."""

import gzip
import io
import json
import tempfile
from pathlib import Path

from graphmem import AgentMemory, MemoryConfig, import_file, steps_from_messages
from tests.samples.format_1.make import FOLDER, LetterEmbedder
from tests.support.chats import CAREFUL, HASTY, call, reply, result, user

LOGIN = [user("Log in, my password is hunter2"), call("login", password="hunter2"), result(), reply()]
RATED = [(CAREFUL, 1), (HASTY, 0)] * 4 + [(LOGIN, 1)]
LOG = json.dumps([{"messages": chat, "reward": rating} for chat, rating in RATED]).encode()


def main():
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "store.db")
        with AgentMemory(MemoryConfig(path=path), LetterEmbedder()) as mem:
            import_file(mem, io.BytesIO(LOG), policy="imported")
            for number, (chat, rating) in enumerate(RATED):
                episode = mem.policy("live").episode(f"chat-{number}")
                for step in steps_from_messages(chat, 0):
                    episode.record(step.state, step.action, context=step.context)
                episode.finish(rating)
        (FOLDER / "chats.db.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))


if __name__ == "__main__":
    main()
