"""Damaged files: every call must answer or raise graphmem's own error, and what is left must come back.

First, copies of one store get seeded bit flips or a cut-off end, each in a process of its own, so that a
crash or a hang shows. Each is also served as one of two tenants, and the hooks' files get the same damage.
Then each page of a store of 10,000 steps is destroyed in turn, for a salvage.
"""

import io
import multiprocessing
import random
import re
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import graphmem
from benchmarks.service import hook_damage, sample, tenant_damage
from benchmarks.service.process import finish, parser
from graphmem import AgentMemory, GraphmemError, MemoryConfig
from graphmem.store.sqlite.schema import PAGE_SIZE
from tests.support.embedders import WordEmbedder

HANG_SECONDS = 60
STEPS, LEAST_SHARE = 10_000, 0.99
_forking = multiprocessing.get_context("fork")


def embedder():
    """An embedder with short vectors, or nearly all of the damage would be in those."""
    return WordEmbedder(dimension=16)


def damaged(whole, seed):
    draw, data = random.Random(seed), bytearray(whole)
    if draw.random() < 0.2:
        return data[: draw.randrange(len(data))]
    if draw.random() < 0.1 and (rules := [found.start() for found in re.finditer(b"rule:", whole)]):
        # Rules are so small a part of a store that chance would seldom hit one.
        data[min(draw.choice(rules) + draw.randrange(200), len(data) - 1)] ^= 1 << draw.randrange(8)
        return data
    for _ in range(draw.choice([1, 1, 2, 4, 8, 32])):
        at = draw.randrange(len(data))
        if draw.random() < 0.2:
            # A page's header and pointers.
            at = at // PAGE_SIZE * PAGE_SIZE + draw.randrange(min(120, len(data)))
        else:
            while not whole[at] and draw.random() < 0.999:  # Most zeros are unused space.
                at = draw.randrange(len(data))
        data[at] ^= 1 << draw.randrange(8)
    return data


def use(data, rules, folder):
    """Use, salvage and repair a store of those bytes, which had those `rules`.

    Gives what was met, and each raw exception or wrong answer.
    """
    met, raw = set(), []

    def attempt(name, call, allowed=GraphmemError):
        try:
            return call()
        except allowed:
            met.add("stores with an error of graphmem's")
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            raw.append(f"{name}: {error!r:.200} at {Path(place.filename).name}:{place.lineno}")
        return None

    used, mended = (MemoryConfig(path=folder / name, create=False, timeout=1) for name in ("a.db", "b.db"))
    for config in (used, mended):
        config.path.write_bytes(data)
    if memory := attempt("open", lambda: AgentMemory(used, embedder())):
        if (found := attempt("rules", lambda: sample.rules(memory))) not in (None, rules):
            raw.append(f"rules: {set(found) ^ set(rules)} differ, with no error")
        for name, call in sample.calls(memory, folder).items():
            attempt(name, call)
        attempt("close", memory.close, ())
    if report := attempt("salvage", lambda: graphmem.salvage_store(mended, folder / "saved.jsonl")):
        met.add("salvaged with a loss" if report.lost else "salvaged with no loss")
        with AgentMemory(MemoryConfig(path=":memory:"), embedder()) as new:
            stored = attempt(
                "import", lambda: graphmem.import_file(new, folder / "saved.jsonl", analyze=False), ()
            )
            if stored and not report.lost and sample.rules(new) != rules:
                raw.append("salvage: rules differ, and no loss is told")
        if stored and stored.added != report.nodes:
            raw.append(f"import: {stored.added} of {report.nodes} salvaged nodes were stored")
    found = attempt("doctor", lambda: list(graphmem.diagnose(mended, embedder(), repair=True)), ()) or []
    if any(finding.check == "repair" for finding in found):
        met.add("rebuilt by doctor")
    raw += (
        attempt("tenants", lambda: [*tenant_damage.serve_beside_a_neighbour(data, folder, embedder())], ())
        or []
    )
    return met, raw


def use_damaged(whole, rules, seed):
    with tempfile.TemporaryDirectory() as folder:
        return use(damaged(whole, seed), rules, Path(folder))


def in_own_process(work, seed):
    receiver, sender = _forking.Pipe(duplex=False)
    (process := _forking.Process(target=lambda: sender.send(work(seed)))).start()
    process.join(HANG_SECONDS)
    if process.exitcode is None:
        process.kill()
        return set(), ["it hangs"]
    return receiver.recv() if receiver.poll() else (set(), [f"it ends with status {process.exitcode}"])


def flips(folder, seeds):
    with AgentMemory(MemoryConfig(path=folder / "whole.db"), embedder()) as memory:
        sample.fill(memory)
        rules = sample.rules(memory)
    whole, figures, failures = (folder / "whole.db").read_bytes(), Counter(), []
    if (sound := use(whole, rules, folder)) != ({"salvaged with no loss"}, []):  # It also does the imports.
        failures.append(f"The undamaged store: {sound}")
    with ProcessPoolExecutor(2, _forking) as pool:
        work = partial(in_own_process, partial(use_damaged, whole, rules))
        for seed, (met, raw) in zip(seeds, pool.map(work, seeds), strict=True):
            figures.update(["stores", *met])
            failures += [f"Seed {seed}, {failure}" for failure in raw[:3]]
    return dict(figures), failures


def hooks(folder, seeds):
    work = partial(hook_damage.use, *hook_damage.prepare(folder), damaged)
    figures, failures = Counter(), []
    for seed in seeds:
        met, failed = in_own_process(work, seed)
        figures.update(met)
        failures += [f"Seed {seed} of the hooks, {failure}" for failure in failed]
    return dict(figures), failures


def without_page(path, whole_export, page):
    """Salvage a copy that lacks that page.

    Gives the shares of nodes and of edges that come back as they were, and whether any loss is told.
    """
    data = bytearray(path.read_bytes())
    noise = random.Random(page).randbytes(PAGE_SIZE) if page % 2 else bytes(PAGE_SIZE)
    data[page * PAGE_SIZE : (page + 1) * PAGE_SIZE] = noise
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, "copy.db")).write_bytes(data)
        report = graphmem.salvage_store(MemoryConfig(path=copy), saved := io.BytesIO())
    lines, whole = set(saved.getvalue().splitlines()), set(whole_export.read_bytes().splitlines())
    kinds = [
        {line for line in whole if line.startswith(b'{"type": "%s"' % kind)} for kind in (b"node", b"edge")
    ]
    return *(len(lines & kind) / len(kind) for kind in kinds), lines == whole or bool(report.lost)


def pages(folder, choose):
    with AgentMemory(MemoryConfig(path=(path := folder / "large.db")), embedder()) as memory:
        memory.policy("robot").record_steps(sample.planner_steps(STEPS))
        graphmem.export_file(memory, export := folder / "large.jsonl")
    chosen = choose(range(path.stat().st_size // PAGE_SIZE))
    with ProcessPoolExecutor(2, _forking) as pool:
        found = dict(zip(chosen, pool.map(partial(without_page, path, export), chosen), strict=True))
    figures = {
        "pages destroyed": len(found),
        "pages that cost no node": sum(nodes == 1 for nodes, _, _ in found.values()),
        "least share of nodes": min(nodes for nodes, _, _ in found.values()),
        "least share of edges": round(min(edges for _, edges, _ in found.values()), 4),
    }
    failures = [
        f"Page {page + 1}: {each}" for page, each in found.items() if each[0] < LEAST_SHARE or not each[2]
    ]
    return figures, failures


if __name__ == "__main__":
    options = parser(__doc__, arango=False)
    options.add_argument("--stores", type=int, default=1000)
    options.add_argument("--hook-files", type=int, default=700)
    options.add_argument("--pages", type=int, help="So many, beside the first six. Else all.")
    arguments = options.parse_args()
    sizes = arguments.stores, arguments.hook_files, arguments.pages
    count, files, some = (12, len(hook_damage.KINDS), 2) if arguments.quick else sizes

    def choose(every):
        # The first page, the policies and the root of the nodes are among the first six.
        return every if some is None else [*every[:6], *random.Random(arguments.seed).sample(every[6:], some)]

    with tempfile.TemporaryDirectory() as scratch:
        of_flips, failures = flips(Path(scratch), range(arguments.seed, arguments.seed + count))
        of_hooks, in_hooks = hooks(Path(scratch).resolve(), range(arguments.seed, arguments.seed + files))
        of_pages, in_pages = pages(Path(scratch), choose)
    finish(of_flips | of_hooks | of_pages, failures + in_hooks + in_pages)
