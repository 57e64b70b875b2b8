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
    """An experience memory on one store.

    Use it in a `with` block, or call `close`. Threads may share a memory, and processes may share a store. A
    read sees every write that was acknowledged before it. After a fork, open a new memory.

    Every call raises `InvalidInputError` for a bad argument, and `StoreError` if the store cannot be used. A
    call that embeds a text raises `EmbedderError` if the embedder fails.

    Args:
        config: The store and the embedder to use. By default, the `GRAPHMEM_*` variables decide, and the
            store is `./graphmem.db` if they name none.
        embedder: An embedder to use instead of `config.embedding_model`. That model is otherwise loaded when
            a text first needs a vector.
        progress: A function that gets a stage's name and the share of it that is done. It reports long work
            that you did not ask for, such as the upgrade of an older store.
        writer: A language model that words the lessons of `learn`. It is a function from messages to a text,
            or the URL of an OpenAI-compatible endpoint. By default it is the endpoint that
            `GRAPHMEM_WRITER_URL`, `GRAPHMEM_WRITER_MODEL` and `GRAPHMEM_WRITER_KEY` name, if any.

    Attributes:
        reward: The calls that read and write single steps.
        experience: The calls that write and retrieve lessons, as in MemRL.

    Raises:
        NotFoundError: The store does not exist, and `config.create` is false.

    Examples:
        >>> from graphmem import AgentMemory, MemoryConfig, Step
        >>> with AgentMemory(MemoryConfig(path=":memory:")) as mem:
        ...     policy = mem.policy("on-call")
        ...     ids = policy.record_steps([
        ...         Step("memory is leaking", "restart", 1, episode="monday"),
        ...         Step("it crashed at peak time", "apologise", -10, episode="monday", terminated=True),
        ...         Step("memory is leaking", "debug", -1, episode="friday"),
        ...         Step("the leak is found", "patch", 5, episode="friday", terminated=True),
        ...     ])
        ...     advice = policy.best_action("memory is leaking")
        >>> advice.action, advice.value
        ('debug', 3.75)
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
        """The settings that this memory was opened with."""
        return self._core.config

    def close(self) -> None:
        """Close the store.

        This may take seconds, to wipe erased data and to save what lets a large policy open quickly.
        """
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
        """Store one step that belongs to no episode, and give the stored step.

        Args:
            state_description: The state, in words. It may be `None` if you give a `state_key`.
            action: What the agent did.
            reward: What the action earned. Higher is better.
            outcome: What happened, in words.
            policy: The name of the policy.
            context: Your own data about the step, as JSON values by name.
            id: An id that makes a retry safe: a step with the same id and content is stored once.
            state_key: A stable name for a state whose text varies.

        Raises:
            ConflictError: Another step has that id, or the policy holds lessons.
        """
        if state_key is None:
            checks.text("state_description", state_description)
        step = Step(
            state_description, action, reward, outcome=outcome, context=context, id=id, state_key=state_key
        )
        node = node_from_step(step, checks.name("policy", policy))
        return to_record(steps.record(self._core, node.policy, [node]).get(node.id, node))

    def record_traces(self, request: object, *, policy: str | None = None) -> TraceReport:
        """Store the language-model calls in OpenTelemetry spans as chats.

        Spans may arrive in any order, and more than once.

        Args:
            request: An OTLP request, as protobuf bytes, a protobuf message or parsed OTLP/JSON.
            policy: The policy to write to. By default, the resource attribute `graphmem.policy` names it.
        """
        from graphmem.chats.traces import otlp  # Protobuf would only slow a first answer.
        from graphmem.chats.traces.losses import Losses, SpanBatch
        from graphmem.episodes import traces

        if not isinstance(request, SpanBatch):  # The server reads a large request span by span.
            request = SpanBatch(otlp.spans_of(otlp.request_of(request).resource_spans), Losses())
        return traces.record_spans(self._core, request, checks.optional_name("policy", policy))

    def policy(self, name: str = "default") -> Policy:
        """The policy with that name. It need not exist yet: its first write creates it."""
        return Policy(self._core, checks.name("policy", name))

    def policies(self) -> list[str]:
        """The names of the stored policies, in code point order."""
        return [head.policy for head in self._core.heads()]

    def list_policies(self) -> list[PolicyInfo]:
        """The stored policies, each with its kind and settings, in code point order of their names."""
        return list(map(info_of, self._core.heads()))

    def last_written_policy(self) -> PolicyInfo | None:
        """The policy that most recently got new steps, or `None` if the store has no policy.

        If the store does not know which policy that was, this gives the largest one. A policy of steps then
        comes before a policy of lessons.
        """
        head = self._core.store.last_written() or max(
            self._core.heads(), key=lambda head: (head.kind == "steps", head.written), default=None
        )
        return info_of(head) if head else None

    def check_ready(self) -> None:
        """Load the embedder now, and check that the store answers.

        Raises:
            EmbedderMismatchError: The store's vectors come from another embedder.
            StoreUnavailableError: The store does not answer.
        """
        self._core.embedding.check()

    def cache_info(self) -> CacheInfo:
        """How many policies this process has cached, and their size. `cache_mb` limits that size."""
        return CacheInfo(policies=len(self._core.views), bytes=self._core.views.nbytes)

    def reembed(self, *, progress: Progress | None = None) -> int:
        """Embed the whole store again with this memory's embedder, and give the number of vectors.

        The store switches to the new vectors at the very end, so an interrupted call leaves it on its old
        embedder. Each policy that had an analysis gets a new one.

        Args:
            progress: A function that gets a stage's name and the share of it that is done.
        """
        from graphmem.api.upkeep import model_switch  # It would only slow a first answer.

        return model_switch.reembed(self._core, progress or unwatched)
