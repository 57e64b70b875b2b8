"""The turns that are like the asker's, each with its weight."""

from dataclasses import dataclass

import numpy as np

from graphmem.chats.chat import Chat, Heard
from graphmem.models.chats.calls import text_hash
from graphmem.models.chats.log import ChatLog
from graphmem.models.chats.outcomes import gathering, stages
from graphmem.models.chats.outcomes.chances import Trust
from graphmem.models.chats.outcomes.gathering import NO_ECHOES, TEACHERS, Requests
from graphmem.models.chats.outcomes.kinds import Kinds, kinds_of
from graphmem.models.chats.outcomes.pool import Matrix, Pool
from graphmem.models.chats.precedents import Habit
from graphmem.models.chats.situation import Situation
from graphmem.models.model import LogView
from graphmem.values import arrays

_UNLIKE = 0.05
_OTHER_TASK, _SAME_TASK = 0.5, 0.85
# Where turns are found by their words, so many runs show how far ratings can be trusted.
_FOR_TRUST = 80


@dataclass(frozen=True, kw_only=True, eq=False)
class LikeTurns:
    """A `pool`, and how like the asker its parts are, from 0 to 1.

    `of_run` says that a run is of the asker's kind, and `of_turn` that a turn is also at its stage. `relevant`
    is the chance that each finding matters. `request` is the vector of the asker's, if runs were found by it.
    """

    pool: Pool
    of_run: Matrix
    of_turn: Matrix
    same_task: Matrix
    relevant: Matrix
    trust: Trust
    request: Matrix | None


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
    echoes = gathering.echoes(log, chats, asked, habit) if asked.errors or not is_on_request else NO_ECHOES
    if not (is_on_request or len(echoes.rows)):
        return None

    requests, request = Requests(log, chats), None
    vector = log.state_vector(Heard(chat.request).state()) if chat and chat.request else None
    if is_on_request and vector is not None:
        episodes, cosines = requests.nearest(vector)
        request = vector if cosines[0] >= log.settings.min_similarity else None
    if request is None:
        if not len(echoes.rows):
            return None
        voters = steps.episode[habit.cast.rows[: 10 * _FOR_TRUST]]
        voters = voters[~np.isnan(ratings.of_episodes[voters])]
        episodes = np.array(list(dict.fromkeys(voters.tolist()))[:_FOR_TRUST], np.int64)

    near = habit.likeness.total.copy()
    near[echoes.rows] += 1
    pool = gathering.pool_of(
        log, chats, np.append(episodes, steps.episode[echoes.rows]), near, chat or Chat([Heard()], [])
    )
    taught = np.flatnonzero(arrays.among(pool.episodes, episodes[:TEACHERS]))
    vectors = requests.centred(pool.episodes, vector)

    usual = (ratings.goodness[ratings.rated].sum() + 1) / (len(ratings.rated) + 2)
    trust = Trust.of(pool, taught, vectors[taught], float(usual))

    echo = np.zeros(len(near), np.float32)
    echo[echoes.rows] = echoes.weights
    of_turn = echo[pool.rows]
    kinds = Kinds(np.zeros(len(pool.episodes), np.float32), np.zeros(len(pool.source), np.float32))
    if request is not None:
        kinds = kinds_of(pool, vectors, taught)
        is_barred = ~arrays.among(pool.episodes, episodes[cosines >= gathering.least_cosine(log.settings)])
        is_barred |= habit.likeness.reverses_message[requests.rows[pool.episodes]]
        kinds.chance[is_barred | (kinds.chance < _UNLIKE)] = 0
    of_run = np.maximum(kinds.chance, np.maximum.reduceat(of_turn, pool.starts[:-1]))
    relevant = stages.relevance(pool, kinds._replace(chance=of_run))
    if request is not None:
        openings = chats.calls(requests.rows[pool.episodes]).message
        may_match = pool.is_whole & (pool.calls.message == openings[pool.run])
        may_match &= ~habit.likeness.reverses_result[pool.rows] & (kinds.chance[pool.run] > 0)
        turns = np.flatnonzero(may_match)
        at_stage = stages.same_stage(
            pool, stages.cost_of(relevant), np.array([-1]), turns, calls_decide=trust.calls_decide
        )[0]
        of_turn[turns] = np.maximum(of_turn[turns], at_stage * kinds.chance[pool.run[turns]])

    # Where agents write, tasks of one kind still differ in how hard they are, whichever tool is called.
    near = habit.likeness.total[pool.rows] if vector is None else (vectors[:-1] @ vectors[-1])[pool.run]
    same_task = ((near - _OTHER_TASK) / (_SAME_TASK - _OTHER_TASK)).clip(0, 1).astype(np.float32)
    return LikeTurns(
        pool=pool,
        of_run=of_run,
        of_turn=of_turn,
        same_task=same_task,
        relevant=relevant,
        trust=trust,
        request=request,
    )


def of_project(like: LikeTurns, project: str | None) -> Matrix:
    """Each turn's weight, where the asker's project speaks alone for what it has tried.

    Once it has a like run that succeeded, it speaks alone for everything.
    """
    pool, weights = like.pool, like.of_turn
    is_own = pool.calls.project == text_hash(project or "")
    counts = is_own & (weights >= LEAST_WEIGHT) & bool(project)
    if (pool.rating[pool.run[counts]] > 0.5).any():
        return np.asarray(weights * is_own)
    return np.asarray(weights * (is_own | ~np.isin(pool.deed, pool.deed[counts])))


# A turn that weighs less is not counted as a like one.
LEAST_WEIGHT = 0.15
