"""From a log to the model that serves it: the trials, and then the winner, learned from everything."""

import itertools
from typing import NamedTuple

from graphmem.analysis.excerpt import Excerpt, Material
from graphmem.analysis.header import ChatFigures
from graphmem.analysis.holdout import HeldOut, Trial, asking
from graphmem.models.chats.model import ChatModel
from graphmem.models.model import Model
from graphmem.records.progress import Progress
from graphmem.records.reports import JudgeTrial
from graphmem.values.arrays import Ints

_TRYING = "Trying held-out episodes"
# A round asks one model all the held-out questions. How many it takes shows only at the end.
_USUAL_ROUNDS = 3


class Learned(NamedTuple):
    """The model to serve, the `reason` for it in words, and what the trials measured."""

    model: Model
    reason: str
    held_out: HeldOut
    chats: ChatFigures | None = None
    judge: JudgeTrial | None = None


def learn(material: Material, groups: Ints, group_by: str | None, progress: Progress) -> Learned:
    """Try the models on held-out `groups` of episodes, and learn the winner from the whole log."""
    # They would bring SciPy into every import.
    from graphmem.analysis.chats import try_chats
    from graphmem.analysis.chooser import choose, plainly

    def on_round() -> None:
        done = next(rounds)
        progress(_TRYING, done / (done + _USUAL_ROUNDS))

    rounds, whole, steps = itertools.count(), Excerpt(material), material.steps
    on_round()
    if not (chats := whole.chats()):
        trial = Trial(material, groups, steps.counted, on_round)
        learner, answers, reason = choose(trial)
        held_out = trial.held_out(answers if steps.settings.generalize else trial.answers(asking(plainly)))
        progress("Learning", 0)
        return Learned(learner(whole), reason, held_out)

    learner, reason, plain_steps = plainly, "", steps.counted & ~chats.ratings.turns
    # The model of plain steps learns from the whole log, and more chats than those would mislead it.
    if plain_steps.sum() > chats.ratings.turns.sum():
        learner, _, reason = choose(Trial(material, groups, plain_steps, on_round))
        reason = f"For its other steps: {reason}"
    tried = try_chats(material, chats, groups, learner, is_grouped=group_by is not None, on_round=on_round)
    judge = chats.judge_trial(group_by, anew=True) if chats.ratings.are_enough_to_judge else None
    model = ChatModel(learner(whole))
    return Learned(model, reason, tried.held_out, tried.figures, judge)
