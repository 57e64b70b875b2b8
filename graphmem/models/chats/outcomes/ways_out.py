"""What to try where like runs keep failing. An agent that is only told what failed mostly fails another way."""

import re
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import numpy as np

from graphmem.chats.actions import Deed
from graphmem.chats.chat import CUT, Chat, tools_of
from graphmem.models.chats.calls import deed_hash
from graphmem.models.chats.outcomes import stages
from graphmem.models.chats.outcomes.like_turns import LEAST_WEIGHT, LikeTurns
from graphmem.models.chats.outcomes.moves import Moves
from graphmem.models.chats.outcomes.options import Option
from graphmem.models.chats.outcomes.pool import Matrix
from graphmem.models.chats.tokens import name_words
from graphmem.models.model import LogView

# A move is advised from this cautious worth on. A last call that is under `_SURE` may be a guess.
GOOD, _SURE = 0.45, 0.7
_MOST_LOOKS, _ENOUGH_NEWS = 2, 0.5
# The logarithm of a tool's promise, for each unit of its name's cosine, of its news, and of failed runs.
_PER_COSINE, _PER_NEWS, _PER_FAILED_LOOK, _PER_FAILED_ENDING = 8, 3, 0.3, 3
# A tool whose name sounds as if it cannot be undone is suggested only where that name fits the request.
_DRASTIC = re.compile(
    r"\b(?:delete|destroy|drop|erase|format|kill|pay|purge|remove|terminate|transfer|wipe)\b"
)
_FITS = 0.25
_SHOWN = 8
_MOST_TOOLS = 200


class WayOut(NamedTuple):
    """A `tool` to try, though no like run shows that it works here.

    A `look` may show what to do, an `ending` has not failed in like runs as others have, and a `step` may
    spare the `refused` tool its error. So many like `runs` bear on it, of which so many `failed`. `row` is a
    turn whose `argument` has the value to try, if one matters.
    """

    tool: str
    purpose: Literal["look", "ending", "step"]
    runs: int
    failed: int
    refused: str | None = None
    row: int | None = None
    argument: int = 0


def way_out(
    log: LogView, like: LikeTurns, moves: Moves, options: Sequence[Option], chat: Chat, tools: Collection[str]
) -> WayOut | None:
    """`None` where a move is known to work, or where the choice of tool does not seem to be what fails."""
    if like.request is None or not like.trust.calls_decide:
        return None
    best = max(options, key=lambda each: each.cautious, default=None)
    worth = best.cautious if best else 0
    is_guess = best is not None and best.is_ending and worth < _SURE and best.runs * (1 - best.chance) > 0.7
    if worth >= GOOD and not is_guess:
        return None
    search = _Search(log, like, moves, chat, sorted(tools)[:_MOST_TOOLS])
    if not search.is_called_for:
        return None
    found = search.past_the_error() or search.look()
    return found or (
        None
        if worth > 0.5 or (worth >= GOOD and not chat.turns)
        else search.ending([each.move for each in options if each.is_failing])
    )


class _Search:
    """Weighs the tools that the asker has not called yet. Each array has an item for each of `_tools`."""

    def __init__(self, log: LogView, like: LikeTurns, moves: Moves, chat: Chat, tools: list[str]) -> None:
        self._log, self._like, self._moves, self._chat, pool = log, like, moves, chat, like.pool
        self._pool, cost = pool, stages.cost_of(like.relevant)
        self._runs = like.of_run * np.exp(-stages.conflicts(pool, cost, np.array([-1]))[0])
        self._failures = self._runs * (1 - pool.rating)
        counted = self._runs >= max(LEAST_WEIGHT, 0.4 * self._runs.max())
        self._counts = int(counted.sum()), int((pool.rating[counted] < 0.5).sum())

        places = {deed: place for place, deed in enumerate(pool.deeds.tolist())}
        self._place_of = lambda tool: places.get(deed_hash(Deed((tool,))), -1)
        done = pool.done[-1] > 0
        self._tools = [tool for tool in tools if (at := self._place_of(tool)) < 0 or not done[at]]
        self._deed = np.array(list(map(self._place_of, self._tools)), np.int64)
        went_through = ~pool.calls.erred
        endings, calls = (
            np.bincount(pool.deed, w, len(pool.deeds)) for w in (went_through & pool.is_ending, went_through)
        )
        self._ends = (endings + 0.6) / (calls + 1) >= 0.5
        self._is_look = ~self._ends[self._deed] & (self._deed >= 0)
        # A shell's one tool stands for all its programs, and those are not to be guessed.
        is_shell = np.bincount(pool.action, minlength=len(log.names.action_names)) > 0
        shells = {name for name, used in zip(log.names.action_names, is_shell, strict=False) if used}
        self._is_open = np.array(
            [at >= 0 or t not in shells for t, at in zip(self._tools, self._deed, strict=True)]
        )
        # One failure is reason to guess only where other runs have shown that the calls decide.
        is_enough = self._counts[1] >= (1 if len(pool.episodes) >= _SHOWN else 2)
        self.is_called_for = bool(self._is_open.any() and is_enough and self._failures.sum() >= 0.5)
        if self.is_called_for:
            self._promise = self._promises()

    def look(self) -> WayOut | None:
        """The look that is likeliest to tell something, unless the asker has learned enough."""
        pool, runs = self._pool, self._runs
        spread = (pool.share * (1 - pool.share)) @ pool.by_source
        could = np.vstack([pool.run_done, pool.done[-1]])
        surprise = (pool.news**2 @ pool.by_source - spread * could) / (spread + 1)
        if len(self._chat.turns) >= _MOST_LOOKS or surprise[-1].max() >= _ENOUGH_NEWS:
            return None
        share = (runs @ pool.run_seen) / (runs @ pool.could_see + 0.5)
        parting = (self._like.relevant * (self._like.relevant > 0.4) * share * (1 - share)) @ pool.by_source
        news = (runs @ surprise[:-1]) / (runs @ pool.run_done + 0.7) + parting
        promise = _PER_NEWS * news - _PER_FAILED_LOOK * (self._failures @ pool.run_done)
        best = self._best(promise[self._deed], self._is_look)
        return None if best is None else WayOut(self._tools[best], "look", *self._counts)

    def ending(self, failing: list[int]) -> WayOut | None:
        """The last call with the most promise of those that like runs have not failed with."""
        pool, moves = self._pool, self._moves
        ended = moves.of_turn[pool.last_call]
        failed, won = (
            np.bincount(ended, w, len(moves.turn)) for w in (self._failures, self._runs * pool.rating)
        )
        blame = _PER_FAILED_ENDING * failed / (1 + won)
        blame[failing] = np.inf
        least = {
            int(pool.deed[moves.turn[move]]): move for move in np.argsort(-blame, kind="stable").tolist()
        }
        move = np.array([least.get(deed, -1) for deed in self._deed.tolist()])
        if (best := self._best(np.where(move >= 0, -blame[move], 0), ~self._is_look)) is None:
            return None
        tool, argument = self._tools[best], int(moves.argument[move[best]]) if move[best] >= 0 else 0
        row = int(pool.rows[moves.turn[move[best]]]) if argument else None
        return self._step_for(tool, is_refused=False) or WayOut(
            tool, "ending", *self._counts, None, row, argument
        )

    def past_the_error(self) -> WayOut | None:
        last = tools_of(self._chat.turns[-1].action) if self._chat.turns else []
        return (
            self._step_for(last[0], is_refused=True) if len(last) == 1 and self._pool.done[-1, -1] else None
        )

    def _step_for(self, tool: str, *, is_refused: bool) -> WayOut | None:
        """A step that came before each of the tool's calls that went through, and before none that did not."""
        pool = self._pool
        calls = np.flatnonzero((pool.deed == self._place_of(tool)) & pool.is_whole)
        erred, before = pool.calls.erred[calls], pool.done[calls] > 0
        may_help = before[~erred].all(axis=0) & ~before[erred].any(axis=0)
        may_help[-1] = False
        if not is_refused and (not erred.any() or (may_help & (pool.done[-1] > 0)).any()):
            return None
        best = self._best(np.zeros(len(self._tools)), self._is_look & may_help[self._deed])
        return None if best is None else WayOut(self._tools[best], "step", *self._counts, refused=tool)

    def _best(self, promise: Matrix, among: np.ndarray) -> int | None:
        total = np.where(among & self._is_open, self._promise + promise, -np.inf).round(3)
        return int(total.argmax()) if np.isfinite(total.max()) else None

    def _promises(self) -> Matrix:
        """The logarithm of how well each tool's name fits the request, and the unusual results so far."""
        pool, names = self._pool, [" ".join(name_words(tool)) for tool in self._tools]
        vectors, context = self._log.name_vectors(names), self._like.request
        weight = (pool.seen[-1] * self._like.relevant * (1 - pool.share)) @ pool.by_source
        for turn, heard in list(zip(self._chat.turns, self._chat.heard[1:], strict=True))[-_MOST_LOOKS - 1 :]:
            if (at := self._place_of(turn.action)) >= 0 and weight[at] > 0.1 and heard.results:
                result = re.sub(r"\S*\d\S*", "", heard.results[-1].text[:CUT])
                context = context + min(2 * weight[at], 1) * self._log.text_vector(result)
        cosines = vectors @ context
        is_rash = np.array([bool(_DRASTIC.search(name)) for name in names]) & (cosines < _FITS)
        return np.where(is_rash, -np.inf, np.log(np.exp(_PER_COSINE * (cosines - cosines.max())) + 0.05))
