"""The turns that are like the asker's, each with its weight."""

from dataclasses import dataclass

import numpy as np

from graphmem.chats.chat import Chat, Heard
from graphmem.models.chats.calls import text_hash
from graphmem.models.chats.log import ChatLog
from graphmem.models.chats.outcomes import gathering, stages
from graphmem.models.chats.outcomes.chances import Trust
from graphmem.models.chats.outcomes.gathering import NO_ECHOES
from graphmem.models.chats.outcomes.kinds import Kinds, kinds_of
from graphmem.models.chats.outcomes.nearest import Nearest, Requests
from graphmem.models.chats.outcomes.pool import Matrix, Pool
from graphmem.models.chats.precedents import Habit
from graphmem.models.chats.situation import Situation
from graphmem.models.model import LogView
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, Mask

# A turn counts as a like one from this weight on, if it also has this share of the nearest one's.
LEAST_WEIGHT, _OF_THE_NEAREST = 0.15, 0.4
_UNLIKE = 0.05
# Requests with these cosines are surely of other tasks, and surely of the same one.
_OTHER_TASK, _SAME_TASK = 0.5, 0.85


@dataclass(frozen=True, kw_only=True, eq=False)
class LikeTurns:
    """A `pool`, and how like the asker its parts are, from 0 to 1.

    - `of_run` says that a run is of the asker's kind, and `of_turn` that a turn is also at its stage.
    - `same_task` says, by turn, that its run had the very same task. Where agents write, tasks of one kind
      still differ in how hard they are, whichever tool is called.
    - `relevant` is the chance that each finding matters.
    - `request` is what the asker's request has beyond the usual, as a vector, if the runs were found by it.
    """

    pool: Pool
    of_run: Matrix
    of_turn: Matrix
    same_task: Matrix
    relevant: Matrix
    trust: Trust
    request: Matrix | None


def counted(weights: Matrix, nearest: Matrix | None = None) -> Mask:
    """Which weights are those of like runs, beside the `nearest`. By default that is the heaviest."""
    nearest = weights.max() if nearest is None else nearest
    return np.asarray(weights >= np.maximum(_OF_THE_NEAREST * nearest, LEAST_WEIGHT))


def like_turns(
    log: LogView, chats: ChatLog, chat: Chat | None, asked: Situation, habit: Habit
) -> LikeTurns | None:
    """`None` if no rated run is like the asker's.

    Until its user speaks again, a chat is like the runs with a like request. Later, what was said last tells
    more, so turns are found by their words. So are those after an error, which other requests meet too.
    """
    ratings, steps = chats.ratings, chats.ratings.steps
    if not len(ratings.rated):
        return None
    is_on_request = chat is not None and chat.request == asked.user != ""
    echoes = (
        gathering.echoes(log, chats, chat, asked, habit) if asked.errors or not is_on_request else NO_ECHOES
    )
    if not (is_on_request or len(echoes.rows)):
        return None
    requests = Requests(log, chats)
    vector = log.state_vector(Heard(chat.request).state()) if chat and chat.request else None
    by_request = requests.nearest(vector) if is_on_request and vector is not None else None
    if not (by_request or len(echoes.rows)):
        return None
    episodes, teachers, eligible, findings = by_request or Nearest.of_voters(chats, habit)

    def near(rows: Ints) -> Floats:
        return np.asarray(habit.likeness.total(rows) + arrays.find(echoes.rows, rows)[1])

    echoed = steps.episode[echoes.rows]
    pool = gathering.pool_of(log, chats, np.append(episodes, echoed), near, chat, findings)
    taught = np.flatnonzero(arrays.among(pool.episodes, np.append(episodes[:teachers], echoed[:1])))
    vectors = requests.centred(pool.episodes, vector)
    trust = Trust.of(pool, taught, vectors[taught], ratings.usual)

    places, is_echo = arrays.find(echoes.rows, pool.rows)
    of_turn = np.zeros(len(pool.rows), np.float32)
    of_turn[is_echo] = echoes.weights[places[is_echo]]
    kinds, openings = Kinds.unknown(pool), requests.rows[pool.episodes]
    if len(eligible):
        kinds = kinds_of(pool, vectors, taught)
        # Ids and amounts sway an embedder, but make no other kind of request.
        kinds.chance[habit.likeness.user(openings) > 1 - 1e-6] = 1
        is_barred = ~arrays.among(pool.episodes, eligible) | habit.likeness.reverses_message(openings)
        kinds.chance[is_barred | (kinds.chance < _UNLIKE)] = 0
    of_run = np.maximum(kinds.chance, np.maximum.reduceat(of_turn, pool.starts[:-1]))
    relevant = stages.relevance(pool, kinds._replace(chance=of_run))

    is_on_its_request = pool.calls.message == chats.calls(openings).message[pool.run]
    may_match = pool.is_whole & is_on_its_request & ~habit.likeness.reverses_result(pool.rows)
    if asked.errors:
        may_match &= ~pool.calls.after_error | (habit.likeness.seen(pool.rows) >= gathering.LEAST_ERROR)
    if len(turns := np.flatnonzero(may_match & (kinds.chance[pool.run] > 0))):
        at_stage = stages.same_stage(pool, relevant, np.array([-1]), turns, trust)[0]
        of_turn[turns] = np.maximum(of_turn[turns], at_stage * kinds.chance[pool.run[turns]])

    cosines = habit.likeness.total(pool.rows) if vector is None else (vectors[:-1] @ vectors[-1])[pool.run]
    return LikeTurns(
        pool=pool,
        of_run=of_run,
        of_turn=of_turn,
        same_task=((cosines - _OTHER_TASK) / (_SAME_TASK - _OTHER_TASK)).clip(0, 1),
        relevant=relevant,
        trust=trust,
        request=requests.less_the_usual(vector) if len(eligible) and vector is not None else None,
    )


def of_project(like: LikeTurns, project: str | None) -> tuple[Matrix, bool]:
    """Each turn's weight, where the asker's project speaks alone for the deeds that it has tried.

    Once it has a like run that succeeded, it speaks alone for all of them. The flag says so.
    """
    pool, weights = like.pool, like.of_turn
    if not project:
        return weights, False
    is_own = pool.calls.project == text_hash(project)
    counts = is_own & (weights >= LEAST_WEIGHT)
    is_alone = bool((pool.rating[pool.run[counts]] > 0.5).any())
    return weights * (is_own if is_alone else is_own | ~np.isin(pool.deed, pool.deed[counts])), is_alone
