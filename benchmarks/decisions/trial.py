"""What every row shares: a store of its own, a log in it, and the columns that are scored on that log."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.decisions.model import CachedModel
from graphmem import AgentMemory, MemoryConfig, Policy, Step
from graphmem.analysis.schedule import WAITS_UP_TO


@dataclass(frozen=True)
class Trial:
    """One row under one seed. A store that an earlier run left at `path` is used again."""

    seed: int
    path: Path
    model: CachedModel

    @contextmanager
    def memory(self) -> Iterator[AgentMemory]:
        with AgentMemory(MemoryConfig(path=self.path), self.model) as memory:
            yield memory

    def record(self, memory: AgentMemory, steps: Sequence[Step], name: str = "default") -> Policy:
        if name not in memory.policies():
            self.model.skip_observations(steps)
            memory.policy(name).record_steps(steps)
        return memory.policy(name)


def plain_and_default(policy: Policy, score: Callable[[], object]) -> dict[str, object]:
    """Score the policy with the plain model, and then as it is by default."""
    policy.configure(generalize=False)
    plain = score()
    policy.configure(generalize=True)
    if policy.statistics().total > WAITS_UP_TO:
        policy.analyze_if_due()  # Else it would run in the background.
    scored, analysis = score(), policy.analysis()
    return {"plain_model": plain, "graphmem": scored, "verdicts": analysis.verdicts if analysis else []}


def by_plain_backup(policy: Policy) -> Callable[[str, Collection[str] | None], list[str]]:
    """The actions by their Q in `value_backup`. A new state is taken for the nearest recorded one."""
    policy.configure(generalize=False)
    backup = policy.value_backup()

    def rank(state: str, valid: Collection[str] | None) -> list[str]:
        (tried,) = backup.actions([found]) if (found := backup.state(state, nearest=True)) else ([],)
        return [a.action for a in sorted(tried, key=lambda a: -a.value) if valid is None or a.action in valid]

    return rank


def advised(policy: Policy, state: str, valid: Collection[str] | None) -> list[str]:
    advice = policy.best_action(state, valid_actions=valid)
    return [advice.action] if advice else []
