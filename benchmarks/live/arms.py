"""The memories that are compared. Each starts empty, and learns from every task that its agent plays."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from benchmarks.live.texts import Messages, Run, replayed, summary
from benchmarks.live.world import World
from graphmem import AgentMemory, Embedder, MemoryConfig

# A model copies an unlike run too. Of the cosines from 0.3 to 0.7, this floor did best with the script.
_CLOSE = 0.5


class Memory(Protocol):
    def examples(self, request: str) -> tuple[Messages, str]:
        """The turns and the text that are put before the request, and stay there for the whole task."""
        return [], ""

    def advice(self, messages: Messages, episode: str, tools: list[str]) -> str:
        """What is put after the last message, for this turn alone."""
        return ""

    def learn(self, run: Run, messages: Messages, episode: str) -> None:
        return None

    def close(self) -> None:
        return None


class NoMemory(Memory):
    def __init__(self, world: World, embedder: Embedder) -> None:
        pass


class PastedRuns(Memory):
    """A vector store's recipe: the runs with the nearest requests, with their outcomes.

    Each gets a line that lists its calls, and a solved one is also pasted whole, as earlier turns. Of six
    ways to paste a run, SmolLM2 followed this one to the end most often: in 65% of tasks, against 24%.
    """

    def __init__(
        self, world: World, embedder: Embedder, *, count: int, solved_only: bool, least_cosine: float = -1
    ) -> None:
        self._world, self._embedder, self._count, self._solved_only = world, embedder, count, solved_only
        self._least_cosine = least_cosine
        self._runs: list[Run] = []
        self._vectors: list[np.ndarray] = []

    def examples(self, request: str) -> tuple[Messages, str]:
        if not self._runs:
            return [], ""
        cosines = (np.array(self._vectors) @ self._vector(request)).round(4)
        nearest = np.argsort(cosines, kind="stable")[-self._count :].tolist()  # The newest wins a tie.
        nearest = [at for at in nearest if cosines[at] >= self._least_cosine]
        solved = (
            replayed(self._world, self._runs[at], f"past_{at}") for at in nearest if self._runs[at].is_solved
        )
        return [turn for run in solved for turn in run], "\n".join(summary(self._runs[at]) for at in nearest)

    def learn(self, run: Run, messages: Messages, episode: str) -> None:
        if run.is_solved or not self._solved_only:
            self._runs.append(run)
            self._vectors.append(self._vector(run.request))

    def _vector(self, text: str) -> np.ndarray:
        vector = np.asarray(self._embedder.embed_batch([text])[0])
        return vector / np.linalg.norm(vector)


class Graphmem(Memory):
    """`advise` before each turn, and `record_chat` with the rating, under the default settings."""

    def __init__(self, world: World, embedder: Embedder) -> None:
        self._memory = AgentMemory(MemoryConfig(path=":memory:"), embedder)
        self._policy = self._memory.policy()

    def advice(self, messages: Messages, episode: str, tools: list[str]) -> str:
        return self._policy.advise(messages, episode=episode, valid_actions=tools)

    def learn(self, run: Run, messages: Messages, episode: str) -> None:
        self._policy.record_chat(messages, episode=episode, reward=int(run.is_solved))

    def close(self) -> None:
        self._memory.close()


class WithLessons(Graphmem):
    """The same, with `learn` after each task, and the lessons that it writes in the text of `advise`."""

    def __init__(self, world: World, embedder: Embedder) -> None:
        super().__init__(world, embedder)
        self._policy.configure(lessons="lessons")

    def learn(self, run: Run, messages: Messages, episode: str) -> None:
        super().learn(run, messages, episode)
        self._policy.learn()


class LessonsAlone(WithLessons):
    """Only the lessons of that text."""

    def advice(self, messages: Messages, episode: str, tools: list[str]) -> str:
        lines = super().advice(messages, episode, tools).split("\n")
        lessons = [line for line in lines if line.startswith("- Lesson: ")]
        return "\n".join([*lines[:2], *lessons, lines[-1]]) if lessons else ""


ARMS: dict[str, Callable[[World, Embedder], Memory]] = {
    "none": NoMemory,
    "nearest": lambda world, embedder: PastedRuns(world, embedder, count=1, solved_only=True),
    "close": lambda world, embedder: PastedRuns(
        world, embedder, count=1, solved_only=True, least_cosine=_CLOSE
    ),
    "three": lambda world, embedder: PastedRuns(world, embedder, count=3, solved_only=False),
    "graphmem": Graphmem,
    "lessons": LessonsAlone,
    "both": WithLessons,
}
TITLES = {
    "none": "No memory",
    "nearest": "The nearest successful run",
    "close": "The nearest successful run, if close",
    "three": "The three nearest runs, with outcomes",
    "graphmem": "graphmem's advice",
    "lessons": "graphmem's lessons alone",
    "both": "graphmem's advice and lessons",
}
