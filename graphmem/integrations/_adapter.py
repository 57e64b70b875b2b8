"""What every adapter has: its options, and the rating of a run."""

from abc import ABC, abstractmethod
from typing import Any

from graphmem import checks
from graphmem.integrations._adviser import Adviser, AnyPolicy, Context, Pending


class Adapter(ABC):
    """The base of each framework's adapter. It has the common options, and rates runs."""

    def __init__(
        self,
        policy: AnyPolicy,
        *,
        timeout: float = 2.0,
        lessons: str | None = None,
        context: Context = None,
        keep_advice: bool | None = None,
    ) -> None:
        """Advise an agent from a policy, and store its turns there.

        Args:
            policy: The policy, of a local or a remote memory.
            timeout: How many seconds to wait for each call to the memory.
            lessons: The policy of lessons to show, as in `advise`.
            context: The chat's `context`, as in `advise`, or a function that gives it for a run. If the
                function raises, the run gets no new advice and is not stored.
            keep_advice: Whether a turn's advice stays in the later requests of its chat, as it does by
                default. Claude needs that to accept its own earlier thinking.
        """
        self._adviser = Adviser(policy, timeout, lessons, context)
        self._keeps_advice = keep_advice is None or checks.flag("keep_advice", keep_advice)

    def rate(self, run: Any, reward: float) -> bool:
        """Rate a run's chat, as in `adapter.rate(result, 1)`.

        If the memory is down, this logs a warning and does not raise.

        Args:
            run: The result of a run with this adapter, or the id of its episode.
            reward: The rating. Higher is better.

        Returns:
            Whether the rating was stored in time.

        Raises:
            InvalidInputError: `run` is neither of those, or `reward` is not a finite number.
        """
        return bool(self._rating(run, reward).wait())

    async def arate(self, run: Any, reward: float) -> bool:
        """Rate a run's chat as `rate` does, without blocking the event loop."""
        return bool(await self._rating(run, reward).wait_async())

    def _rating(self, run: Any, reward: float) -> Pending:
        if not (episode := run if isinstance(run, str) else self._episode_of(run)):
            # Its type alone, because a result holds the whole chat.
            wanted = "the result of a run with this adapter, or an episode's id"
            raise checks.invalid("run", wanted, run if isinstance(run, str) else type(run))
        return self._adviser.rate(checks.name("run", episode), checks.reward("reward", reward))

    @abstractmethod
    def _episode_of(self, result: Any) -> str | None:
        """The id under which the run with this result was stored, or `None` if it is no such result."""
