"""Backups to convergence, beside QuantEcon's DiscreteDP."""

import contextlib
import itertools
import math
import multiprocessing
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from benchmarks.speed.measure import Timing, bound, compare, interleaved, seconds
from benchmarks.speed.workload import Run
from graphmem import AgentMemory, Policy, Step

DISCOUNT = 0.99
ACTIONS = 4
MEAN_REWARD = -2  # Values are then below 0, where dead ends' fallbacks matter.
METHODS = ("value_iteration", "modified_policy_iteration", "policy_iteration")
PATIENCE = 8  # Seconds that a method gets to show that it is the fastest.

_backups = itertools.count(1)


class Problem(NamedTuple):
    """By state and action: the reward, and equally likely next states. One past the last is the end."""

    reward: np.ndarray
    next: np.ndarray


def chains(size: int, draw: np.random.Generator) -> Problem:
    states = np.arange(size)
    return Problem(draw.random((size, 1)), np.where(states % 10 == 9, size, states + 1).reshape(size, 1, 1))


def grid(size: int, draw: np.random.Generator) -> Problem:
    side = math.isqrt(size)
    x, y = np.divmod(np.arange(side * side), side)
    moves = [(x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)]
    next = np.stack([np.clip(i, 0, side - 1) * side + np.clip(j, 0, side - 1) for i, j in moves], axis=1)
    return Problem(np.full(next.shape, -1.0), np.where(next == 0, side * side, next)[..., None])


def deterministic(size: int, draw: np.random.Generator) -> Problem:
    return Problem(
        draw.normal(MEAN_REWARD, size=(size, ACTIONS)), draw.integers(size, size=(size, ACTIONS, 1))
    )


def stochastic(size: int, draw: np.random.Generator) -> Problem:
    return Problem(
        draw.normal(MEAN_REWARD, size=(size, ACTIONS)), draw.integers(size, size=(size, ACTIONS, 3))
    )


class Checksums:
    """An embedder that costs nothing. No backup reads a vector, so any will do."""

    def embed_batch(self, texts: list[str]) -> np.ndarray:
        return np.array([zlib.crc32(text.encode()) for text in texts], np.uint32)[:, None].view(np.int8)


def measure(run: Run) -> None:
    for name, make, target in (
        ("chains", chains, 1),
        ("a grid", grid, 1),
        ("a random deterministic graph", deterministic, 1),
        ("a random stochastic graph", stochastic, 2),
    ):
        problem = make(run.size, np.random.default_rng(0))
        with _loaded(run, problem) as policy:
            calls, method = {"ours": _backup(policy)}, ""
            if run.peers:
                method, calls["theirs"] = _fastest_solver(problem, policy)
            taken = interleaved(10, calls, warm=10)  # The first few also pay for new memory.
            compare(f"Backup: {name}", taken["ours"], f"QuantEcon's {method}", taken.get("theirs"), target)
            if make in (deterministic, stochastic):
                _dead_ends(run, policy, problem)
            if make is deterministic:
                _one_more_episode(policy, problem, taken["ours"])


@contextlib.contextmanager
def _loaded(run: Run, problem: Problem, skipping: int = 0) -> Iterator[Policy]:
    """The problem as steps. With `skipping`, every so many states are never acted in."""
    size, rewards, nexts = len(problem.reward), problem.reward.tolist(), problem.next.tolist()
    steps = (
        Step(f"s{state}", f"a{action}", reward, next_state=f"s{next}", terminated=next == size)
        for state in range(size)
        if not skipping or state % skipping < skipping - 1
        for action, reward in enumerate(rewards[state])
        for next in nexts[state][action]
    )
    with run.store() as config, AgentMemory(config, Checksums()) as mem:
        mem.policy().configure(discount=DISCOUNT)
        while batch := list(itertools.islice(steps, 50_000)):
            mem.policy().record_steps(batch)
        yield mem.policy()


def _backup(policy: Policy) -> Callable[[int], object]:
    # A discount never seen before, so that nothing is remembered and the solver starts cold.
    return lambda _: policy.value_backup(discount=DISCOUNT - 1e-13 * next(_backups)).value("s1")


def _discrete_dp(problem: Problem):
    from quantecon.markov import DiscreteDP

    size, actions, outcomes = problem.next.shape
    # An end that nothing leads to would spoil QuantEcon's stopping rule, which spans all states' changes.
    end = np.array([size] if (problem.next == size).any() else [], int)
    rows = np.append(np.arange(size * actions).repeat(outcomes), end * actions)
    chances = np.append(np.full(problem.next.size, 1 / outcomes), np.ones(len(end)))
    return DiscreteDP(
        np.append(problem.reward, np.zeros(len(end))),
        csr_matrix((chances, (rows, np.append(problem.next, end))), shape=(rows[-1] + 1, size + len(end))),
        DISCOUNT,
        np.append(np.arange(size).repeat(actions), end),
        np.append(np.tile(np.arange(actions), size), np.zeros_like(end)),
    )


def _fastest_solver(problem: Problem, policy: Policy) -> tuple[str, Callable[[int], object]]:
    model, size = _discrete_dp(problem), len(problem.reward)
    tolerance = 1e-6 * np.abs(problem.reward).max()

    def solve(method: str, max_iter: int = 100_000) -> np.ndarray:
        return model.solve(method, epsilon=2 * tolerance, max_iter=max_iter).v  # It promises half of epsilon.

    def trial(method: str) -> float:
        # In a process of its own, since policy iteration's factorisation may take hours.
        context = multiprocessing.get_context("fork")
        taken = context.Value("d", math.inf)
        child = context.Process(target=lambda: setattr(taken, "value", seconds(solve, method)))
        child.start()
        child.join(PATIENCE)
        child.kill()
        return taken.value

    solve("modified_policy_iteration", max_iter=2)  # Compiles its kernels.
    fastest = min(METHODS, key=trial)
    theirs, ours = solve(fastest), policy.value_backup()
    if max(abs(theirs[state] - ours.value(f"s{state}")) for state in range(0, size, 97)) > 2 * tolerance:
        raise AssertionError("The two solvers disagree.")
    return fastest.replace("_", " "), lambda _: solve(fastest)


def _one_more_episode(policy: Policy, problem: Problem, full: Timing) -> None:
    """An agent goes through ten recorded states, each time by a new action with a usual reward."""
    draw, taken = np.random.default_rng(1), []
    for episode in range(31):
        path = draw.integers(len(problem.reward), size=11)
        policy.record_steps(
            Step(f"s{here}", "new", draw.normal(MEAN_REWARD), next_state=f"s{there}", episode=f"{episode}")
            for here, there in itertools.pairwise(path)
        )
        taken.append(seconds(policy.best_action, f"s{path[0]}"))
    compare("Advice after one more episode on that graph", Timing(taken[1:]), "our own full backup", full, 20)


def _dead_ends(run: Run, whole: Policy, problem: Problem) -> None:
    with _loaded(run, problem, skipping=10) as holed:
        taken = interleaved(5, {"with": _backup(holed), "without": _backup(whole)})
    bound("The same, with a tenth dead ends", taken["with"], "none", taken["without"], 3)
