"""What to try where like runs keep failing. A weak agent that is only warned mostly fails another way."""

from collections.abc import Callable, Collection, Sequence
from typing import Literal, NamedTuple

import numpy as np

from graphmem.chats.chat import Chat
from graphmem.models.chats.outcomes import stages
from graphmem.models.chats.outcomes.like_turns import LikeTurns, counted
from graphmem.models.chats.outcomes.moves import Moves
from graphmem.models.chats.outcomes.options import Option
from graphmem.models.chats.outcomes.pool import REMEMBERED, Matrix, Pool
from graphmem.models.chats.outcomes.solutions import Solution, likeliest
from graphmem.models.chats.outcomes.tools import UNKNOWN, Tools
from graphmem.models.model import LogView

# A move that is worth less may be right only by luck, or only for runs of another kind.
_SURE = 0.7
# One failure is reason to guess only in a policy with so many runs.
_ENOUGH_RUNS = 8
_MOST_LOOKS, _ENOUGH_NEWS = 2, 0.5
# A look's promise for each unit of its news, before any like run made it, and before any failed with it.
_PER_NEWS, _UNTRIED, _UNFAILED, _LEAST_PROMISE = 1.7, 1.15, 0.37, 0.09
_SHARPNESS = 5.5
# A tool that was called so often, and only ever after an error, is a remedy and no look.
_CALLS_OF_A_REMEDY = 3


class WayOut(NamedTuple):
    """A `tool` to try, though no like run shows that it works here.

    A `look` may show what to do, an `ending` is the likeliest last call, and a `step` may be needed before
    that, or spare the `refused` tool its error. `row` is a turn whose `argument` has the value to try, if one
    matters. So many like `runs` bear on it, of which so many `failed`.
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
    offered: Callable[[], Collection[str]],
) -> WayOut | None:
    """`None` where a move is known to work, or where the choice of tool does not seem to be what fails."""
    if like.request is None or not like.trust.calls_decide:
        return None
    if any(each.cautious >= _SURE for each in options):
        return None
    pool = like.pool
    runs = like.of_run * np.exp(-stages.conflicts(pool, like.relevant, np.array([-1]))[0])
    failed = int(np.count_nonzero(counted(runs) & (pool.rating < 0.5)))
    if failed < (1 if len(runs) >= _ENOUGH_RUNS else 2) or runs @ (1 - pool.rating) < 0.5:
        return None

    if not (names := offered()) or not (tools := Tools(log, like, chat, names)).names:
        return None
    found = None
    if chat.turns and pool.done[-1, -1]:
        found = _step_for(pool, tools, chat.turns[-1].action, is_refused=True)
    # Where like runs got past a call's error, a way is known, and a step can only shorten it.
    if detours := [each for each in options if 2 * each.recent.recovered >= each.recent.runs]:
        found = found or _step_for(pool, tools, log.names.action_names[detours[0].action], is_refused=False)
    elif len(chat.turns) < _MOST_LOOKS:
        found = found or _look(pool, tools, runs)
    if not (found or detours):
        solution = likeliest(pool, tools, runs, moves, REMEMBERED - len(chat.turns))
        found = solution and _toward(pool, tools, moves, solution)
    return found and found._replace(runs=int(counted(runs).sum()), failed=failed)


def _look(pool: Pool, tools: Tools, runs: Matrix) -> WayOut | None:
    """The call that is likeliest to tell something, unless the asker has seen something unusual already.

    That is one which gave like `runs` unusual results, or which few of them have made.
    """
    if pool.surprise[-1].max() >= _ENOUGH_NEWS:
        return None
    made, failed = runs @ pool.run_done, (runs * (1 - pool.rating)) @ pool.run_done
    news = _PER_NEWS * (runs @ pool.surprise[:-1])[tools.deed]
    promise = (news + _UNTRIED * tools.fit(_SHARPNESS, tools.leads_on)) / (made[tools.deed] + 0.7)
    promise += _UNFAILED / (1 + failed[tools.deed])
    calls = np.bincount(pool.deed, minlength=len(pool.deeds))
    unprompted = np.bincount(pool.deed[~pool.calls.after_error], minlength=len(pool.deeds))
    is_remedy = (calls >= _CALLS_OF_A_REMEDY) & (unprompted == 0)
    best = tools.best(tools.leads_on & ~is_remedy[tools.deed] & (promise > _LEAST_PROMISE), promise)
    return None if best is None else WayOut(tools.names[best], "look")


def _toward(pool: Pool, tools: Tools, moves: Moves, solution: Solution) -> WayOut:
    """The next call of a solution. A step that spares its last call an error comes first."""
    ending, move = tools.names[solution.ending], solution.move
    if found := _step_for(pool, tools, ending, is_refused=False):
        return found._replace(refused=None)
    if solution.step is not None:
        return WayOut(tools.names[solution.step], "step")
    if move == UNKNOWN or not moves.argument[move]:
        return WayOut(ending, "ending")
    return WayOut(ending, "ending", row=int(pool.rows[moves.turn[move]]), argument=int(moves.argument[move]))


def _step_for(pool: Pool, tools: Tools, tool: str, *, is_refused: bool) -> WayOut | None:
    """A step that came before each of the tool's calls that went through, and before none that erred."""
    calls = np.flatnonzero((pool.deed == tools.deed_of(tool)) & pool.is_whole)
    erred, before = pool.calls.erred[calls], pool.done[calls] > 0
    may_help = np.asarray(before[~erred].all(axis=0) & ~before[erred].any(axis=0))
    is_ready = not erred.any() or (may_help & (pool.done[-1] > 0))[:-1].any()
    if not len(calls) or (is_ready and not is_refused):
        return None
    best = tools.best(tools.leads_on & may_help[tools.deed], tools.fit(1, tools.leads_on))
    return None if best is None else WayOut(tools.names[best], "step", refused=tool)
