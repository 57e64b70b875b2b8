"""Loading, starting, asking and writing, beside Chroma."""

import itertools
import random
import time
from collections.abc import Iterator

from benchmarks.speed import chat_loop, corpus, loops, peers, serving
from benchmarks.speed.measure import Timing, at_most, bound, compare, interleaved, seconds, state
from benchmarks.speed.workload import (
    ANSWERS,
    BATCH,
    CachedEmbedder,
    Run,
    advice_recall,
    environment,
    episodes,
    recall,
    run_child,
)
from graphmem import AgentMemory, MemoryConfig, Policy, Step
from graphmem.embedders.protocol import Vectors


def measure(run: Run, make: corpus.Corpus) -> None:
    texts = make(run.size, 0)
    steps, cached = episodes(texts), CachedEmbedder(texts, run.size)
    # Never the same wording twice, since graphmem remembers recent vectors.
    wordings = iter(make(30_000, 1, avoid=frozenset(texts)))
    chroma = peers.Chroma(run.folder / f"chroma-{make.__name__}") if run.peers else None
    with run.store() as config:
        _load(config, chroma, steps, cached)
        with AgentMemory(config) as mem:
            state("`analyze()` on steps", Timing([seconds(mem.policy().analyze)]))
        _start(config, chroma, list(itertools.islice(wordings, run.warm)))
        with AgentMemory(config) as mem:
            _recall(mem, chroma, texts, cached.states, list(itertools.islice(wordings, run.warm)))
            _ask(run, mem.policy(), chroma, texts, wordings)
            serving.measure(mem, config, wordings, seconds=3 if run.peers else 0.2)
            loops.of_steps(run, mem.policy(), chroma, wordings)
    chat_loop.measure(run, texts, cached.states, chroma, wordings)
    _many_policies(run, texts, cached)


def _load(
    config: MemoryConfig, chroma: peers.Chroma | None, steps: list[Step], cached: CachedEmbedder
) -> None:
    parts = [slice(start, start + BATCH) for start in range(0, len(steps), BATCH)]
    with AgentMemory(config, cached) as mem:
        mem.check_ready()  # Loads the model before the clock starts.
        calls = {"ours": lambda i: mem.policy().record_steps(steps[parts[i]])}
        if chroma:
            calls["Chroma"] = lambda i: chroma.add(steps[parts[i]], cached.states[parts[i]])
        taken = interleaved(len(parts), calls, warm=0)
        taken["ours"].seconds.append(seconds(mem.close))
    totals = {name: Timing([sum(timing.seconds)]) for name, timing in taken.items()}
    work = "Bulk load, vectors from a cache"
    compare(work, totals["ours"], "Chroma's batched add", totals.get("Chroma"), 8)
    state("Of that, saving the snapshot files", Timing(taken["ours"].seconds[-1:]))


def _start(config: MemoryConfig, chroma: peers.Chroma | None, wordings: list[str]) -> None:
    programs = {"ours": [ANSWERS]} | (
        {"Chroma": [peers.CHROMA_ANSWERS, str(chroma.folder)]} if chroma else {}
    )
    taken, peaks = {name: Timing([]) for name in programs}, dict.fromkeys(programs, 0.0)
    for _, (name, (program, *arguments)) in itertools.product(range(3 if chroma else 1), programs.items()):
        started = time.time()
        result = run_child(program, environment(config), *arguments, *wordings)
        taken[name].seconds.append(result["answered"] - started)
        peaks[name] = max(peaks[name], result["peak_mb"])
    compare("From process start to the first answer", taken["ours"], "Chroma", taken.get("Chroma"))
    work, ours = f"Peak memory, after {len(wordings)} answers", f"{peaks['ours']:.0f} MB"
    if chroma:
        at_most(work, ours, "Chroma", f"{peaks['Chroma']:.0f} MB", peaks["ours"] / peaks["Chroma"], 1)
    else:
        state(work, ours)


def _recall(
    mem: AgentMemory, chroma: peers.Chroma | None, texts: list[str], vectors: Vectors, wordings: list[str]
) -> None:
    queries = corpus.embeddings(wordings)
    theirs = (
        ("Chroma", f"{recall(list(map(chroma.query, wordings)), vectors, queries, 20):.3f}") if chroma else ()
    )
    advice_recall(mem, texts, vectors, wordings, queries, 20, *theirs)
    advice_recall(mem, texts, vectors, wordings, queries, 200)


def _ask(
    run: Run, policy: Policy, chroma: peers.Chroma | None, texts: list[str], wordings: Iterator[str]
) -> None:
    count = run.rounds + run.warm
    asked = {
        "a new wording": (list(itertools.islice(wordings, count)), 1.1),
        "a known state": (random.Random(0).sample(texts, count), 5),
    }
    for kind, (some, target) in asked.items():
        calls = {"ours": lambda i, some=some: policy.best_action(some[i])}
        if chroma:
            calls["Chroma"] = lambda i, some=some: chroma.query(some[i])
        taken = interleaved(run.rounds, calls, warm=run.warm, burst=10)
        compare(f"`best_action`, {kind}", taken["ours"], "Chroma's query", taken.get("Chroma"), target)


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
