"""What every row shares: a store of its own, a log in it, and the columns that are scored on that log."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.decisions.model import CachedModel
from graphmem import AgentMemory, MemoryConfig, Policy, Step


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


def before_and_after(policy: Policy, score: Callable[[], object]) -> dict[str, object]:
    """Score the policy with the plain model, and again after an analysis."""
    policy.configure(generalize=False)
    plain = score()
    policy.configure(generalize=True)
    verdicts = policy.analyze().verdicts
    return {"graphmem": plain, "analyzed": score(), "verdicts": verdicts}


def advised(policy: Policy, state: str, valid: Collection[str] | None) -> list[str]:
    advice = policy.best_action(state, valid_actions=valid)
    return [advice.action] if advice else []
