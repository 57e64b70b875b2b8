"""A policy of chats: its live loop and its first answers beside Chroma's, and what an analysis costs it."""

import itertools
import json
import threading
import time
from collections.abc import Iterator

from benchmarks.speed import chats, peers
from benchmarks.speed.chats import TOOLS, TURNS, Chat
from benchmarks.speed.loops import LATE, print_tail
from benchmarks.speed.measure import Timing, bound, compare, interleaved, seconds, state
from benchmarks.speed.workload import BATCH, Run, environment, remove_snapshot_files, run_child
from graphmem import AgentMemory, MemoryConfig, Policy, state_from_messages
from graphmem.embedders.protocol import Vectors

_FIRST_ANSWER = """
import json, sys, time
from graphmem import AgentMemory
policy, messages = AgentMemory().policy(), json.loads(sys.argv[2])
policy.advise(messages[:1], episode=str(time.time())) if sys.argv[1] == "advise" else policy.judge(messages)
result["answered"] = time.time()
"""
# It ends without closing the store, so it saves no snapshot files in place of those that it removes.
_ERASURE = """
import sys
from graphmem import AgentMemory
AgentMemory().policy().episode(sys.argv[1]).delete()
"""


def measure(
    run: Run, texts: list[str], vectors: Vectors, chroma: peers.Chroma | None, wordings: Iterator[str]
) -> None:
    count = run.rounds + run.warm
    live = chats.chats(list(itertools.islice(wordings, 2 * count + 2 * TURNS)), "live")
    with run.store() as config:
        writing, closing = load(config, texts, vectors)
        state("Loading the chats, and then `close()`", f"{writing}, {closing}")
        with AgentMemory(config) as mem:
            state("`analyze()` on chats", Timing([seconds(mem.policy().analyze)]))
        _first_answers(config, chroma, live[-1])
        with AgentMemory(config) as mem:
            alone = _live_loop(run, mem.policy(), chroma, live)
            _beside_an_analysis(mem.policy(), live, range(count, 2 * count), alone)


def load(config: MemoryConfig, texts: list[str], vectors: Vectors) -> tuple[Timing, Timing]:
    """Store chats that hear those texts. Gives the time of the writes, and that of `close()`."""
    stored, writing = chats.chats(texts, "chat"), 0.0
    steps = (step for i, chat in enumerate(stored) for step in chat.steps(rated=bool(i % LATE)))
    with AgentMemory(config, chats.SummedEmbedder(texts, vectors)) as mem:
        while batch := list(itertools.islice(steps, BATCH)):
            writing += seconds(mem.policy().record_steps, batch)
        return Timing([writing]), Timing([seconds(mem.close)])


def turn(policy: Policy, live: list[Chat], i: int) -> str:
    """Record and advise one turn. A chat's last turn also rates it."""
    number, place = divmod(i, TURNS)
    chat = live[number]
    advice = policy.advise(chat.messages[: 2 * place + 1], episode=chat.id, valid_actions=TOOLS)
    if place == TURNS - 1:
        policy.record_chat(chat.messages, episode=chat.id, reward=chat.rating if number % LATE else None)
        if not number % LATE:
            policy.episode(f"chat {number}").finish(chat.rating)  # One that the analysis saw unrated.
    return advice


def _live_loop(run: Run, policy: Policy, chroma: peers.Chroma | None, live: list[Chat]) -> Timing:
    steps, said = [step for chat in live for step in chat.steps()], []
    calls = {"ours": lambda i: said.append(turn(policy, live, i))}
    if chroma:
        calls["Chroma"] = lambda i: chroma.turn(steps[i], _asked(live, i + 1))
    taken = interleaved(run.rounds, calls, warm=run.warm, burst=TURNS)
    work = f"The live loop for chats, with advice on {sum(map(bool, said)) / len(said):.0%} of turns"
    compare(work, taken["ours"], "Chroma's add and query", taken.get("Chroma"), 3)
    print_tail(taken["ours"])
    return taken["ours"]


def _asked(live: list[Chat], i: int) -> str:
    return state_from_messages(live[i // TURNS].messages[: 2 * (i % TURNS) + 1])


def _beside_an_analysis(policy: Policy, live: list[Chat], turns: range, alone: Timing) -> None:
    analysis, taken = threading.Thread(target=policy.analyze), []
    analysis.start()
    for i in turns:
        taken.append(seconds(turn, policy, live, i))
        if not analysis.is_alive():
            break
    analysis.join()
    bound("That loop while a thread runs `analyze()`", Timing(taken), "the loop alone", alone, 1.5)


def _first_answers(config: MemoryConfig, chroma: peers.Chroma | None, chat: Chat) -> None:
    """Time new processes, from their start to a first answer. Each pair is followed by Chroma's."""
    env, erased = environment(config), (f"chat {number}" for number in itertools.count(1, LATE))
    before = {
        "with snapshot files": lambda: None,
        "with none": lambda: remove_snapshot_files(config),
        "after an erasure": lambda: run_child(_ERASURE, env, next(erased)),
    }
    for case, prepare in before.items():
        ours, theirs = {"advise": Timing([]), "judge": Timing([])}, Timing([])
        for _ in range(3 if chroma else 1):
            for call, timing in ours.items():
                prepare()
                timing.seconds.append(_start(_FIRST_ANSWER, env, call, json.dumps(chat.messages)))
            if chroma:
                asked = str(chroma.folder), _asked([chat], 0)
                theirs.seconds.append(_start(peers.CHROMA_ANSWERS, env, *asked))
        for call, timing in ours.items():
            work = f"From process start to the first `{call}`, {case}"
            bound(work, timing, "Chroma's start", theirs, 2) if chroma else state(work, timing)


def _start(program: str, env: dict[str, str], *arguments: str) -> float:
    started = time.time()
    return run_child(program, env, *arguments)["answered"] - started
