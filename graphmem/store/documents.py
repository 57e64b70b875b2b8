"""What crosses the Store protocol. Everything in here has been validated already."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from graphmem.embedders.protocol import Vectors
from graphmem.records.maps import PolicyMap
from graphmem.records.report_parts import Habit
from graphmem.records.steps import EpisodeKind, PolicyKind
from graphmem.values.parts import Parts

# Only the first two are searched. An analysis keeps the other two, so as not to embed them again.
VectorKind = Literal["state", "observation", "action", "dead_end"]

# The integer is a signed 64-bit digest that covers the policy's name, so it is unique across the store.
VectorKey = tuple[VectorKind, int]


@dataclass(slots=True, kw_only=True)
class Node:
    """A reward node. Times are microseconds since 1970 in UTC; `context` and `valid_actions` are JSON text.

    `state_id` and `observation_id` are the keys of its vectors. The store assigns `position`. `version` goes
    up with each update. `initial_q`, `uses` and `rated_at` (the last feedback) belong to MemRL triplets.
    A node is a chat's turn if it has a `turn`: the JSON of `turns.TurnFacts`. A triplet may have a `lesson`:
    the JSON of `lesson_facts.LessonFacts`.
    """

    id: str
    policy: str
    position: int = -1
    version: int = 0
    fingerprint: str = ""
    state: str
    state_key: str | None = None
    state_id: int = 0
    action: str
    reward: float
    final_reward: float | None = None
    next_state: str | None = None
    next_state_key: str | None = None
    next_state_id: int | None = None
    terminated: bool = False
    truncated: bool = False
    episode: str | None = None
    index: int | None = None
    valid_actions: str | None = None
    outcome: str = ""
    observation_id: int = 0
    context: str = "{}"
    created_at: int = 0
    initial_q: float | None = None
    uses: int = 0
    rated_at: int | None = None
    turn: str | None = None
    lesson: str | None = None

    @property
    def total_reward(self) -> float:
        return self.reward + (self.final_reward or 0.0)

    @property
    def is_end(self) -> bool:
        return self.terminated or self.truncated


@dataclass(slots=True, kw_only=True)
class EpisodeRecord:
    """What is stored once for an episode. Its steps are nodes, and a chat's messages lie with those.

    - `name` is the id under which it was sent. It differs from `id` if it was kept under a derived id.
    - `version` is random, fits a double, and changes with each write to the episode.
    - `size` counts its nodes. It is 0 for a chat that has had advice and no turn yet.
    - `context`, as JSON, and `rating` are those of a chat. Its nodes carry copies, for values and queries.
    - `opening` is a digest of a chat's request. `ending` is one of its last turn, or of a planner's steps.
    - `held_out` is its arm of a holdout, drawn at `assigned_at` under the share `holdout`.
    - `lessons` is a JSON list of those that it was shown, or that were withheld: see `draws.Draw`.
    - `origin` is the file or trace that it came from, and `forked_from` the rated chat that it is an edit of,
      or the session that it is a fork of.
    """

    policy: str
    id: str
    name: str
    kind: EpisodeKind
    version: int = 0
    size: int = 0
    context: str = "{}"
    rating: float | None = None
    started_at: int = 0
    updated_at: int = 0
    opening: int = 0
    ending: int = 0
    held_out: bool | None = None
    holdout: float | None = None
    assigned_at: int | None = None
    lessons: str = "[]"
    origin: str | None = None
    forked_from: str | None = None


Role = Literal["user", "result", "error", "success", "agent"]


class Message(NamedTuple):
    """A whole text of a chat, less credentials.

    A turn has one message of the `agent`: its reply, tools and arguments, as a text to search. What the agent
    heard lies before and after that one. A `result` is an `error` or a `success` where a flag or an exit code
    told which.
    """

    role: Role
    text: str


class Tombstone(NamedTuple):
    """All that is left of a forgotten episode: signed 64-bit digests of its name, and of how it opened."""

    name: int
    opening: int


class Edge(NamedTuple):
    """A transition between two nodes, by id. All three fields make up its identity."""

    source: str
    target: str
    action: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Head:
    """Where a policy stands.

    `epoch` differs each time a policy of this name is created. `revision` counts its batches, `written` the
    positions given out (from 0), and `removals` the batches that were `removing`. `analyzed` is the
    revision that stored its analysis, or 0. `kind` is `None` until the first node. `settings` is flat JSON.
    A name in it that has a colon is not one of `PolicySettings`, but a rule or a bookmark of `learn`.
    """

    policy: str
    kind: PolicyKind | None
    settings: dict[str, Any]
    epoch: str
    revision: int
    written: int
    removals: int
    analyzed: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Space:
    """Which embedder made the store's vectors. `id` is random, and changes with each re-embedding."""

    id: str
    model: str
    method: str
    probe: list[float]


@dataclass(frozen=True, slots=True, kw_only=True)
class Survey:
    """What a writer must know, from one snapshot.

    `nodes` and `vectors` are those asked for that exist, in any policy. `tails` gives, for each episode
    asked for that has steps, the one with the highest index, and `episodes` has the records that exist.
    """

    head: Head | None
    nodes: dict[str, Node]
    vectors: set[VectorKey]
    tails: dict[str, Node]
    episodes: dict[str, EpisodeRecord]
    request_seen: bool


@dataclass(slots=True, kw_only=True)
class Batch:
    """One atomic, durable write to one policy, which it creates if need be.

    It is stale, and changes nothing, if any of these holds:

    - it has a `base`, and the policy's `epoch` is another;
    - the policy has another `kind`;
    - a node in `expected` (id to version) is missing or has another version;
    - an update, an edge or a message names a node that is gone;
    - an episode in `expected_episodes` has another version, where `None` stands for having no record;
    - a node in `inserts` has a taken id, or an episode and index that are taken once `deletes` and `updates`
      are applied;
    - a vector in `needed_vectors` is missing;
    - it `copies_texts`, and the policy's `removals` are not `base`'s (or 0, with no `base`);
    - its `request_id` was used before, in any policy that still exists.

    So a write conflicts only with changes to what it rests on.
    """

    policy: str
    base: Head | None
    kind: PolicyKind | None = None
    expected: dict[str, int] = field(default_factory=dict)
    expected_episodes: dict[str, int | None] = field(default_factory=dict)
    # Stored vectors that its nodes use. They can be gone only if the revision is no longer `base`'s.
    needed_vectors: list[VectorKey] = field(default_factory=list)
    # Set if it holds anything that was derived from the texts of nodes that are not in `expected`.
    copies_texts: bool = False
    request_id: str | None = None

    # They take the policy's next positions, in order.
    inserts: list[Node] = field(default_factory=list)
    # Whole nodes, at their stored positions. One may move to an episode that has no nodes, or that loses all
    # of its own in this batch: two episodes may even swap their ids.
    updates: list[Node] = field(default_factory=list)
    # Their edges and messages go with them.
    deletes: list[Node] = field(default_factory=list)
    # Both ends are in this policy, stored or among `inserts`. One that exists is left alone.
    edges: list[Edge] = field(default_factory=list)
    # Stored edges that go. Each must be among `edges` with another action, since readers keep the link.
    relabelled: list[Edge] = field(default_factory=list)

    # By the id of a node that is stored or among `inserts`: all of its messages, in place of any stored ones.
    # Every turn has some.
    messages: dict[str, list[Message]] = field(default_factory=dict)

    # Whole records, in place of any stored ones with their ids.
    episodes: list[EpisodeRecord] = field(default_factory=list)
    # The ids of records to remove, none of which is among `episodes`. Their `traces` go with them.
    dropped_episodes: list[str] = field(default_factory=list)
    # By the id of a trace: the episode that its spans belong to.
    traces: dict[str, str] = field(default_factory=dict)
    # One that exists is left alone.
    tombstones: list[Tombstone] = field(default_factory=list)
    # The `name`s of tombstones to remove.
    unforgotten: list[int] = field(default_factory=list)

    # Set for an erasure: nothing in the store, its search index or its files may keep a copy of what went, in
    # this batch or an earlier one. An edit of a chat deletes nodes and releases vectors without it.
    removing: bool = False
    # Set if only vectors go, of texts that stay. There is then nothing to wipe from the file.
    keeps_texts: bool = False
    # Removed before `vectors` are added.
    drop_vectors: list[VectorKey] = field(default_factory=list)
    # State and observation vectors, removed unless a node has that id once this batch is applied.
    release_vectors: list[VectorKey] = field(default_factory=list)
    # One that exists is left alone. They belong to `space`.
    vectors: dict[VectorKey, Vectors] = field(default_factory=dict)
    space: str | None = None

    # Merged into the stored ones.
    settings: dict[str, Any] = field(default_factory=dict)
    # The names of stored settings to remove, none of which is among `settings`.
    dropped_settings: list[str] = field(default_factory=list)
    # Replaces the stored one. It is opaque, holds no user's text, and may take tens of megabytes.
    analysis: bytes | None = None

    @property
    def adds_steps(self) -> bool:
        return self.kind == "steps" and bool(self.inserts)


class Row(NamedTuple):
    """The part of a node that values need. Stores may give plain tuples in this order."""

    position: int
    id: str
    state_id: int
    state: str
    state_key: str | None
    action: str
    total_reward: float
    next_state_id: int | None
    next_state: str | None
    next_state_key: str | None
    terminated: bool
    truncated: bool
    episode: str | None
    created_at: int
    valid_actions: str | None
    is_turn: bool


class StepTexts(NamedTuple):
    """A step's `context` as JSON, and its `texts`: its state, key, action, outcome and next state."""

    position: int
    context: str
    texts: Sequence[str | None]


@dataclass(frozen=True, slots=True, kw_only=True)
class Changes:
    """How to get from an earlier head to `head`, from one snapshot.

    With `reset`, forget everything first. `rows` are new or updated, by ascending position. `links` are the
    source and target positions of new edges. `removed` are positions, whose edges went with them.
    """

    head: Head
    reset: bool
    rows: list[Row]
    links: list[tuple[int, int]]
    removed: list[int]


class Recipe(NamedTuple):
    """A `kind` of extract, and a 32-bit `number` that changes with the way in which it is made."""

    kind: str
    number: int


class Extract(NamedTuple):
    """What an index needs of one chat, as `data` that was made from that `version` of its `episode`."""

    recipe: Recipe
    episode: str
    version: int
    data: bytes


class Saved(NamedTuple):
    """A snapshot file's arrays, as of `head`. `roomy` has them with room to grow at their ends."""

    head: Head
    parts: Parts
    roomy: Parts


class Hit(NamedTuple):
    state_id: int
    similarity: float


class ActionTotals(NamedTuple):
    """An action's `reward + final_reward`, over some nodes."""

    action: str
    nodes: int
    total: float
    lowest: float
    highest: float


class PublishedState(NamedTuple):
    """A vertex of the published graph. A dead end has no value and no best action."""

    text: str
    key: str | None
    value: float | None
    best_action: str | None
    wordings: Sequence[str] = ()  # A situation's.


class PublishedMove(NamedTuple):
    """An edge of it. Its ends are places in the list of states, or else how the path stops."""

    source: int
    target: int | Literal["end", "unfinished"]
    action: str
    probability: float
    q: float
    observations: int
    mean_reward: float


class PublishedGraph(NamedTuple):
    states: Sequence[PublishedState]
    moves: Sequence[PublishedMove]


class PublishedMap(NamedTuple):
    """A policy's map, with the habits that its start shows."""

    map: PolicyMap
    habits: Sequence[Habit]


class MapView(NamedTuple):
    """What to enter in the viewer's settings."""

    start: str
    depth: int
