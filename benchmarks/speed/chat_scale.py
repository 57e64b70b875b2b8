"""Ten times the turns: what `advise` then takes in time and memory, and how its answers differ."""

from benchmarks.speed import chat_loop, chats, corpus
from benchmarks.speed.chats import TOOLS, TURNS
from benchmarks.speed.measure import Timing, bound, interleaved, state
from benchmarks.speed.workload import CachedEmbedder, Run, environment, remove_snapshot_files, run_child
from graphmem import AgentMemory, Policy
from graphmem.models.chats import turns

MOST_MB = 1500

_LIVE_LOOP = """
import sys, time
from benchmarks.speed import chat_loop, chats
from graphmem import AgentMemory
result["opened"] = time.time()
policy, live = AgentMemory().policy(), chats.chats(sys.argv[2:], sys.argv[1])
for i in range(len(live) * chats.TURNS):
    chat_loop.turn(policy, live, i)
    result.setdefault("answered", time.time())
"""


def measure(run: Run, make: corpus.Corpus) -> None:
    texts = make(10 * run.size, 0)
    vectors, count = CachedEmbedder(texts, run.size).states, run.rounds + run.warm
    wordings = make(3 * count, 2, avoid=frozenset(texts))
    base, others = f"{run.size:,}", [wordings[-(n + 1) * run.warm :][: run.warm] for n in range(2)]
    with run.store() as large, run.store() as small:
        writing, closing = chat_loop.load(large, texts, vectors)
        state(f"Loading {len(texts):,} turns, and then `close()`", f"{writing}, {closing}")
        chat_loop.load(small, texts[: run.size], vectors[: run.size])
        remove_snapshot_files(large)
        for case, heard in zip(("no snapshot files", "the files that it saved"), others, strict=True):
            child = run_child(_LIVE_LOOP, environment(large), case, *heard)
            first, peak = Timing([child["answered"] - child["opened"]]), child["peak_mb"]
            verdict = f"≤ {MOST_MB:,} MB" + ", **missed**" * (peak > MOST_MB)
            work = f"A process with {case}: its first `advise`, and its peak after {len(heard)} turns"
            state(work, f"{first}, {peak:,.0f} MB", verdict=verdict)
        live = chats.chats(wordings[: count + TURNS - 1], "live")
        with AgentMemory(large) as many, AgentMemory(small) as few:
            policies = {"large": many.policy(), "small": few.policy()}
            calls = {name: lambda i, p=p: chat_loop.turn(p, live, i) for name, p in policies.items()}
            taken = interleaved(run.rounds, calls, warm=run.warm, burst=TURNS)
            bound("The live loop for chats", taken["large"], base, taken["small"], 2)
            _beside_a_full_search(
                many.policy(), chats.chats(wordings[count : 2 * count], "asked"), len(texts)
            )


def _beside_a_full_search(policy: Policy, asked: list[chats.Chat], size: int) -> None:
    """Old turns are found only by their rarest words. This counts what that changes."""
    taken = [
        (chat.messages[: 2 * at + 1], step.action) for chat in asked for at, step in enumerate(chat.steps())
    ]
    calls = [(messages, action) for messages, action in taken if action in TOOLS]

    def agreeing() -> str:
        found = ((policy.best_action(messages=each, valid_actions=TOOLS), tool) for each, tool in calls)
        return f"{sum(bool(advice) and advice.action == tool for advice, tool in found)} of {len(calls)}"

    ours, usual = agreeing(), turns.LATEST_ROWS
    turns.LATEST_ROWS = 2 * size
    try:
        state(
            "Best actions that are the tool which was called", ours, "comparing with every turn", agreeing()
        )
    finally:
        turns.LATEST_ROWS = usual
