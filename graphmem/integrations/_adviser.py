"""What the adapters share: calls to a memory that never fail, and are waited for only briefly."""

import asyncio
import atexit
import concurrent.futures
import inspect
import json
import logging
import math
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from graphmem import checks
from graphmem.client.policy import RemotePolicy, impatient
from graphmem.errors import ConflictError, InvalidInputError, NotFoundError

if TYPE_CHECKING:
    from graphmem.api.policy import Policy

AnyPolicy: TypeAlias = "Policy | RemotePolicy[Any]"
Context: TypeAlias = dict[str, Any] | Callable[[Any], dict[str, Any] | None] | None

# With this many calls still running past their time, turns no longer wait; with the most, none is started.
_LATE_TO_STOP_WAITING, _MOST_LATE = 2, 32
_SECONDS_BETWEEN_WARNINGS = 60
_SECONDS_AT_EXIT = 5
_MOST_DERIVED_IDS = 10_000

_log = logging.getLogger("graphmem")
_running: set[Future[str]] = set()
atexit.register(lambda: concurrent.futures.wait(_running.copy(), _SECONDS_AT_EXIT))


class Run(NamedTuple):
    """A run's episode, and the framework's own object for the run, which a `context` function is given."""

    episode: str
    native: Any = None


class _Call(NamedTuple):
    episode: str
    due: float


class Adviser:
    """Makes an adapter's calls to a policy, and logs their failures in place of raising them.

    Each call runs in a thread of its own, so one that is given up on is still stored if it can be.
    """

    def __init__(self, policy: AnyPolicy, timeout: float, lessons: str | None, context: Context) -> None:
        if not hasattr(policy, "advise"):
            raise checks.invalid("policy", "a policy, such as memory.policy('support')", policy)
        if inspect.iscoroutinefunction(context):
            raise checks.invalid("context", "a dict, or a function that is not async", context)
        checks.context_json(None if callable(context) else context)
        self._policy = impatient(policy) if isinstance(policy, RemotePolicy) else policy
        self._timeout = checks.number("timeout", timeout, 0.001, 86400)
        self._lessons, self._context = checks.optional_name("lessons", lessons), context
        self._calls: dict[Future[str], _Call] = {}
        self._derived_ids: dict[str, str] = {}
        self._has_warned, self._warned_at, self._lock = False, -math.inf, threading.Lock()

    def advise(self, messages: Sequence[Any], run: Run, tools: Iterable[str] | None) -> "Pending":
        """Start storing the chat and asking for advice. The result is the advice."""
        chat, valid = list(messages), None if tools is None else list(tools)

        def advise(context: dict[str, Any] | None) -> str:
            return self._policy.advise(
                chat, episode=run.episode, valid_actions=valid, context=context, lessons=self._lessons
            )

        return self._start_in_context(run, advise)

    def record(self, messages: Sequence[Any], run: Run, *, is_last: bool = True) -> "Pending":
        """Start storing the chat. The result is its episode's id.

        The last turn is waited for however slow the memory has been, since a rating may follow at once.
        """
        chat = list(messages)

        def record(context: dict[str, Any] | None) -> str:
            stored = self._policy.record_chat(chat, episode=run.episode, context=context).id
            self._note_id(run.episode, stored)
            return stored

        return self._start_in_context(run, record, is_awaited=is_last)

    def rate(self, episode: str, reward: float) -> "Pending":
        """Start rating an episode, after its late turns. The result is its id, or empty if it is refused."""
        earlier = [future for future, call in self._calls.copy().items() if call.episode == episode]

        def rate() -> str:
            concurrent.futures.wait(earlier)
            try:
                self._policy.episode(self._derived_ids.get(episode, episode)).finish(reward)
            except (ConflictError, NotFoundError) as refusal:  # As for a chat that was forgotten.
                _log.warning("graphmem did not store the rating of %s. %s", checks.quoted(episode), refusal)
                return ""
            return episode

        return self._start(episode, rate, is_awaited=True)

    def last_reply(self, episode: str) -> "Pending":
        """Start reading an episode. The result is the reply in its last stored turn."""

        def reply() -> str:
            steps = self._policy.episode(episode).steps()
            return str(steps[-1].context.get("reply", "")) if steps else ""

        return self._start(episode, reply)

    def _note_id(self, episode: str, stored: str) -> None:
        """Remember the id that a run's chat was stored under, if it is a derived one, so as to rate that."""
        with self._lock:
            self._derived_ids.pop(episode, None)
            if stored != episode:
                self._derived_ids[episode] = stored
            if len(self._derived_ids) > _MOST_DERIVED_IDS:
                del self._derived_ids[next(iter(self._derived_ids))]

    def _start_in_context(
        self, run: Run, call: Callable[[dict[str, Any] | None], str], *, is_awaited: bool = False
    ) -> "Pending":
        """Start `call` with a copy of the run's context, whose variables may change before a thread runs."""
        try:
            given = self._context(run.native) if callable(self._context) else self._context
            context = json.loads(checks.context_json(given)) or None
        except Exception as error:
            return self._failed(InvalidInputError(f"The function `context` failed with {error!r}."))
        return self._start(run.episode, lambda: call(context), is_awaited=is_awaited)

    def _start(self, episode: str, call: Callable[[], str], *, is_awaited: bool = False) -> "Pending":
        future, now = Future[str](), time.monotonic()
        late = sum(each.due < now for each in self._calls.copy().values())
        if late >= _MOST_LATE:
            return self._failed(TimeoutError("Too many calls are waiting for it."))
        future.set_running_or_notify_cancel()
        self._calls[future] = _Call(episode, now + self._timeout)
        _running.add(future)
        future.add_done_callback(self._calls.pop)
        future.add_done_callback(_running.discard)
        try:
            threading.Thread(None, _fulfil, "graphmem-adapter", (future, call), daemon=True).start()
        except RuntimeError as error:  # The process may start no more threads.
            future.set_exception(error)
        seconds = self._timeout if is_awaited or late < _LATE_TO_STOP_WAITING else 0
        return Pending(future, seconds, self._outcome)

    def _failed(self, error: Exception) -> "Pending":
        (future := Future[str]()).set_exception(error)
        return Pending(future, 0, self._outcome)

    def _outcome(self, future: Future[str]) -> str:
        if not future.done():
            self._warn(f"It did not answer within {self._timeout:g} s.")
        elif error := future.exception():
            self._warn(f"{type(error).__name__}: {error}")
        else:
            self._has_warned = False
            return future.result()
        return ""

    def _warn(self, cause: str) -> None:
        """Log a warning, unless one was logged lately or the memory has not answered since."""
        with self._lock:
            if self._has_warned or time.monotonic() < self._warned_at + _SECONDS_BETWEEN_WARNINGS:
                return
            self._has_warned, self._warned_at = True, time.monotonic()
        _log.warning(
            "The agent goes on without graphmem's advice, and turns or ratings may be missing there. %s",
            cause,
        )


class Pending:
    """A call under way. Waiting gives its text, or an empty one if it failed or took too long."""

    def __init__(self, future: Future[str], seconds: float, outcome: Callable[[Future[str]], str]) -> None:
        self._future, self._seconds, self._outcome = future, seconds, outcome

    def wait(self) -> str:
        concurrent.futures.wait([self._future], self._seconds)
        return self._outcome(self._future)

    async def wait_async(self) -> str:
        waiting = asyncio.wrap_future(self._future)
        try:
            await asyncio.wait([waiting], timeout=self._seconds)
        finally:
            # The thread goes on. This only keeps asyncio from reporting an error that nobody has read.
            _ = waiting.cancel() or waiting.exception()
        return self._outcome(self._future)


def _fulfil(future: Future[str], call: Callable[[], str]) -> None:
    try:
        future.set_result(call())
    except Exception as error:
        future.set_exception(error)
