"""The entry points to a memory that `graphmem serve` holds."""

from collections.abc import Generator
from typing import Any, Self

from graphmem import checks
from graphmem.client import shapes
from graphmem.client.connection import Awaiting, Blocking, Close, Steps
from graphmem.client.declarations import mutation, query
from graphmem.client.handle import Handle, Mode, call
from graphmem.client.lessons import RemoteExperience
from graphmem.client.policy import RemotePolicy
from graphmem.client.rewards import RemoteRewards
from graphmem.errors import StoreError
from graphmem.records.progress import Progress
from graphmem.records.reports import CacheInfo, PolicyInfo, TraceReport
from graphmem.records.steps import RewardMemory, Step


class _Memory(Handle[Mode]):
    """The calls of `graphmem.AgentMemory`, on a server."""

    def __init__(self, connection: Mode) -> None:
        super().__init__(connection)
        self.url = connection.url
        self.reward: RemoteRewards[Mode] = RemoteRewards(connection)
        self.experience: RemoteExperience[Mode] = RemoteExperience(connection)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.url!r})"

    @call
    def close(self) -> Steps[None]:
        yield Close()

    @call
    def record_reward(
        self,
        state_description: str | None,
        action: str,
        reward: float,
        *,
        outcome: str = "",
        policy: str = "default",
        context: dict[str, Any] | None = None,
        id: str | None = None,
        state_key: str | None = None,
    ) -> Steps[RewardMemory]:
        if state_key is None:
            checks.text("state_description", state_description)
        step = Step(
            state_description, action, reward, outcome=outcome, context=context, id=id, state_key=state_key
        )
        shape = shapes.only("rewards", shapes.of(RewardMemory))
        nodes: list[RewardMemory] = yield from self._mutate("recordSteps", shape, policy=policy, steps=[step])
        return nodes[0]

    @mutation("recordTraces")
    def record_traces(self, request: object, *, policy: str | None = None) -> TraceReport:
        """Store the language-model calls in OpenTelemetry spans as chats."""

    def policy(self, name: str = "default") -> RemotePolicy[Mode]:
        return RemotePolicy(self._connection, checks.name("policy", name))

    @call
    def policies(self) -> Steps[list[str]]:
        return self._query("policies", shapes.only("name"))

    @query("policies")
    def list_policies(self) -> list[PolicyInfo]:
        """The stored policies, each with its kind and settings."""

    @query("lastWrittenPolicy")
    def last_written_policy(self) -> PolicyInfo | None:
        """The policy that last got new steps."""

    @call
    def check_ready(self) -> Steps[None]:
        yield from self._query("checkReady")

    @call
    def may_write(self) -> Steps[bool]:
        """Whether the server lets this token write. A read token may not."""
        try:
            yield from self._mutate("__typename")
        except StoreError as error:
            if error.code != "FORBIDDEN":
                raise
            yield from self._query("__typename")  # The refusal may be of the Host, and so of this too.
            return False
        return True

    @query("cacheInfo")
    def cache_info(self) -> CacheInfo:
        """How many policies the answering process has cached, and their size."""

    @mutation("reembed", is_long=True)
    def reembed(self, *, progress: Progress | None = None) -> int:
        """Embed the whole store again with the server's embedder, and give the number of vectors."""


class RemoteMemory(_Memory[Blocking]):
    """The memory that `connect` gives, whose calls block. Threads may share it."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncRemoteMemory(_Memory[Awaiting]):
    """The memory that `aconnect` gives. Await every call but `policy` and `episode`, which send nothing."""

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


def connect(
    url: str | None = None, token: str | None = None, *, timeout: float = 30.0, retries: int = 5
) -> RemoteMemory:
    """Connect to `graphmem serve`, and give a memory with the calls, records and errors of `AgentMemory`.

    Nothing is sent until the first call. If the server is down, a call fails at once with
    `StoreUnavailableError`.

    Args:
        url: The server's address. By default it is `GRAPHMEM_URL`.
        token: The server's token, or its read token. By default it is `GRAPHMEM_TOKEN`.
        timeout: The most seconds that a call may take, with its retries. Long work, such as an analysis or an
            erasure, gets an hour.
        retries: How often a request is sent again after a lost connection, or while the server is busy.
    """
    return RemoteMemory(Blocking.checked(url, token, timeout, retries))


def aconnect(
    url: str | None = None, token: str | None = None, *, timeout: float = 30.0, retries: int = 5
) -> AsyncRemoteMemory:
    """Connect as `connect` does, and give a memory whose calls are awaited in asyncio."""
    return AsyncRemoteMemory(Awaiting.checked(url, token, timeout, retries))
