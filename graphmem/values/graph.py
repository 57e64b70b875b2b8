"""The state graph: observations grouped into states, state-action pairs and outcomes."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import numpy as np

from graphmem.values import ages, arrays
from graphmem.values.arrays import Floats, Ints, Mask, Sources, sums

# Two stand-ins for a next state. Real states are numbered after them.
END = 0
UNFINISHED = 1
FIRST_STATE = 2

EVIDENCE_ROWS = 3


@dataclass(frozen=True, kw_only=True)
class Log:
    """The recorded steps as columns, with one row for each node in the order written.

    A row leads to its `next` state. If it is the source of links, it leads to their targets' states instead.
    Where a pair has `favoured` rows, all of its other rows together weigh half as much as one of those.
    """

    state: Ints
    action: Ints
    reward: Floats
    next: Ints
    time: Ints  # In microseconds.
    link_source: Ints
    link_target: Ints
    favoured: Mask | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Graph:
    """The states that were acted in, as flat arrays.

    Each state has a run of state-action pairs, and each pair has a run of outcomes.
    """

    states: Ints
    pair_starts: Ints

    action: Ints
    count: Ints
    weight: Floats  # The effective count, which decay lowers.
    mean_reward: Floats
    # A backup takes both off its Q. They are 0 but in the graphs of wary values.
    luck: Floats
    margin: Floats
    newest: Floats  # When it was last seen, in half-lives; 0 without decay.
    evidence: Ints  # Its latest rows, newest first, padded with -1.
    outcome_starts: Ints

    next: Ints
    reward: Floats
    share: Floats  # Of its pair's weight, unfinished steps included.
    seen: Ints

    @cached_property
    def pair_owner(self) -> Ints:
        """Each pair's place in `states`."""
        return arrays.owners(self.pair_starts)

    @cached_property
    def outcome_pair(self) -> Ints:
        return arrays.owners(self.outcome_starts)

    @cached_property
    def varied(self) -> Mask:
        """Whether each pair has shown more than one outcome."""
        return sums((self.next != UNFINISHED).astype(np.int64), self.outcome_starts) > 1

    @cached_property
    def support(self) -> Floats:
        """Each pair's `weight`, minus the weight of its steps whose outcome nobody saw."""
        is_seen = self.next != UNFINISHED
        return self.weight if is_seen.all() else self.weight * sums(self.share * is_seen, self.outcome_starts)

    @cached_property
    def sample(self) -> Floats:
        """The sample size behind each pair's Q. A pair with no seen outcome counts its rewards alone."""
        return np.where(self.support > 0, np.maximum(self.support, 1), self.weight)

    @cached_property
    def flow(self) -> Floats:
        """Each outcome's chance. An unfinished step hands its share to its pair's other outcomes, if any."""
        finished = self.share * (self.next != UNFINISHED)
        total = sums(finished, self.outcome_starts)[self.outcome_pair]
        return np.where(total > 0, arrays.ratio(finished, total, 0), self.share)

    @cached_property
    def allowance(self) -> Floats:
        """What a backup takes off each pair's Q."""
        return self.luck + self.margin

    @cached_property
    def keys(self) -> Ints:
        """Each pair's `state << 32 | action`. They ascend if the states do."""
        return np.asarray(self.states[self.pair_owner] << 32 | self.action)

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.states[self.pair_owner[self.outcome_pair]], self.next)

    @property
    def nbytes(self) -> int:
        return 24 * len(self.states) + 128 * len(self.action) + 48 * len(self.next)

    def scanned_sources(self, states: Ints) -> Ints:
        """As `sources.of`, with no index: for a small graph that is asked only a few times."""
        outcomes = np.flatnonzero(arrays.among(self.next, states))
        pairs = self.outcome_starts.searchsorted(outcomes, "right") - 1
        return np.asarray(self.states[self.pair_starts.searchsorted(pairs, "right") - 1])

    def take(self, places: Ints) -> "Graph":
        """The subgraph of the states at those `places` in `self.states`, in that order."""
        pairs, pair_starts = arrays.gather(self.pair_starts, places)
        outcomes, outcome_starts = arrays.gather(self.outcome_starts, pairs)
        return Graph(
            states=self.states[places],
            pair_starts=pair_starts,
            outcome_starts=outcome_starts,
            **{name: getattr(self, name)[pairs] for name in _OF_PAIRS},
            **{name: getattr(self, name)[outcomes] for name in _OF_OUTCOMES},
        )

    def only(self, pairs: Ints) -> "Graph":
        """The subgraph of the pairs at those ascending places. A state that has none of them is left out."""
        outcomes, outcome_starts = arrays.gather(self.outcome_starts, pairs)
        owners = self.pair_owner[pairs]
        pair_starts = arrays.runs_of(owners)
        return Graph(
            states=self.states[owners[pair_starts[:-1]]],
            pair_starts=pair_starts,
            outcome_starts=outcome_starts,
            **{name: getattr(self, name)[pairs] for name in _OF_PAIRS},
            **{name: getattr(self, name)[outcomes] for name in _OF_OUTCOMES},
        )

    def in_order(self) -> "Graph":
        """The same graph, with its states in ascending order."""
        is_sorted = (self.states[1:] > self.states[:-1]).all()
        return self if is_sorted else self.take(self.states.argsort())

    def select(self, states: Ints) -> "Graph":
        """The subgraph of those `states` that this graph has. `self.states` must be in ascending order."""
        places, found = arrays.find(self.states, states)
        if len(states) == 1 and found[0]:  # Most questions are about one state.
            return self._between(places.item(), places.item() + 1)
        return self.take(places[found])

    def _between(self, start: int, stop: int) -> "Graph":
        """The subgraph of the states from the place `start` up to `stop`, as slices of this one's arrays."""
        first, end = self.pair_starts.item(start), self.pair_starts.item(stop)
        starts = self.outcome_starts[first : end + 1]
        outcomes = slice(starts.item(0), starts.item(-1))
        return Graph(
            states=self.states[start:stop],
            pair_starts=self.pair_starts[start : stop + 1] - first,
            outcome_starts=starts - outcomes.start,
            **{name: getattr(self, name)[first:end] for name in _OF_PAIRS},
            **{name: getattr(self, name)[outcomes] for name in _OF_OUTCOMES},
        )

    def __add__(self, other: "Graph") -> "Graph":
        if not len(self.states) or not len(other.states):
            return self if len(self.states) else other
        return Graph(
            pair_starts=np.concatenate([self.pair_starts[:-1], other.pair_starts + len(self.action)]),
            outcome_starts=np.concatenate([self.outcome_starts[:-1], other.outcome_starts + len(self.next)]),
            **{
                name: np.concatenate([getattr(self, name), getattr(other, name)])
                for name in ("states", *_OF_PAIRS, *_OF_OUTCOMES)
            },
        )

    def replacing(self, states: Ints, replacement: "Graph") -> "Graph":
        """A graph without `states`, which must be in ascending order, and with those of `replacement`."""
        kept = np.flatnonzero(~arrays.find(states, self.states)[1])
        if len(states) and len(kept) == self.states.searchsorted(states[0]):  # As when an episode goes on.
            return self._between(0, len(kept)) + replacement.in_order()
        both = self + replacement
        places = np.concatenate([kept, np.arange(len(self.states), len(both.states))])
        return both.take(places[np.argsort(both.states[places], kind="stable")])


_OF_PAIRS = ("action", "count", "weight", "mean_reward", "luck", "margin", "newest", "evidence")
_OF_OUTCOMES = ("next", "reward", "share", "seen")


def build_graph(log: Log, rows: Ints, half_life: timedelta | None = None, nodes: Ints | None = None) -> Graph:
    """Build the graph of the log's `rows`, which must be in ascending order.

    `nodes` pools states: it maps each state number to the number that stands for it in the graph.
    """

    def pooled(states: Ints) -> Ints:
        return states if nodes is None else nodes[states]

    pair_keys = pooled(log.state[rows]) << 32 | log.action[rows]
    order = np.argsort(pair_keys, kind="stable")
    rows, row_starts = rows[order], arrays.runs_of(pair_keys[order])
    pair_of, firsts = arrays.owners(row_starts), rows[row_starts[:-1]]
    weight, newest = np.ones(len(rows)), np.zeros(len(firsts))
    if half_life:
        moments = ages.in_half_lives(log.time[rows], half_life)
        newest = arrays.reduce_runs(np.fmax, moments, row_starts)
        weight = ages.faded(moments, newest[pair_of])
    if log.favoured is not None:
        is_own = log.favoured[rows]
        own, others = (
            arrays.reduce_runs(np.maximum, weight * is_own, row_starts),
            sums(weight * ~is_own, row_starts),
        )
        scaling = np.where(own > 0, np.minimum(arrays.ratio(own / 2, others, 1), 1), 1)
        weight = weight * np.where(is_own, 1, scaling[pair_of])
    total = sums(weight, row_starts)
    share = weight / total[pair_of]

    members, next, fan = _branches(log, rows)
    next, owners = pooled(next), pooled(log.state[firsts])
    keys, reward = pair_of[members] << 32 | next, log.reward[rows[members]]
    order = np.argsort(keys, kind="stable")
    starts = arrays.runs_of(keys[order], reward[order])
    if len(starts) > len(arrays.runs_of(keys[order])):
        order = np.lexsort((reward, keys))
        starts = arrays.runs_of(keys[order], reward[order])
    members, outcomes = members[order], order[starts[:-1]]
    # A node with two edges into one state has still seen it only once.
    sightings = arrays.runs_of(keys[order], members)

    pair_starts = arrays.runs_of(owners)
    latest = row_starts[1:, None] - 1 - np.arange(EVIDENCE_ROWS)
    return Graph(
        states=owners[pair_starts[:-1]],
        pair_starts=pair_starts,
        action=log.action[firsts],
        count=np.diff(row_starts),
        weight=total**2 / sums(weight**2, row_starts),
        mean_reward=sums(weight * log.reward[rows], row_starts) / total,
        luck=np.zeros(len(firsts)),
        margin=np.zeros(len(firsts)),
        newest=newest,
        evidence=np.where(latest >= row_starts[:-1, None], rows[np.maximum(latest, 0)], -1),
        outcome_starts=arrays.runs_of(keys[outcomes] >> 32),
        next=next[outcomes],
        reward=reward[outcomes],
        share=sums(share[members] / fan[members], starts),
        seen=np.diff(starts if len(sightings) > len(members) else sightings.searchsorted(starts)),
    )


def _branches(log: Log, rows: Ints) -> tuple[Ints, Ints, Ints]:
    """The transitions out of `rows`, as three arrays.

    They are each transition's place in `rows`, its next state, and each row's number of transitions.
    """
    follows_links = np.zeros(len(log.state), bool)
    follows_links[rows] = True
    picked = np.flatnonzero(follows_links[log.link_source])
    links = arrays.distinct(log.link_source[picked] << 32 | log.link_target[picked])
    place = np.empty(len(log.state), np.int64)
    place[rows] = np.arange(len(rows))
    sources = place[links >> 32]
    fan = np.bincount(sources, minlength=len(rows))
    unlinked = np.flatnonzero(fan == 0)
    next = np.concatenate([log.next[rows[unlinked]], log.state[links & 0xFFFFFFFF]])
    return np.concatenate([unlinked, sources]), next, np.maximum(fan, 1)
