"""A simulated agent whose chance of success is a base rate, plus the worth of each lesson shown to it."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import fmean

from benchmarks.chats.logs import HashedWords
from graphmem import AgentMemory, MemoryConfig

_BASE = 0.5
_REQUEST = "Please refund the order that came broken"
_KINDS = [
    "refund broken lamp",
    "renew expired licence",
    "move delivery date",
    "reset lost password",
    "merge two accounts",
]
# What the lessons of each kind of task are worth. In each mix, a fifth of them harm.
MIXES = {
    "Two to a kind": [(0.15, 0.15)] * 3 + [(0.15, -0.3)] * 2,
    "Five to a kind, of which two help": [(0.2, 0.1, 0.0, 0.0, -0.3)] * 4,
    "Five to a kind, of which four help": [(0.1, 0.1, 0.1, 0.1, -0.3)] * 4,
    "Five to a kind, of which one helps": [(0.3, 0.0, 0.0, 0.0, -0.3)] * 4,
}


class Desk:
    """An empty memory, and an agent that asks it through the public API."""

    def __init__(self, memory: AgentMemory, seed: int) -> None:
        self.memory, self.policy, self.worths = memory, memory.policy(), dict[str, float]()
        self._seed, self._draw, self._played = seed, random.Random(seed), 0
        self.policy.configure(lessons="experience")

    def write(self, intent: str, worth: float) -> str:
        text = f"Follow guideline {len(self.worths)} of desk {self._seed}."
        self.worths[text] = worth
        return self.memory.experience.write(intent, text).id

    def play(self, request: str = _REQUEST, base: float = _BASE) -> float:
        """One chat with `advise`, which gives its chance of success."""
        self._played += 1
        chat, episode = [{"role": "user", "content": request}], f"chat-{self._played}"
        advice = self.policy.advise(chat, episode=episode)
        chance = self._chance([text for text in self.worths if text in advice], base)
        chat.append({"role": "assistant", "content": "Done."})
        self.policy.record_chat(chat, episode=episode, reward=int(self._draw.random() < chance))
        return chance

    def play_memrl(self, request: str, shown: int, base: float) -> float:
        """The same with MemRL's own calls, in which nothing is withheld or retired."""
        lessons = self.memory.experience.retrieve(request, top_k_q=shown)
        chance = self._chance([each.experience for each in lessons], base)
        self.memory.experience.feedback([each.id for each in lessons], float(self._draw.random() < chance))
        return chance

    def statuses(self) -> list[str]:
        return [lesson.status for lesson in self.policy.lessons()]

    def _chance(self, shown: list[str], base: float) -> float:
        return min(max(base + sum(map(self.worths.__getitem__, shown)), 0), 1)


@contextmanager
def desk(seed: int) -> Iterator[Desk]:
    with AgentMemory(MemoryConfig(path=":memory:"), HashedWords()) as memory:
        yield Desk(memory, seed)


def settled_pair(seed: int, episodes: int = 400) -> int | None:
    """From which episode on a lesson worth +30 points stayed proven, and one worth -30 retired."""
    with desk(seed) as at:
        at.write(_REQUEST, 0.3)
        at.write(_REQUEST, -0.3)
        unsettled = [
            n for n in range(1, episodes + 1) if (at.play(), at.statuses())[1] != ["proven", "retired"]
        ]
    return None if unsettled[-1] == episodes else unsettled[-1] + 1


def is_ever_proven(seed: int, episodes: int = 2000) -> bool:
    """Whether a lesson that is worth nothing is proven at any time."""
    with desk(seed) as at:
        at.write(_REQUEST, 0)
        return any((at.play(), at.statuses())[1] == ["proven"] for _ in range(episodes))


def episodes_to_fade(seed: int, before: int = 400, after: int = 600) -> int | None:
    """How long a proven lesson stays so once it has stopped helping, or `None` if it does to the end."""
    with desk(seed) as at:
        at.write(_REQUEST, 0.3)
        for _ in range(before):
            at.play()
        at.worths = dict.fromkeys(at.worths, 0)
        return next((n for n in range(1, after + 1) if (at.play(), at.statuses())[1] != ["proven"]), None)


def success(seed: int, mix: str, episodes: int, memrl_shows: int | None) -> tuple[float, float]:
    """The mean chance of success over all episodes, and over the second half. `None` plays with `advise`."""
    draw, base = random.Random(f"{seed} {mix}"), 0.4
    with desk(seed) as at:
        kinds = dict(zip(_KINDS, MIXES[mix], strict=False))
        for kind, worths in kinds.items():
            for worth in draw.sample(worths, len(worths)):
                at.write(kind, worth)
        play: Callable[[str], float] = (
            (lambda request: at.play(request, base))
            if memrl_shows is None
            else (lambda request: at.play_memrl(request, memrl_shows, base))
        )
        chances = [play(draw.choice(list(kinds))) for _ in range(episodes)]
    return fmean(chances), fmean(chances[episodes // 2 :])
