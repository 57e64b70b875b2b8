"""The chooser: a learned model is served only where it beats the plain one on held-out episodes."""

from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

from graphmem.analysis.excerpt import Excerpt
from graphmem.analysis.header import LEAST_STEPS
from graphmem.analysis.holdout import Answers, Learner, Trial, Way, asking
from graphmem.models import scores
from graphmem.models.chats.text_index import TextIndex
from graphmem.models.choices import Choice
from graphmem.models.merits import MeritModel
from graphmem.models.model import Model
from graphmem.models.plain import PLAIN
from graphmem.models.precedents import PrecedentModel
from graphmem.models.situations.atlas import Atlas
from graphmem.models.situations.learner import fit
from graphmem.models.situations.model import SituationModel, Use
from graphmem.models.situations.values import blurring
from graphmem.records.question import Question

# The share by which situations must cut the squared error of each action's mean reward. Less can come of
# the action giving the reward away.
_EXPLAINED = 0.4
# Errors within this share of each other are tied, and so are agreements this far apart.
_TIED_ERRORS, _TIED_AGREEMENTS = 0.1, 0.02
_NEARLY_ALWAYS, _SELDOM = 0.8, 0.4
_TELLS_APART = 0.8
_BLURRED = 0.05
# With fewer held-out steps in new states, nothing shows what would serve those best.
_FEW_NEW = 0.1


class Chosen(NamedTuple):
    """How to learn the winner, its held-out answers, and why it won, in words."""

    learner: Learner
    answers: Answers
    reason: str


def plainly(log: Excerpt) -> Model:
    """The `Learner` of the plain model."""
    return PLAIN


def choose(trial: Trial) -> Chosen:
    """The model for plain steps: the first candidate that passes its test. The plain one wins a tie."""
    plain = trial.answers(asking(plainly))
    if trial.scored.sum() < LEAST_STEPS or not len(trial.rows):
        return Chosen(
            plainly, plain, f"A log of under {LEAST_STEPS} steps is too small to choose a model on."
        )
    contest = _Contest(trial, plain)
    situations = None if contest.blurs() else contest.situations() or contest.usual_first()
    return situations or contest.merits() or contest.by_agreement()


class _Contest:
    """The tests of the candidates against the plain model's answers. One that fails gives `None`."""

    def __init__(self, trial: Trial, plain: Answers) -> None:
        self._trial, self._plain, self._plain_agrees = trial, plain, trial.agreement(plain).value
        self._has_new = trial.is_new.mean() >= _FEW_NEW
        self._atlas = cache(lambda log: (survey := fit(log, log.geometry)) and Atlas(survey))

    def blurs(self) -> bool:
        """Whether situations lump states that pay alike but lead apart, as the squares of a grid do."""
        log = self._trial.logs[0]
        return blurring(self._situations("all")(log).chart(log, None), log.values().graph.whole) > _BLURRED

    def situations(self) -> Chosen | None:
        """Learned situations, if they predict held-out rewards well, and no worse than the plain model."""
        trial, learner = self._trial, self._situations("all")
        answers = trial.answers(asking(learner))
        own, plain, blind = map(trial.reward_error, (answers, self._plain, None))
        if not own < (1 - _EXPLAINED) * blind:
            return None
        reason = (
            f"Learned situations were chosen. They explain {1 - own / blind:.0%} of the variance in "
            f"held-out rewards that the action leaves, and the exact-state model "
            f"{max(1 - plain / blind, 0):.0%}."
        )
        if own < (1 - _TIED_ERRORS) * plain:
            return Chosen(learner, answers, reason)
        # Where every wording has a full record, situations can only tie. They still serve new ones better.
        atlas, states = self._atlas(trial.logs[0]), len(trial.logs[0].values().graph.whole.states)
        if (
            atlas
            and own <= (1 + _TIED_ERRORS) * plain + 1e-9 * blind
            and 2 * len(atlas.survey.bars) <= states
        ):
            return Chosen(self._situations("new"), answers.where(trial.is_new, self._plain), reason)
        return None

    def usual_first(self) -> Chosen | None:
        """Situations with their usual actions first, if that nearly always agrees with better episodes."""
        if not self._has_new or self._trial.material.steps.settings.half_life:
            return None
        learner = self._situations("usual")
        answers = self._for_new(learner)
        agrees = self._trial.agreement(answers).value
        # Where the plain model hardly ever disagrees, halving that is all that can be shown.
        lead = min(_TIED_AGREEMENTS, (1 - self._plain_agrees) / 2)
        if agrees < _NEARLY_ALWAYS or agrees <= self._plain_agrees + lead:
            return None
        return Chosen(
            learner, answers, self._agreed("Learned situations, with their usual actions first, were", agrees)
        )

    def merits(self) -> Chosen | None:
        """The actions' merits, if they tell episodes apart and precedents seldom agree."""
        trial = self._trial
        if not self._has_new or (agrees := trial.agreement(self._precedents[1]).value) >= _SELDOM:
            return None
        learner = cache(_merits)
        separation = trial.separation(trial.answers(_merit_of_the_action_taken(learner)))
        if separation is None or separation.value < _TELLS_APART:
            return None
        reason = (
            "The `merits` model was chosen. By its figures alone, a better held-out episode ranks above a "
            f"worse one {separation.value:.0%} of the time, while following similar states agrees with "
            f"the better episodes on only {agrees:.0%} of steps."
        )
        return Chosen(learner, self._for_new(learner), reason)

    def by_agreement(self) -> Chosen:
        """Precedents if they agree clearly more often with better episodes, or else the plain model."""
        trial = self._trial
        if self._may_follow_habit:
            learner, answers = self._precedents
            if (agrees := trial.agreement(answers).value) > self._plain_agrees + _TIED_AGREEMENTS:
                return Chosen(learner, answers, self._agreed("The `precedents` model was", agrees))
        reason = (
            "The exact-state model was chosen: no learned model did clearly better on held-out episodes, "
            f"where {trial.is_new.mean():.0%} of the steps were in new states."
        )
        return Chosen(plainly, self._plain, reason)

    @cached_property
    def _may_follow_habit(self) -> bool:
        """Whether what was usual may go before values: only if these are luck, and old habits still count."""
        separation = self._trial.separation(self._plain)
        is_luck = separation is not None and not scores.beats_a_coin(separation)
        return is_luck and self._has_new and not self._trial.material.steps.settings.half_life

    def _situations(self, use: Use) -> Learner:
        return lambda log: SituationModel(atlas, use) if (atlas := self._atlas(log)) else PLAIN

    @cached_property
    def _precedents(self) -> tuple[Learner, Answers]:
        index = TextIndex()

        def learner(log: Excerpt) -> Model:
            return PrecedentModel(index)

        return learner, self._for_new(learner)

    def _for_new(self, learner: Learner) -> Answers:
        """That model's answers in new states, and the plain model's in the others."""
        trial = self._trial
        return trial.answers(asking(learner), trial.is_new).where(trial.is_new, self._plain)

    def _agreed(self, subject: str, agrees: float) -> str:
        return (
            f"{subject} chosen. That advice agrees with the better held-out episodes on {agrees:.0%} of "
            f"steps, and the exact-state model's on {self._plain_agrees:.0%}."
        )


def _merits(log: Excerpt) -> Model:
    model = MeritModel()
    model.embed_tried(log)
    return model


def _merit_of_the_action_taken(learner: Learner) -> Way:
    def way(log: Excerpt, question: Question, row: int) -> list[Choice]:
        taken = log.names.action_names[log.steps().log.action[row]]
        found = learner(log).borrowed(log, replace(question, valid_actions=[taken]))
        return [replace(choice, value=choice.score) for choice in found]

    return way
