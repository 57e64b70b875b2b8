"""Makes this folder's export and SQLite file: `python -m tests.samples.format_1.make`.

They stand for what users have stored. Once format 1 is released, they must never be made again.
"""

import gzip
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from graphmem import AgentMemory, MemoryConfig, Step, export_file

FOLDER = Path(__file__).parent
START = datetime(2025, 1, 1, 12, 0, 0, 123456, tzinfo=UTC)
QUESTIONS = {
    "shop": ["door is locked", "the door is stuck", "hall, 09:00"],
    "tickets": ["ticket 3: disk is full", "ticket 999: printer is jammed"],
}


class LetterEmbedder:
    """Needs no random numbers, so that no library's release can change it."""

    def embed_batch(self, texts):
        return [
            [text.lower().count(letter) for letter in "abcdefghijklmnopqrstuvwxyz"] + [0.5] for text in texts
        ]


def fill(mem):
    """Every stored field, every kind of policy, and both an analysed policy and others."""
    shop = mem.policy("shop")
    shop.configure(
        discount=0.9, min_similarity=0.5, half_life=timedelta(days=30), generalize=False, finished_only=True
    )
    context = {"customer": "Zoë", "order": {"lines": [1, 2.5, None, True]}}
    steps = [
        Step(
            "door is locked",
            "find key",
            -1,
            episode="won",
            valid_actions=["kick", "find key"],
            context=context,
        ),
        Step("door is locked", "kick", -0.25, episode="cut", next_state="door is dented", truncated=True),
        Step(
            "hall, 09:00",
            "enter",
            0.1,
            episode="won",
            state_key="hall",
            next_state_key="vault",
            outcome="=1\n門",
        ),
        Step(None, "take", 1, episode="won", state_key="vault"),
        Step("door is locked", "wait", 0, episode="open"),
        Step("window is open", "climb", 3, terminated=True),
        Step("garden", "look", 0),
        Step("erased", "erased", 0),
    ]
    for number, step in enumerate(steps):
        step.id, step.created_at = f"shop-{number}", START + timedelta(days=number)
    shop.record_steps(steps)
    shop.episode("won").finish(10)
    mem.reward.record_transition("shop-6", "shop-5", "walk over")
    mem.reward.delete("shop-7")

    mem.experience.write("free disk space", "delete old logs", 0.25, id="rated")
    mem.experience.write("rotate the keys", "use the vault", id="unrated")
    mem.experience.feedback(["rated"], 1, request_id="once")
    mem.policy("only settings").configure(discount=0.5)

    cures = {"disk is full": "clean up", "printer is jammed": "open tray", "login fails": "reset"}
    for number in range(54):
        fault, action = list(cures)[number % 3], list(cures.values())[number // 3 % 3]
        shared = {"episode": f"t{number}", "context": {"desk": number % 7}, "created_at": START}
        is_cured = cures[fault] == action
        after = f"ticket {number}: {'all works now' if is_cured else 'still broken'}"
        mem.policy("tickets").record_steps(
            [
                Step(f"ticket {number}: {fault}", action, 0, id=f"t{number}a", **shared),
                Step(after, "close", float(is_cured), id=f"t{number}b", terminated=True, **shared),
            ]
        )
    mem.policy("tickets").analyze(group_by="desk")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "store.db")
        with AgentMemory(MemoryConfig(path=path), LetterEmbedder()) as mem:
            fill(mem)
            export_file(mem, FOLDER / "export.jsonl")
        (FOLDER / "store.db.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))


if __name__ == "__main__":
    main()
