"""The rows whose worlds are small enough for an exact return: Gymnasium's, runbooks and thin ones."""

import random
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import count, islice
from statistics import fmean

from benchmarks.decisions.baselines import Ranking, baselines, mean_return
from benchmarks.decisions.gym_tasks import GymTask
from benchmarks.decisions.runbook import Runbook
from benchmarks.decisions.thin_worlds import ThinWorld
from benchmarks.decisions.trial import Trial, advised, by_plain_backup, plain_and_default
from graphmem import Policy, Step

Task = GymTask | Runbook | ThinWorld


def play(task: Task, choose: Callable[[str], str], episode: str) -> Iterator[Step]:
    state = task.reset()
    for left in reversed(range(task.world.limit)):
        action = choose(state)
        following, reward = task.step(action)
        ended = following is None
        yield Step(
            state,
            action,
            reward,
            next_state=following,
            terminated=ended,
            truncated=not ended and not left,
            episode=episode,
            valid_actions=task.world.actions,
        )
        if ended:
            return
        state = following


def log_of(task: Task, steps: int, seed: int, habit: str | float | None = None) -> list[Step]:
    operator = task.operator(habit) if habit else random.Random(f"actions {seed}").choice
    played = (step for n in count() for step in play(task, lambda _: operator(task.world.actions), str(n)))
    return list(islice(played, steps))


def from_log(
    make: Callable[[int], Task],
    steps: int,
    trial: Trial,
    habit: str | float | None = None,
    discount: float | None = None,
) -> dict[str, object]:
    """Learn from random steps, or from an operator's."""
    task = make(trial.seed)
    log = log_of(task, steps, trial.seed, habit)
    with trial.memory() as memory:
        policy = trial.record(memory, log)
        policy.configure(discount=discount)
        return _columns(task, policy, log, trial)


def online(
    make: Callable[[int], Task], episodes: int, trial: Trial, discount: float | None = None
) -> dict[str, object]:
    """Learn from nothing, by `act(explore=True)`."""
    task, log, curve = make(trial.seed), [], []
    with trial.memory() as memory:
        policy = memory.policy()
        policy.configure(discount=discount)
        for number in range(episodes):
            steps = _stored(policy, str(number)) or _explore(task, policy, str(number), trial)
            log += steps
            curve.append(sum(step.reward for step in steps))
        return _columns(task, policy, log, trial) | {"curve": curve}


def coverage(
    make: Callable[[int], Task], steps: int, habit: str | float | None, trial: Trial
) -> dict[str, object]:
    """The share of the start states in which the value ± 2 standard errors has the advised policy's."""
    task = make(trial.seed)
    with trial.memory() as memory:
        policy = trial.record(memory, log_of(task, steps, trial.seed, habit))
        policy.configure(generalize=False)
        advice = {state: policy.best_action(task.questions(state)[0]) for state in task.world.rules}
        true = task.world.values({s: a and a.action for s, a in advice.items()}, policy.configure().discount)
        starts = [(a, true[s]) for s in task.world.starts if (a := advice[s]) and a.exact]
        return {"graphmem": fmean(abs(a.value - value) <= 2 * a.std_error + 1e-6 for a, value in starts)}


def expected_return(task: Task, rank: Ranking) -> float:
    @cache
    def answer(text: str) -> str | None:
        return next(iter(rank(text, task.world.actions)), None)

    return task.world.expected_return(lambda state: list(map(answer, task.questions(state))))


def _told_the_answers(task: Runbook, log: list[Step], trial: Trial) -> Ranking:
    """The truly best action of the nearest logged state: what the embedding alone allows."""
    best = task.world.best_actions()
    told = [Step(step.state, best[task.book.situation_of(step.state)]) for step in log]
    return baselines(told, trial.model)["copy_nearest"]


def _stored(policy: Policy, id: str) -> list[Step]:
    return [
        Step(n.state, n.action, n.reward, next_state=n.next_state, terminated=n.terminated, episode=id)
        for n in policy.episode(id).steps()
    ]


def _explore(task: Task, policy: Policy, id: str, trial: Trial) -> list[Step]:
    episode, steps = policy.episode(id), []
    for step in play(task, lambda s: episode.act(s, task.world.actions, explore=True, seed=trial.seed), id):
        trial.model.skip_observations([step])
        policy.record_steps([step])
        steps.append(step)
    return steps


def _columns(task: Task, policy: Policy, log: list[Step], trial: Trial) -> dict[str, object]:
    recipes = baselines(log, trial.model, policy.configure().discount)
    if isinstance(task, Runbook) and task.new_wordings:
        recipes["told"] = _told_the_answers(task, log, trial)
    recipes["plain_backup"] = by_plain_backup(policy)
    is_thin = isinstance(task, ThinWorld)
    return {
        "optimum": task.world.optimum(),
        "floor": task.world.expected_return(lambda state: [None]) if is_thin else 0,
        "operator": mean_return(log),
        **{name: expected_return(task, rank) for name, rank in recipes.items()},
        **plain_and_default(policy, lambda: expected_return(task, partial(advised, policy))),
    }
