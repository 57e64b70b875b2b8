"""What an agent really does: it writes and asks in turn, and rates some episodes late."""

import itertools
from collections.abc import Iterator

from benchmarks.speed import chats
from benchmarks.speed.chats import TOOLS, TURNS, Chat
from benchmarks.speed.measure import Timing, at_most, compare, interleaved, seconds, state
from benchmarks.speed.peers import Chroma
from benchmarks.speed.workload import BATCH, Run, episodes
from graphmem import AgentMemory, MemoryConfig, Policy, state_from_messages
from graphmem.embedders.protocol import Vectors

LATE = 10  # One episode in so many is rated long after it ended.


def of_steps(run: Run, policy: Policy, chroma: Chroma | None, wordings: Iterator[str]) -> None:
    steps = episodes(list(itertools.islice(wordings, run.rounds + run.warm + 1)), "live")

    def turn(i: int) -> None:
        policy.record_steps([steps[i]])
        if i % (LATE * TURNS) == TURNS - 1:
            policy.episode(f"episode {i // TURNS}").finish(1)
        policy.explain(steps[i + 1].state)

    calls = {"ours": turn}
    if chroma:
        calls["Chroma"] = lambda i: chroma.turn(steps[i], steps[i + 1].state)
    taken = interleaved(run.rounds, calls, warm=run.warm, burst=TURNS)
    compare("Record a step and `explain`", taken["ours"], "Chroma's add and query", taken.get("Chroma"), 1.2)
    _tail(taken["ours"])


def load_chats(config: MemoryConfig, texts: list[str], vectors: Vectors) -> None:
    stored = chats.chats(texts, "chat")
    steps = [step for i, chat in enumerate(stored) for step in chat.steps(rated=bool(i % LATE))]
    with AgentMemory(config, chats.SummedEmbedder(texts, vectors)) as mem:
        for start in range(0, len(steps), BATCH):
            mem.policy().record_steps(steps[start : start + BATCH])
        state("`analyze()` on chats", Timing([seconds(mem.policy().analyze)]))


def of_chats(run: Run, config: MemoryConfig, chroma: Chroma | None, wordings: Iterator[str]) -> None:
    """Time the live loop of chats. The time of a chat's last turn includes its rating."""
    live = chats.chats(list(itertools.islice(wordings, run.rounds + run.warm + 2 * TURNS)), "live")
    steps = [step for chat in live for step in chat.steps()]
    with AgentMemory(config) as mem:
        policy, said = mem.policy(), []
        first = seconds(lambda: policy.advise(live[-1].messages[:1], episode="first"))
        calls = {"ours": lambda i: said.append(chat_turn(policy, live, i))}
        if chroma:
            calls["Chroma"] = lambda i: chroma.turn(steps[i], _asked(live, i + 1))
        taken = interleaved(run.rounds, calls, warm=run.warm, burst=TURNS)
    work = f"The live loop for chats, with advice on {sum(map(bool, said)) / len(said):.0%} of turns"
    compare(work, taken["ours"], "Chroma's add and query", taken.get("Chroma"), 2)
    _tail(taken["ours"])
    state("The first `advise` after opening", Timing([first]))


def chat_turn(policy: Policy, live: list[Chat], i: int) -> str:
    number, turn = divmod(i, TURNS)
    chat = live[number]
    advice = policy.advise(chat.messages[: 2 * turn + 1], episode=chat.id, valid_actions=TOOLS)
    if turn == TURNS - 1:
        policy.record_chat(chat.messages, episode=chat.id, reward=chat.rating if number % LATE else None)
        if not number % LATE:
            policy.episode(f"chat {number}").finish(chat.rating)  # One that the analysis saw unrated.
    return advice


def _asked(live: list[Chat], i: int) -> str:
    return state_from_messages(live[i // TURNS].messages[: 2 * (i % TURNS) + 1])


def _tail(timing: Timing) -> None:
    tail, median = Timing([timing.tail]), Timing([timing.median])
    at_most("Its 99th percentile", tail, "its median", median, timing.tail / timing.median, 5)
