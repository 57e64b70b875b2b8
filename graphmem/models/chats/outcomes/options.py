"""What like turns did, and what came of each move."""

from collections.abc import Iterable
from itertools import pairwise
from math import log
from typing import Any, NamedTuple

import numpy as np

from graphmem.models.chats.outcomes import backup, stages
from graphmem.models.chats.outcomes.chances import SOME_EVIDENCE, Trust, log_evidence, since_change
from graphmem.models.chats.outcomes.like_turns import LEAST_WEIGHT, LikeTurns, counted
from graphmem.models.chats.outcomes.moves import Moves
from graphmem.models.chats.outcomes.pool import Matrix
from graphmem.models.chats.ratings import Ratings
from graphmem.values import ages, arrays
from graphmem.values.arrays import Ints, Mask

# A move is good enough to be advised from this cautious worth on.
GOOD = 0.45
# A run that has faded more than this, beside the freshest of its move, is not among the recent ones.
_STALE = 0.3
# A move fails if chance so seldom does as badly, or if it is expected to do this badly. The second figure is
# for where ratings may be luck.
_BY_CHANCE, _POOR, _VERY_POOR = 0.006, 0.2, 0.1
_MOSTLY = 0.75
_SAME_FINDINGS, _OFTEN = 0.1, 3


class Tally(NamedTuple):
    """Of so many like `runs`, so many `worked`. A call that `erred` did not, even if its run `recovered`."""

    runs: int
    worked: int
    erred: int
    recovered: int

    @classmethod
    def total(cls, tallies: Iterable["Tally"]) -> "Tally":
        return cls._make(map(sum, zip(*tallies, strict=True)))

    @property
    def failed(self) -> int:
        return self.runs - self.worked


class Option(NamedTuple):
    """One move, and the like runs that made it.

    - `rows` are their turns, the recent and most like first, with their `weights` and whether each `erred`.
      `tally` is of them all, and `recent` of those since the world changed, or within about two half-lives.
    - `runs` is their weight in all, and `same_task` how surely they had the asker's very task.
    - `value` is the rating to expect if the best known moves follow, and `chance` the same from 0 to 1.
      `worth` is that less the cost of turns, and `cautious` is the worth drawn toward failure.
    - `argument` is the hash of the name of an argument whose value makes it another move, or 0.
    - It `is_ending` if it was the last call of most runs that failed with it, or of most if none did.
    - It `is_outdone` if another did better by more than chance, and `is_failing` if it is to blame for more
      failures than chance would give.
    """

    move: int
    action: int
    deed: int
    argument: int
    rows: Ints
    weights: Matrix
    erred: Mask
    tally: Tally
    recent: Tally
    runs: float
    same_task: float
    value: float
    chance: float
    worth: float
    cautious: float
    is_ending: bool
    is_outdone: bool = False
    is_failing: bool = False


def options_of(like: LikeTurns, moves: Moves, weights: Matrix, ratings: Ratings) -> list[Option]:
    """The options of an asker for whom the pool's turns have those `weights`."""
    pool, count = like.pool, len(moves.turn)
    turns = np.flatnonzero(pool.is_whole & ~pool.calls.stopped & (like.of_run[pool.run] > 0))
    turns = turns[np.argsort(moves.of_turn[turns], kind="stable")]
    move, run = moves.of_turn[turns], pool.run[turns]
    own = _once_a_run(weights[turns] * ~_were_unlucky(like, turns, move, weights[turns]), move, run)
    if not len(turns) or own.max() < LEAST_WEIGHT:
        return []

    followed = backup.turns_to_follow(pool, turns, move, like.of_run[run] + 2 * own, like.trust)
    later = stages.same_stage(pool, like.relevant, turns[followed] + 1, turns, like.trust)
    likeness = np.vstack([later * like.of_run[run], own])
    fades, starts = np.ones_like(likeness), arrays.runs_of(move)
    if np.ptp(pool.rating[run]):
        fades = since_change(
            _are_like(likeness, starts).astype(np.float32), pool.rating[run], move, like.trust
        )
    if half_life := ratings.steps.settings.half_life:
        moments = ages.in_half_lives(ratings.steps.log.time[pool.rows[turns]], half_life)
        fades *= ages.faded(moments, np.fmax.reduce(moments[own >= LEAST_WEIGHT]))
    stars = ratings.of_episodes[pool.episodes].clip(ratings.scale.low, ratings.scale.high)
    worths = backup.back_up(pool, stars, turns, move, count, followed, likeness * fades)

    is_like = _are_like(own, starts)
    # Under a half-life, an action that nobody took lately still has its latest runs.
    freshest = np.maximum.reduceat(fades[-1] * is_like, starts[:-1])[arrays.owners(starts)]
    is_recent = is_like & (fades[-1] >= _STALE * freshest)
    erred = pool.calls.erred[turns]
    succeeded = ratings.succeeded[pool.episodes][run]
    # A reply after a run's last call is to blame only where runs say nothing else.
    is_last_word = (pool.is_ending[turns] & ((pool.last_call[run] == turns) | like.trust.only_calls)) | erred

    at = np.flatnonzero(is_like)[::-1]
    at = at[np.lexsort((-own[at].round(2), ~is_recent[at], move[at]))]
    starts = arrays.runs_of(move[at])
    tried, rows, own, erred, succeeded = (
        move[at[starts[:-1]]],
        pool.rows[turns[at]],
        own[at],
        erred[at],
        succeeded[at],
    )

    def by_move(*columns: Mask | Matrix) -> list[list[Any]]:
        return list(np.add.reduceat(np.array(columns).T + 0, starts[:-1]).tolist())

    counts, last_word = (is_like[at], succeeded & ~erred, erred, succeeded & erred), is_last_word[at]
    tallies, recents = by_move(*counts), by_move(*(each & is_recent[at] for each in counts))
    endings = by_move(~succeeded, last_word & ~succeeded, last_word)
    same_tasks, latest = by_move(like.same_task[turns[at]] * own, own), moves.turn[tried]
    names = tried, pool.action[latest], pool.deeds[pool.deed[latest]], moves.argument[tried]
    numbers, figures = np.array(names).T.tolist(), np.array(worths)[:, tried].T.tolist()

    def option(place: int, start: int, stop: int) -> Option:
        (each, action, deed, argument), (runs, value, chance, worth, cautious) = (
            numbers[place],
            figures[place],
        )
        (failures, last_of_failures, last_of_all), (same_task, weight) = endings[place], same_tasks[place]
        return Option(
            move=each,
            action=action,
            deed=deed,
            argument=argument,
            rows=rows[start:stop],
            weights=own[start:stop],
            erred=erred[start:stop],
            tally=Tally(*tallies[place]),
            recent=Tally(*recents[place]),
            runs=runs,
            same_task=1.0 if like.trust.only_calls else same_task / weight,
            value=value,
            chance=chance,
            worth=worth,
            cautious=cautious,
            is_ending=2 * last_of_failures >= failures if failures else 2 * last_of_all >= stop - start,
        )

    return _compared(
        [option(place, *ends) for place, ends in enumerate(pairwise(starts.tolist()))], like.trust
    )


def _were_unlucky(like: LikeTurns, turns: Ints, move: Ints, weights: Matrix) -> Mask:
    """Which turns failed after more steps than the asker has taken, where the same call often worked.

    A call that failed even after further steps speaks against making it now, though one that worked then
    does not speak for it. So to count only the failures would blame a good call for its bad luck.
    """
    pool, found = like.pool, np.zeros(len(turns), bool)
    run, done = pool.run[turns], pool.done[turns]
    has_failed = pool.rating[run] < 0.5
    is_later = (done > pool.done[-1]).any(axis=1) & (pool.last_call[run] == turns)
    blamed = np.flatnonzero(is_later & has_failed & (weights >= LEAST_WEIGHT))
    if not (like.trust.calls_decide and len(blamed)):
        return found
    peers = np.flatnonzero(is_later & counted(like.of_run)[run])
    is_same = (move[blamed, None] == move[peers]) & ((1 - done[blamed]) @ done[peers].T == 0)
    is_same &= stages.conflicts(pool, like.relevant, turns[peers])[:, run[blamed]].T < _SAME_FINDINGS
    worked = (is_same & ~has_failed[peers]).sum(axis=1)
    found[blamed] = (worked >= _OFTEN) & (worked > (1 - _MOSTLY) * is_same.sum(axis=1))
    return found


def fails_for_real(failed: float, runs: float, trust: Trust) -> bool:
    """Whether so many failures among so many like runs are more than bad luck."""
    share, usual = 1 - failed / (runs or 1), trust.usual
    if failed < _MOSTLY * runs or not failed:
        return False
    # Chernoff's bound on the chance of so few successes at the usual rate.
    distance = (share and share * log(share / usual)) + (1 - share) * log((1 - share) / (1 - usual))
    is_unlikely = share < usual and runs * distance > -log(_BY_CHANCE)
    poor = _POOR if trust.is_earned or trust.calls_decide else _VERY_POOR
    return bool(is_unlikely or trust.expected(runs - failed, runs) < poor)


def _compared(options: list[Option], trust: Trust) -> list[Option]:
    def failures(each: Option) -> int:
        """An error that its run got past may lie in the call's arguments, unless the calls decide."""
        return each.recent.failed - (0 if trust.calls_decide else each.recent.recovered)

    runs = np.array([each.runs * each.same_task for each in options])
    by_value = _evidence_against(runs, np.array([each.chance for each in options]))
    # The best of many noisy values is too high, so a warning rests on the ratings themselves.
    by_rating = _evidence_against(runs, np.array([1 - failures(each) / each.recent.runs for each in options]))
    # Where runs are only calls, a wrong order costs little, but a wrong warning would mislead as much.
    to_reorder = SOME_EVIDENCE if trust.only_calls else trust.needed_evidence

    def is_failing(each: Option, against: float) -> bool:
        runs, failed, sure = each.recent.runs, failures(each), each.same_task
        if each.chance > 1 - _MOSTLY or failed < max(_MOSTLY * runs, 2):
            return False
        is_outdone = against > trust.needed_evidence
        return is_outdone or (each.is_ending and fails_for_real(failed * sure, runs * sure, trust))

    return [
        each._replace(is_outdone=value > to_reorder, is_failing=is_failing(each, rating))
        for each, value, rating in zip(options, by_value, by_rating, strict=True)
    ]


def _evidence_against(runs: Matrix, chance: Matrix) -> list[float]:
    """For each move, the logarithm of the odds that some other move truly does better."""
    won, alone = runs * chance, log_evidence(runs * chance, runs)
    evidence = alone[:, None] + alone - log_evidence(won[:, None] + won, runs[:, None] + runs)
    return list(map(float, np.where(chance[:, None] < chance, evidence, 0).max(axis=1, initial=0)))


def _are_like(weights: Matrix, starts: Ints) -> Mask:
    """Which turns count as like ones, beside the nearest of their move. Each move's begin at its start."""
    return counted(weights, np.maximum.reduceat(weights, starts[:-1], axis=-1)[..., arrays.owners(starts)])


def _once_a_run(weights: Matrix, move: Ints, run: Ints) -> Matrix:
    """The weights, less all but the heaviest of each run's turns with one move."""
    order = np.lexsort((-weights, run, move))
    kept = np.zeros_like(weights)
    firsts = order[arrays.runs_of(move[order], run[order])[:-1]] if len(order) else order
    kept[firsts] = weights[firsts]
    return kept
