"""What to try where like runs keep failing. A weak agent that is only warned mostly fails another way."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import numpy as np

from graphmem.chats.chat import Chat
from graphmem.models.chats.outcomes import stages
from graphmem.models.chats.outcomes.like_turns import LikeTurns, counted
from graphmem.models.chats.outcomes.moves import Moves
from graphmem.models.chats.outcomes.options import GOOD, Option
from graphmem.models.chats.outcomes.pool import Matrix, Pool
from graphmem.models.chats.outcomes.tools import UNKNOWN, Tools
from graphmem.models.model import LogView

# A last call that is worth less, and has failed about once or more, may be right only by luck.
_SURE, _ABOUT_ONE = 0.7, 0.7
# One failure is reason to guess only in a policy with so many runs.
_ENOUGH_RUNS = 8
_MOST_LOOKS, _ENOUGH_NEWS = 2, 0.5
# The logarithm of a tool's promise, for each unit of its news, and for each like run that failed with it.
_PER_NEWS, _PER_FAILED_LOOK, _PER_FAILED_ENDING = 3, 0.3, 3


class WayOut(NamedTuple):
    """A `tool` to try, though no like run shows that it works here.

    A `look` may show what to do, an `ending` has failed less than the others, and a `step` may spare the
    `refused` tool its error. `row` is a turn whose `argument` has the value to try, if one matters. So many
    like `runs` bear on it, of which so many `failed`.
    """

    tool: str
    purpose: Literal["look", "ending", "step"]
    refused: str | None = None
    row: int | None = None
    argument: int = 0
    runs: int = 0
    failed: int = 0


def way_out(
    log: LogView,
    like: LikeTurns,
    moves: Moves,
    options: Sequence[Option],
    chat: Chat,
    offered: Collection[str],
) -> WayOut | None:
    """`None` where a move is known to work, or where the choice of tool does not seem to be what fails."""
    if like.request is None or not like.trust.calls_decide:
        return None
    pool, best = like.pool, max(options, key=lambda each: each.cautious, default=None)
    worth = best.cautious if best else 0
    is_luck = best and best.is_ending and worth < _SURE and best.runs * (1 - best.chance) > _ABOUT_ONE
    if worth >= GOOD and not is_luck:
        return None
    runs = like.of_run * np.exp(-stages.conflicts(pool, stages.cost_of(like.relevant), np.array([-1]))[0])
    failed = int(np.count_nonzero(counted(runs) & (pool.rating < 0.5)))
    if failed < (1 if len(runs) >= _ENOUGH_RUNS else 2) or runs @ (1 - pool.rating) < 0.5:
        return None

    tools, found = Tools(log, like, chat, offered), None
    if chat.turns and pool.done[-1, -1]:
        found = _step_for(pool, tools, chat.turns[-1].action, is_refused=True)
    # Where like runs got past a call's error, a way is known, and a step can only shorten it.
    if detours := [each for each in options if 2 * each.recent.recovered >= each.recent.runs]:
        found = found or _step_for(pool, tools, log.names.action_names[detours[0].action], is_refused=False)
    elif len(chat.turns) < _MOST_LOOKS:
        found = found or _look(like, tools, runs)
    # A last call that works half of the time is better than a guess, unless a look has shown another case.
    if not (found or detours) and (worth <= 0.5 if chat.turns else worth < GOOD):
        found = _ending(pool, tools, runs, moves, [each.move for each in options if each.is_failing])
    return found and found._replace(runs=int(counted(runs).sum()), failed=failed)


def _look(like: LikeTurns, tools: Tools, runs: Matrix) -> WayOut | None:
    """The call that is likeliest to tell something, unless the asker has seen something unusual already.

    That is one which gave like `runs` unusual results, or results that part their successes from failures.
    """
    pool = like.pool
    spread = (pool.share * (1 - pool.share)) @ pool.by_source
    could = np.vstack([pool.run_done, pool.done[-1]])
    surprise = (pool.news**2 @ pool.by_source - spread * could) / (spread + 1)
    if surprise[-1].max() >= _ENOUGH_NEWS:
        return None
    share = (runs @ pool.run_seen) / (runs @ pool.could_see + 0.5)
    parting = (like.relevant * (like.relevant > 0.4) * share * (1 - share)) @ pool.by_source
    news = (runs @ surprise[:-1]) / (runs @ pool.run_done + 0.7) + parting
    promise = _PER_NEWS * news - _PER_FAILED_LOOK * ((runs * (1 - pool.rating)) @ pool.run_done)
    best = tools.best(tools.leads_on, promise[tools.deed])
    return None if best is None else WayOut(tools.names[best], "look")


def _ending(pool: Pool, tools: Tools, runs: Matrix, moves: Moves, failing: list[int]) -> WayOut | None:
    """The most promising last call that like `runs` have not failed with, or the step that it needs first."""
    ended, count = moves.of_turn[pool.last_call], len(moves.turn)
    failed, won = (np.bincount(ended, runs * each, count) for each in (1 - pool.rating, pool.rating))
    blame = np.append(_PER_FAILED_ENDING * failed / (1 + won), 0)
    blame[failing] = np.inf
    least_blamed = {
        int(pool.deed[moves.turn[at]]): at for at in np.argsort(-blame[:-1], kind="stable").tolist()
    }
    of_tools = np.array([least_blamed.get(deed, UNKNOWN) for deed in tools.deed.tolist()], np.int64)
    if (best := tools.best(~tools.leads_on, -blame[of_tools])) is None:
        return None
    found, move = WayOut(tools.names[best], "ending"), of_tools[best]
    if move != UNKNOWN and moves.argument[move]:
        found = found._replace(row=int(pool.rows[moves.turn[move]]), argument=int(moves.argument[move]))
    return _step_for(pool, tools, found.tool, is_refused=False) or found


def _step_for(pool: Pool, tools: Tools, tool: str, *, is_refused: bool) -> WayOut | None:
    """A step that came before each of the tool's calls that went through, and before none that erred."""
    calls = np.flatnonzero((pool.deed == tools.deed_of(tool)) & pool.is_whole)
    erred, before = pool.calls.erred[calls], pool.done[calls] > 0
    may_help = np.asarray(before[~erred].all(axis=0) & ~before[erred].any(axis=0))
    is_ready = not erred.any() or (may_help & (pool.done[-1] > 0))[:-1].any()
    if not len(calls) or (is_ready and not is_refused):
        return None
    best = tools.best(tools.leads_on & may_help[tools.deed])
    return None if best is None else WayOut(tools.names[best], "step", refused=tool)
