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
        """Advise an agent from `policy`, and store its turns there.

        `timeout` is the seconds to wait for each call to the memory. `lessons` is as in `advise`.

        `context` is as in `advise`, or a function that gives that for a run. While the function raises, the
        run gets no new advice and nothing of it is stored.

        A turn's advice stays in the later requests of its chat, unless `keep_advice` is false. Claude needs
        that to accept its earlier thinking.
        """
        self._adviser = Adviser(policy, timeout, lessons, context)
        self._keeps_advice = keep_advice is None or checks.flag("keep_advice", keep_advice)

    def rate(self, run: Any, reward: float) -> bool:
        """Rate a run's chat, as in `adapter.rate(result, 1)`. `run` is its result, or its episode's id.

        Gives whether the rating was stored in time. A memory that is down costs a warning, and no error.
        Raises `InvalidInputError` if `run` is neither, or `reward` is no finite number.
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
