"""Which turns are at the same stage: they have done the same, and seen the same where it matters."""

import numpy as np

from graphmem.models.chats.outcomes.chances import Trust, log_evidence
from graphmem.models.chats.outcomes.kinds import Kinds, sigmoid
from graphmem.models.chats.outcomes.pool import Matrix, Pool, one_hot
from graphmem.values.arrays import Ints

# What a stored turn weighs for each deed that only it has done, and for each that only the asker has.
_MISSING, _EXTRA = 0.1, 0.7
# A last call that failed after more deeds would hardly have done better without them.
_MISSING_IN_VAIN = 0.5
# A call that gave an error may have lacked just that deed.
_EXTRA_TO_AN_ERROR = 0.1
# Before any outcome is known, about so many words of a result are expected to matter.
_MATTER = 0.7
_OF_TYPICAL = 3
# A finding that two turns share makes up for so many that they do not, as other words for the same do.
_OF_SHARED = 4
_NEVER = 12


def relevance(pool: Pool, kinds: Kinds) -> Matrix:
    """For each finding, the chance that it matters: that like runs with it need another last call.

    Ids, names and times are in results too. Two turns are alike however much they differ in those.
    """
    # All the deeds that end no run count alike, so one more column stands for each of them.
    lasts, last = np.unique(pool.deed[pool.last_call], return_inverse=True)
    times = np.append(np.ones(len(lasts), np.float32), np.float32(len(pool.deeds) - len(lasts)))
    endings = one_hot(last, len(lasts) + 1) * kinds.chance[:, None]
    wins = endings * pool.rating[:, None]
    sides = np.stack([pool.run_seen, pool.could_see - pool.run_seen, pool.could_see])
    won, runs = wins.T @ sides, endings.T @ sides
    # How each last call turned out, and which one the successful runs made.
    evidence = times @ (log_evidence(won, runs) + log_evidence(won, won.sum(axis=1, keepdims=True)) / 2)

    spread = pool.share * (1 - pool.share)
    prior = _MATTER / 4 / ((pool.by_source @ (spread @ pool.by_source)) + 0.5)
    prior = (prior * (1 + _OF_TYPICAL * kinds.typical)).clip(0.01, 0.7) * (spread > 0) + 1e-4
    return sigmoid(np.log(prior / (1 - prior)) + evidence[0] + evidence[1] - evidence[2])


def _cost(relevant: Matrix) -> Matrix:
    """The logarithm of the weight that a turn loses by differing in a finding."""
    return np.asarray(-np.log(1 - relevant.clip(0, 0.95)))


def conflicts(pool: Pool, relevant: Matrix, states: Ints) -> Matrix:
    """By state and run, how much they differ in findings. A run that never looked may have differed too.

    A state is a turn's place, or -1 for the asker.
    """
    cost = _cost(relevant)
    seen, could = pool.seen[states] * cost, pool.done[states][:, pool.source] * cost
    # An error is part of the turn after it, and says nothing of the rest of its run.
    lasting = pool.source < len(pool.deeds) - 1
    return _apart(seen * lasting, could * lasting, pool.run_seen, pool.could_see, pool.share)


def same_stage(pool: Pool, relevant: Matrix, states: Ints, turns: Ints, trust: Trust) -> Matrix:
    """By state and turn, from 0 to 1, how well the turn's action and what followed it apply in that state."""
    done, stored = pool.done[states], pool.done[turns]
    apart = conflicts(pool, relevant, states)[:, pool.run[turns]]
    has_failed = (
        trust.calls_decide
        & (pool.last_call[pool.run[turns]] == turns)
        & pool.is_ending[turns]
        & (pool.rating[pool.run[turns]] < 0.5)
    )
    missing = np.where(
        has_failed & ~pool.calls.erred[turns], np.float32(_MISSING_IN_VAIN), np.float32(_MISSING)
    )
    apart -= np.log(missing) * ((1 - done) @ stored.T)
    extra = np.where(pool.calls.erred[turns], np.float32(_EXTRA_TO_AN_ERROR), np.float32(_EXTRA))
    apart -= np.log(extra) * (done[:, :-1] @ (1 - stored[:, :-1]).T)
    apart -= np.log(np.float32(_EXTRA)) * done[:, -1:] * (1 - stored[:, -1])
    # What a first call led to says nothing of making it again.
    deed = pool.deed[turns]
    apart += _NEVER * done[:, deed] * (1 - stored[np.arange(len(turns)), deed])
    if len(errors := np.flatnonzero(pool.source == len(pool.deeds) - 1)):
        cost = _cost(relevant[errors])
        seen, own = pool.seen[states][:, errors] * cost, pool.seen[turns][:, errors]
        could = np.broadcast_to(stored[:, -1:], own.shape)
        apart += _apart(seen, done[:, -1:] * cost, own, could, pool.share[errors])
    return np.asarray(np.exp(-apart))


def _apart(seen: Matrix, could: Matrix, their_seen: Matrix, their_could: Matrix, share: Matrix) -> Matrix:
    differing = (seen @ (their_could - their_seen).T + (could - seen) @ their_seen.T).clip(0)
    unusual = seen * (1 - share)
    softened = differing**2 / (differing + _OF_SHARED * (unusual @ their_seen.T) + 1e-6)
    return np.asarray(softened + unusual @ (1 - their_could).T)
