"""A table's columns at one revision, to work on without holding up the policy's readers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphmem.records.steps import PolicySettings
from graphmem.values.arrays import Floats, Ints, Mask
from graphmem.values.backup import Values, back_up
from graphmem.values.graph import END, Log, build_graph
from graphmem.values.lookahead import nothing_ahead

NO_EPISODE = 0


@dataclass(frozen=True, kw_only=True, eq=False)
class Steps:
    """A policy's steps by row. `counted` marks those that values rest on.

    `states` is the number of state numbers in use.
    """

    log: Log
    counted: Mask
    position: Ints
    episode: Ints
    offer: Ints
    ended: Mask
    states: int
    settings: PolicySettings

    @cached_property
    def runs(self) -> Ints:
        """Each row's episode, where a step that has none is one of its own."""
        alone = self.episode.max(initial=0) + 1 + np.arange(len(self.episode))
        return np.where(self.episode == NO_EPISODE, alone, self.episode)

    def values(self) -> Values:
        """Back up the counted steps from scratch."""
        graph = build_graph(self.log, np.flatnonzero(self.counted), self.settings.half_life)
        return back_up(graph, nothing_ahead(self.states), self.settings.discount)

    def returns(self) -> Floats:
        """For each row, the discounted rewards from there to its episode's end, or NaN if that is unknown.

        A step with no episode goes on by its transition, if it has just one.
        """
        log, size = self.log, len(self.counted)
        # Two more rows stand for the end, and for the unknown.
        end, unknown = size, size + 1
        following = np.full(size + 2, unknown)
        rows = np.flatnonzero(self.counted & (self.episode != NO_EPISODE))
        rows = rows[np.argsort(self.episode[rows], kind="stable")]
        goes_on = (self.episode[rows[:-1]] == self.episode[rows[1:]]) & ~self.ended[rows[:-1]]
        following[rows[:-1][goes_on]] = rows[1:][goes_on]
        links = np.bincount(log.link_source, minlength=size)
        is_followed = (links[log.link_source] == 1) & (self.episode[log.link_source] == NO_EPISODE)
        following[log.link_source[is_followed]] = log.link_target[is_followed]
        following[:size][(log.next == END) & (links == 0)] = end
        following[:size][~self.counted], following[end] = unknown, end

        totals, discount = np.append(log.reward, [0, 0]), self.settings.discount
        # Each round doubles the length of the path that is summed.
        for _ in range(size.bit_length() + 1):
            if following.min() >= end:
                break
            totals, following, discount = (
                totals + discount * totals[following],
                following[following],
                discount**2,
            )
        return np.where(following[:size] == end, totals[:size], np.nan)
