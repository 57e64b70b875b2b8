"""The entry point."""

from typing import Any, Self

from graphmem import checks
from graphmem.api.lessons import Experience
from graphmem.api.policy import Policy
from graphmem.api.rewards import Rewards
from graphmem.config import MemoryConfig
from graphmem.embedders.protocol import Embedder, checked_embedder
from graphmem.episodes import steps
from graphmem.lessons.writer import Writer, checked_writer
from graphmem.records.progress import Progress, unwatched
from graphmem.records.reports import CacheInfo, PolicyInfo, TraceReport
from graphmem.records.steps import RewardMemory, Step
from graphmem.replica.core import Core
from graphmem.store.nodes import node_from_step, to_record
from graphmem.store.settings import info_of


class AgentMemory:
    """An experience memory on one store. Threads may share it, and processes may share its store.

    With no `config`, it reads the `GRAPHMEM_*` variables, and else uses `./graphmem.db`. An `embedder` takes
    the place of the configured model. The model is loaded when a text first needs a vector.

    `progress` gets a stage's name and the share of it that is done, for long work that no call asks for: the
    upgrade of an older store, and embedding the turns that a search is the first to need.

    A `writer` words the lessons of `learn`. It is a function from messages to a text, or the URL of an
    OpenAI-compatible endpoint. With none, `GRAPHMEM_WRITER_URL` may name one.
    """

    def __init__(
        self,
        config: MemoryConfig | None = None,
        embedder: Embedder | None = None,
        *,
        progress: Progress | None = None,
        writer: Writer | str | None = None,
    ) -> None:
        config = (
            MemoryConfig.from_env() if config is None else checks.instance("config", config, MemoryConfig)
        )
        writer = checked_writer(writer)
        self._core = Core(config, checked_embedder(embedder), progress or unwatched)
        self._core.writer = writer
        self.reward = Rewards(self._core)
        self.experience = Experience(self._core)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if any(exception):  # Whoever pressed Ctrl-C is not kept waiting for snapshot files.
            self._core.in_use.clear()
        self.close()

    @property
    def config(self) -> MemoryConfig:
        return self._core.config

    def close(self) -> None:
        """It may take seconds: it saves large policies' snapshot files, and wipes what was erased."""
        self._core.close()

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
    ) -> RewardMemory:
        """Store one observation, and give its node. Sending it again, id and all, gives the stored one."""
        if state_key is None:
            checks.text("state_description", state_description)
        step = Step(
            state_description, action, reward, outcome=outcome, context=context, id=id, state_key=state_key
        )
        node = node_from_step(step, checks.name("policy", policy))
        return to_record(steps.record(self._core, node.policy, [node]).get(node.id, node))

    def record_traces(self, request: object, *, policy: str | None = None) -> TraceReport:
        """Store the model calls of an OTLP request: protobuf's bytes or message, or parsed OTLP/JSON.

        Spans may come in any order, and again. With no `policy`, a resource's `graphmem.policy` names it.
        """
        from graphmem.chats.traces import otlp  # Protobuf would only slow a first answer.
        from graphmem.chats.traces.losses import Losses, SpanBatch
        from graphmem.episodes import traces

        if not isinstance(request, SpanBatch):  # The server reads a large request span by span.
            request = SpanBatch(otlp.spans_of(otlp.request_of(request).resource_spans), Losses())
        return traces.record_spans(self._core, request, checks.optional_name("policy", policy))

    def policy(self, name: str = "default") -> Policy:
        """The planner's face of one decision domain."""
        return Policy(self._core, checks.name("policy", name))

    def policies(self) -> list[str]:
        """The names of the stored policies, in code point order."""
        return [head.policy for head in self._core.heads()]

    def list_policies(self) -> list[PolicyInfo]:
        """The same policies, each with its kind and settings."""
        return list(map(info_of, self._core.heads()))

    def last_written_policy(self) -> PolicyInfo | None:
        """The policy that last got new steps, however old their own times are.

        Where the store does not know that, it is the largest, and one of steps before one of lessons.
        """
        head = self._core.store.last_written() or max(
            self._core.heads(), key=lambda head: (head.kind == "steps", head.written), default=None
        )
        return info_of(head) if head else None

    def check_ready(self) -> None:
        """Load the model now, and raise unless the store answers and has that model's vectors."""
        self._core.embedding.check()

    def cache_info(self) -> CacheInfo:
        """Of the policies' tables, values and models, which `cache_mb` bounds."""
        return CacheInfo(policies=len(self._core.views), bytes=self._core.views.nbytes)

    def reembed(self, *, progress: Progress | None = None) -> int:
        """Move the store to this memory's model, in one switch at the end, and give the number of vectors.

        Interrupted, it leaves the store on its old model. Policies that had an analysis get a new one.
        """
        from graphmem.api.upkeep import model_switch  # It would only slow a first answer.

        return model_switch.reembed(self._core, progress or unwatched)
