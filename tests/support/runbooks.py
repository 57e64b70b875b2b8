"""Logs of the benchmark's runbook, whose texts never repeat."""

from benchmarks.decisions.runbook import ACTIONS, WORLD, Runbook
from benchmarks.decisions.worlds import log_of


def runbook_log(steps=600, style="tickets", habit=None, seed=0):
    return log_of(Runbook(style, seed, new_wordings=False), steps, seed, habit)


def questions(style="tickets", seed=0):
    """New tellings of the log's wordings, with their best actions."""
    runbook = Runbook(style, seed, new_wordings=False)
    return {
        text: best for state, best in WORLD.best_actions().items() for text in runbook.questions(state)[::6]
    }


def rankings(policy, texts):
    return [policy.rank_actions(text, valid_actions=ACTIONS) for text in texts]


def assert_same_advice(these, those):
    assert [[a.action for a in ranked] for ranked in these] == [
        [a.action for a in ranked] for ranked in those
    ]
    scores = [[advice.score for ranked in found for advice in ranked] for found in (these, those)]
    assert scores[0] and max(abs(a - b) for a, b in zip(*scores, strict=True)) < 1e-3
