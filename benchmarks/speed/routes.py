"""Routes to a goal beside NetworkX's Dijkstra, and what a question with `avoid` or `where` costs."""

import itertools
from collections.abc import Callable

import networkx as nx
import numpy as np

from benchmarks.speed.backups import Checksums, Problem, deterministic, grid
from benchmarks.speed.measure import Timing, bound, compare, interleaved, seconds, state
from benchmarks.speed.workload import Run
from graphmem import AgentMemory, Policy, Step

ROUTES, QUESTIONS = 60, 1000


def measure(run: Run) -> None:
    for name, make in (("a grid", grid), ("a random graph", deterministic)):
        draw = np.random.default_rng(0)
        problem = make(run.size, draw)
        problem = problem._replace(reward=-draw.uniform(1, 3, problem.reward.shape))
        with run.store() as config, AgentMemory(config, Checksums()) as mem:
            _record(mem.policy(), problem)
            _routes(name, mem.policy(), problem, draw)
            if make is grid:
                _limits(mem.policy(), draw.integers(1, len(problem.reward), QUESTIONS + 1))


def _moves(problem: Problem) -> list[tuple[int, int, float, int]]:
    rewards, nexts = problem.reward.tolist(), problem.next[..., 0].tolist()
    return [(s, a, reward, nexts[s][a]) for s, own in enumerate(rewards) for a, reward in enumerate(own)]


def _record(policy: Policy, problem: Problem) -> None:
    """Each move is recorded in the wet season, and one in twenty in the dry season too."""
    steps = (
        Step(f"s{s}", f"a{a}", reward, next_state=f"s{to}", context={"season": season})
        for n, (s, a, reward, to) in enumerate(_moves(problem))
        for season in ("wet", "dry")[: 1 if n % 20 else 2]
    )
    while batch := list(itertools.islice(steps, 50_000)):
        policy.record_steps(batch)


def _routes(name: str, policy: Policy, problem: Problem, draw: np.random.Generator) -> None:
    graph = nx.DiGraph()
    for source, _, reward, target in sorted(_moves(problem), key=lambda move: move[2]):
        graph.add_edge(f"s{source}", f"s{target}", weight=-reward)
    states = sorted(max(nx.strongly_connected_components(graph), key=len))
    ends = draw.choice(states, (ROUTES + 2, 2)).tolist()

    def ours(i: int) -> float:
        return -sum(m.mean_reward for m in policy.plan(ends[i][0], goal=ends[i][1], max_steps=10**6).steps)

    policy.best_action(states[0])
    state(f"The first route on {name}", Timing([seconds(ours, -1)]))
    if not np.isclose(ours(0), nx.dijkstra_path_length(graph, *ends[0])):
        raise AssertionError("The two routes differ in cost.")
    calls: dict[str, Callable[[int], object]] = {
        "ours": ours,
        "one way": lambda i: nx.dijkstra_path(graph, *ends[i]),
        "both ways": lambda i: nx.bidirectional_dijkstra(graph, *ends[i]),
    }
    taken = interleaved(ROUTES, calls)
    work = f"A route to a new goal on {name}"
    compare(work, taken["ours"], "NetworkX's `dijkstra_path`", taken["one way"], 10)
    compare(work, taken["ours"], "its `bidirectional_dijkstra`", taken["both ways"])


def _limits(policy: Policy, states: np.ndarray) -> None:
    for name, limit in (("avoid", ["a3"]), ("where", {"season": "wet"})):
        state(f"The first question with `{name}`", Timing([seconds(_asking(policy, states, name, limit), 0)]))
        calls = {
            "limited": _asking(policy, states, name, limit),
            "plain": _asking(policy, states, name, None),
        }
        taken = interleaved(QUESTIONS, calls, burst=10)
        bound(f"A repeated question with `{name}`", taken["limited"], "a plain one", taken["plain"], 2)


def _asking(policy: Policy, states: np.ndarray, name: str, limit: object) -> Callable[[int], object]:
    return lambda i: policy.best_action(f"s{states[i]}", **{name: limit})
