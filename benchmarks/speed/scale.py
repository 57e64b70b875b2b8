"""Ten times the memories: loading, opening, memory, and asking."""

from benchmarks.speed import corpus
from benchmarks.speed.measure import Timing, bound, interleaved, seconds, state
from benchmarks.speed.workload import (
    ANSWERS,
    BATCH,
    CachedEmbedder,
    Run,
    advice_recall,
    environment,
    episodes,
    remove_snapshot_files,
    run_child,
)
from graphmem import AgentMemory, MemoryConfig, Policy, Step

MOST_MB = 1200


def measure(run: Run, make: corpus.Corpus) -> None:
    texts = make(10 * run.size, 0)
    steps, cached = episodes(texts), CachedEmbedder(texts, run.size)
    wordings = make(2 * run.warm + 1, 2, avoid=frozenset(texts))
    asked, live = wordings[: run.warm], episodes(wordings[run.warm :], "live")
    with run.store() as large, run.store() as small:
        configs = {"large": large, "small": small}
        base, loading = f"{run.size:,}", _load(configs, steps, cached)
        bound(f"Loading {len(steps):,} steps", loading["large"], base, loading["small"])
        served = {name: [] for name in configs}
        for _ in range(3 if run.peers else 1):
            for name, config in configs.items():
                served[name].append(run_child(ANSWERS, environment(config), *asked))
        opening = {name: Timing([c["answered"] - c["opened"] for c in each]) for name, each in served.items()}
        bound("Opening, to the first answer", opening["large"], base, opening["small"], 2)
        peak = max(child["peak_mb"] for child in served["large"])
        verdict = f"≤ {MOST_MB:,} MB" + ", **missed**" * (peak > MOST_MB)
        state(f"Peak memory, after {len(asked)} answers", f"{peak:.0f} MB", verdict=verdict)
        if large.path:
            remove_snapshot_files(large)
            cold = run_child(ANSWERS, environment(large), asked[0])
            figures = f"{cold['answered'] - cold['opened']:.3g} s, {cold['peak_mb']:,.0f} MB"
            state("Opening with no snapshot files, which it saves", figures)
        with AgentMemory(large) as many, AgentMemory(small) as few:
            for limit in (20, 200):
                advice_recall(many, texts, cached.states, asked, corpus.embeddings(asked), limit)
            policies = {"large": many.policy(), "small": few.policy()}
            for work, call in (
                ("`best_action`, a new wording", _ask),
                ("Record a step and `explain`", _turn),
            ):
                calls = {name: lambda i, p=p, call=call: call(p, live, i) for name, p in policies.items()}
                taken = interleaved(run.warm - 1, calls, burst=10)
                bound(work, taken["large"], base, taken["small"])


def _ask(policy: Policy, live: list[Step], i: int) -> None:
    policy.best_action(f"{live[i].state} now")


def _turn(policy: Policy, live: list[Step], i: int) -> None:
    policy.record_steps([live[i]])
    policy.explain(live[i + 1].state)


def _load(configs: dict[str, MemoryConfig], steps: list[Step], cached: CachedEmbedder) -> dict[str, Timing]:
    """Time loading both stores. They take turns, ten batches to one, so that both meet the same machine."""
    size, totals = min(BATCH, len(steps) // 10), dict.fromkeys(configs, 0.0)
    batches = [steps[start : start + size] for start in range(0, len(steps), size)]
    with AgentMemory(configs["large"], cached) as large, AgentMemory(configs["small"], cached) as small:
        large.check_ready()  # Loads the model before the clock starts.
        for number, batch in enumerate(batches):
            totals["large"] += seconds(large.policy().record_steps, batch)
            if number % 10 == 0:
                totals["small"] += seconds(small.policy().record_steps, batches[number // 10])
        return {
            name: Timing([totals[name] + seconds(m.close)])
            for name, m in (("large", large), ("small", small))
        }
