"""Loading, starting, asking and writing, beside the vector stores."""

import itertools

from benchmarks.speed import corpus, peers, serving
from benchmarks.speed.measure import Timing, bound, compare, interleaved, seconds, state
from benchmarks.speed.workload import (
    BATCH,
    CachedEmbedder,
    Run,
    environment,
    episodes,
    recall,
    run_child,
)
from graphmem import AgentMemory, MemoryConfig, Step
from graphmem.embedders.protocol import Vectors
from graphmem.identity import state_id

FIRST_ANSWER = """
import sys, graphmem
assert graphmem.AgentMemory().policy().best_action(sys.argv[1])
"""


def measure(run: Run) -> None:
    texts = corpus.sentences(run.size, 0)
    steps, cached = episodes(texts), CachedEmbedder(texts, run.size)
    # Never the same wording twice, since graphmem remembers recent vectors.
    wordings = iter(corpus.sentences(20_000, 1, avoid=frozenset(texts)))
    chroma = peers.Chroma(run.folder / "chroma") if run.peers else None
    with run.store() as config:
        _load(run, config, chroma, steps, cached)
        _start(config, chroma, next(wordings), rounds=5 if run.peers else 1)
        mem0 = peers.Mem0(steps, cached.states) if run.peers else None
        with AgentMemory(config) as mem:
            _recall(mem, chroma, mem0, texts, cached.states, list(itertools.islice(wordings, 50)))
            _ask(mem, chroma, mem0, steps, wordings, analyzed=False)
            del mem0
            serving.measure(mem, config, wordings, seconds=8 if run.peers else 1)
            _write(mem, chroma, steps, wordings)
            state("`analyze()`", str(interleaved(1, {"": lambda _: mem.policy().analyze()}, warm=0)[""]))
            _ask(mem, chroma, None, steps, wordings, analyzed=True)
    _many_policies(run, texts, cached)


def _load(
    run: Run, config: MemoryConfig, chroma: peers.Chroma | None, steps: list[Step], cached: CachedEmbedder
) -> None:
    parts = [slice(start, start + BATCH) for start in range(0, len(steps), BATCH)]
    with AgentMemory(config, cached) as mem:
        mem.check_ready()  # Loads the model before the clock starts.
        calls = {"ours": lambda i: mem.policy().record_steps(steps[parts[i]])}
        if chroma:
            calls["Chroma"] = lambda i: chroma.add(steps[parts[i]], cached.states[parts[i]])
        totals = {
            name: Timing([sum(t.seconds)]) for name, t in interleaved(len(parts), calls, warm=0).items()
        }
    compare(
        "Bulk load, vectors from a cache", totals["ours"], "Chroma's batched add", totals.get("Chroma"), 8
    )
    with run.store() as other, AgentMemory(other, cached) as mem:
        at_once = Timing([seconds(mem.policy().record_steps, steps)])
    compare("The same, in one call", at_once, "Chroma's batched add", totals.get("Chroma"))


def _start(config: MemoryConfig, chroma: peers.Chroma | None, wording: str, rounds: int) -> None:
    peaks = {}

    def start(name: str, program: str, *arguments: str) -> None:
        peaks[name] = f"{run_child(program, environment(config), wording, *arguments)['peak_mb']:.0f} MB"

    calls = {"ours": lambda _: start("ours", FIRST_ANSWER)}
    if chroma:
        calls["Chroma"] = lambda _: start("Chroma", peers.CHROMA_FIRST_ANSWER, str(chroma.folder))
    taken = interleaved(rounds, calls)
    compare("From process start to the first answer", taken["ours"], "Chroma", taken.get("Chroma"), 1.5)
    state("Peak memory of that process", peaks["ours"], *(["Chroma", peaks["Chroma"]] if chroma else []))


def _recall(
    mem: AgentMemory,
    chroma: peers.Chroma | None,
    mem0: peers.Mem0 | None,
    texts: list[str],
    vectors: Vectors,
    wordings: list[str],
) -> None:
    rows = {state_id("default", text, None): row for row, text in enumerate(texts)}
    queries = corpus.embeddings(wordings)
    hits = [[rows[hit.state_id] for hit in mem._core.nearest_states("default", w, 200)] for w in wordings]
    ours = recall([found[:20] for found in hits], vectors, queries, 20)
    state("Recall of the 200 nearest states", recall(hits, vectors, queries, 200))
    if chroma and mem0:
        for name, search in (("Chroma", chroma.query), ("mem0", mem0.search)):
            theirs = recall([search(wording) for wording in wordings[:20]], vectors, queries[:20], 20)
            state("Recall of the 20 nearest", ours, name, theirs)


def _ask(mem, chroma, mem0, steps, wordings, *, analyzed: bool) -> None:
    # After a pause, Chroma takes a hundred queries or more to come up to speed.
    policy, rounds, warm = mem.policy(), *((300, 200) if chroma else (25, 5))
    new = list(itertools.islice(wordings, rounds + warm))
    paid = [step.state for step in steps if step.reward > 0]
    calls = {
        "new": lambda i: policy.best_action(new[i]).action,
        "known": lambda i: policy.best_action(paid[i * 37 % len(paid)]).action,
    }
    if chroma:
        calls["Chroma"] = lambda i: chroma.query(new[i])
    taken = interleaved(rounds, calls, warm=warm, burst=5)
    after, theirs = ", after `analyze()`" if analyzed else "", taken.get("Chroma")
    compare(
        f"`best_action`, a new wording{after}",
        taken["new"],
        "Chroma's query",
        theirs,
        None if analyzed else 1,
    )
    if mem0:
        # Apart, since its searches take seconds, and Chroma would be timed cold after each burst of them.
        other = list(itertools.islice(wordings, 15))
        calls = {"ours": lambda i: policy.best_action(other[i]), "mem0": lambda i: mem0.search(other[i])}
        apart = interleaved(10, calls, warm=5, burst=5)
        compare("The same", apart["ours"], "mem0's search, no LLM", apart["mem0"], 30)
    # The best case, which needs no search, and so stands beside no peer.
    state(f"`best_action`, a known state with a good record{after}", str(taken["known"]))


def _write(mem, chroma, steps, wordings) -> None:
    rounds = 40
    new = [Step(wording, "wait", 1) for wording in itertools.islice(wordings, rounds + 5)]
    for kind, some, target in (("new texts", new, 1), ("texts seen before", steps, 5)):
        calls = {
            "ours": lambda i, some=some: mem.record_reward(some[i].state, some[i].action, some[i].reward)
        }
        if chroma:
            calls["Chroma"] = lambda i, some=some: chroma.add([some[i]])
        taken = interleaved(rounds, calls, warm=5, burst=5)
        compare(
            f"One durable `record_reward`, {kind}", taken["ours"], "Chroma's add", taken.get("Chroma"), target
        )


def _many_policies(run: Run, texts: list[str], cached: CachedEmbedder) -> None:
    count, asked = run.size // 100, [f"{text} now" for text in texts[:1000:10]]
    with run.store() as many, run.store() as one:
        for config, policies in ((many, count), (one, 1)):
            with AgentMemory(config, cached) as mem:
                for i in range(policies):
                    mem.policy(f"p{i}").record_steps(episodes(texts[20 * i : 20 * i + 20]))
        with AgentMemory(many) as crowd, AgentMemory(one) as alone:
            for i in range(count):
                crowd.policy(f"p{i}").best_action("the disk is full")
            calls = {
                "many": lambda i: crowd.policy(f"p{i * 13 % count}").best_action(asked[i]),
                "one": lambda i: alone.policy("p0").best_action(asked[i]),
            }
            taken = interleaved(len(asked) - 1, calls)
    bound(f"A query among {count:,} small policies", taken["many"], "one such policy", taken["one"])
