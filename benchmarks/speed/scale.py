"""Ten times the memories: loading, opening, backing up, searching and memory."""

from benchmarks.speed import corpus
from benchmarks.speed.measure import Timing, bound, compare, interleaved, seconds, state
from benchmarks.speed.workload import BATCH, CachedEmbedder, Run, environment, episodes, recall, run_child
from graphmem import AgentMemory, MemoryConfig, Step
from graphmem.identity import state_id

SERVE = """
import sys, time, graphmem
started = time.perf_counter()
policy = graphmem.AgentMemory().policy()
assert policy.best_action(sys.argv[1])
result["open"] = time.perf_counter() - started
for round in range(5):
    started = time.perf_counter()
    policy.value_backup(discount=0.99 - round * 1e-13).value(sys.argv[1])
    result[f"backup {round}"] = time.perf_counter() - started
for wording in sys.argv[2:]:
    policy.best_action(wording)
"""
FIGURES = {"Opening, to the first answer": ["open"], "Backing up": [f"backup {round}" for round in range(5)]}


def measure(run: Run) -> None:
    texts = corpus.sentences(10 * run.size, 0)
    steps, cached = episodes(texts), CachedEmbedder(texts, run.size)
    wordings = corpus.sentences(105, 2, avoid=frozenset(texts))
    with run.store() as large, run.store() as small:
        configs = {"large": large, "small": small}
        taken = {"Loading": _load(configs, steps, cached)}
        served = {name: [] for name in configs}
        for _ in range(3):
            for name, config in configs.items():
                served[name].append(run_child(SERVE, environment(config), *wordings))
        for work, figures in FIGURES.items():
            taken[work] = {
                n: Timing([c[f] for c in children for f in figures]) for n, children in served.items()
            }
        _search(large, cached, texts, wordings)
    for work, timings in taken.items():
        bound(f"{work}: {len(steps):,} steps", timings["large"], f"{run.size:,}", timings["small"], 12)
    peak = max(child["peak_mb"] for child in served["large"])
    state(f"Peak memory, serving {len(steps):,} states", f"{peak:.0f} MB")


def _load(configs: dict[str, MemoryConfig], steps: list[Step], cached: CachedEmbedder) -> dict[str, Timing]:
    """The small store gets a batch for each ten of the large one's, so that both meet the same machine."""
    size, totals = min(BATCH, len(steps) // 10), dict.fromkeys(configs, 0.0)
    batches = [steps[start : start + size] for start in range(0, len(steps), size)]
    with AgentMemory(configs["large"], cached) as large, AgentMemory(configs["small"], cached) as small:
        large.check_ready()  # Loads the model before the clock starts.
        for number, batch in enumerate(batches):
            totals["large"] += seconds(large.policy().record_steps, batch)
            if number % 10 == 0:
                totals["small"] += seconds(small.policy().record_steps, batches[number // 10])
    return {name: Timing([total]) for name, total in totals.items()}


def _search(config: MemoryConfig, cached: CachedEmbedder, texts: list[str], wordings: list[str]) -> None:
    queries, rows = cached.add(wordings), {text: row for row, text in enumerate(texts)}
    state_rows = {state_id("default", text, None): row for text, row in rows.items()}
    with AgentMemory(config, cached) as mem:

        def search(i: int) -> list[int]:
            return [rows[node.state] for node in mem.reward.search(wordings[i], top_k=20, policy="default")]

        def nearest(i: int) -> list[int]:
            return [state_rows[hit.state_id] for hit in mem._core.nearest_states("default", wordings[i], 200)]

        for name, ours, vectors, k in (
            ("`search`, 20 nearest", search, cached.observations, 20),
            ("Advice's search, 200 nearest", nearest, cached.states, 200),
        ):
            calls = {"ours": ours, "exact": lambda i, vectors=vectors: vectors @ queries[i]}
            timings = interleaved(100, calls, warm=5, burst=35)
            work = (
                f"{name} of {len(texts):,}, recall {recall(list(map(ours, range(105))), vectors, queries, k)}"
            )
            compare(work, timings["ours"], "an exact numpy product", timings["exact"], 10)
