"""An analysis in plain words. Nothing here quotes the log."""

from collections.abc import Iterator

from graphmem.analysis.header import Header
from graphmem.analysis.holdout import MIN_GROUPS
from graphmem.models.chats.ratings import LEAST_RUNS
from graphmem.records.reports import Analysis, Comparison, Estimate, JudgeTrial

_RARELY = 0.1
# Fewer steps than this say nothing about whether actions will come to repeat.
_ENOUGH_STEPS = 10


def findings(report: Analysis, model: str, header: Header | None, *, is_switched_off: bool) -> list[str]:
    """The report's paragraphs, the most important first.

    `model` describes the model, which `is_switched_off` if it would shape the advice but for `generalize`.
    """
    if is_switched_off:
        model += " But `generalize` is off, so none of this changes the advice."
    if not report.steps:
        found = ["This policy has no steps that count, so nothing can be measured. Record or finish some."]
    elif header and header.chats:
        # Values do not order the advice on chats, so the headlines only say why nothing was measured.
        values = _headlines(report) if not report.agreement else ()
        if header.is_nearest_by_words and report.held_out_episodes:
            model += " The test asked about each turn with its chat so far."
        found = [
            *_agreement(report, header),
            *values,
            _judge(report.judge),
            _repeats(report),
            model,
        ]
    else:
        found = [*_headlines(report), *_agreement(report, None), _repeats(report), model]
    if report.outdated:
        found.append("This analysis no longer fits the policy. Run `graphmem analyze` again.")
    return found


def _headlines(report: Analysis) -> Iterator[str]:
    """Paragraphs on whether values show a signal, or on why that cannot be measured."""
    if report.separation and report.signal:
        yield f"Values show a signal: they tell better episodes from worse. {_separation(report.separation)}"
    elif report.separation and report.verdicts == ["situations"]:
        yield (
            "Learned situations predict what each step pays in held-out episodes. But their values do not "
            "clearly tell whole episodes apart, as happens when the logged agent acts much at random. "
            f"{_separation(report.separation)}"
        )
    elif report.separation:
        yield (
            "Values show no signal on this log: they do not clearly tell better episodes from worse, so read "
            f"the advice as what was done before, and not as what works. {_separation(report.separation)}"
        )
    elif not report.episodes:
        yield (
            "The advice cannot be measured on this log: it has no episodes to hold out. "
            "Give the steps of each run an `episode`."
        )
    elif not report.held_out_episodes:
        units = "groups of episodes" if report.group_by else "episodes"
        yield f"The advice cannot be measured on this log: that takes at least {MIN_GROUPS} {units}."
    else:
        yield (
            "Whether values tell better episodes from worse cannot be measured: "
            "too few of the held-out episodes differ in what they earned."
        )
    if report.actions == 1:
        yield "The log has only one action, so there is no choice to make, and agreement cannot be measured."
    elif report.repeated_actions < _RARELY and report.steps >= _ENOUGH_STEPS:
        yield (
            "Actions hardly ever repeat, so they cannot be compared. If they are free text, such as replies "
            "or lessons, load the log with `graphmem import --as experience`."
        )


def _separation(figures: Comparison) -> str:
    return (
        "Given a better and a worse held-out episode, they rank the better one higher "
        f"{_shown(figures.graphmem)} of the time, where a coin gets 50%. Ranking an episode by its use of "
        f"the commonest action gets {_shown(figures.commonest_action)}, and by how its nearest states' "
        f"episodes ended {_shown(figures.nearest_state)}. Ranges are 95% intervals."
    )


def _agreement(report: Analysis, header: Header | None) -> Iterator[str]:
    if figures := report.agreement:
        chats, advice, nearest = header and header.chats, "the advice", "the nearest state"
        if header and header.is_nearest_by_words:
            advice, nearest = (
                "the advice",
                "the turn with the most similar words",
            )
        if report.group_by:
            split = "Episodes of one group were held out together."
        elif chats and (chats.tasks or 0) >= MIN_GROUPS:
            split = "Chats whose users ask for much the same were held out together, as runs of one task."
        elif chats:
            split = f"The log has under {MIN_GROUPS} distinct tasks, so this says nothing of new ones."
        else:
            split = (
                "If episodes share a task or a customer, these figures flatter: analyze with `--group-by`."
            )
        yield (
            f"In the better of {report.held_out_episodes:,} held-out episodes, {advice} is the action "
            f"taken at {_shown(figures.graphmem)} of the steps. Always taking the commonest action gets "
            f"{_shown(figures.commonest_action)}, and copying {nearest} "
            f"{_shown(figures.nearest_state)}. Agreement is only a proxy for return: advice that improves on "
            f"the logged agent disagrees with it. {split}"
        )


def _judge(trial: JudgeTrial | None) -> str:
    if trial is None:
        return f"There is no judge yet: it takes {LEAST_RUNS} rated chats, and ratings that differ."
    if trial.separation is None:
        return (
            "The judge cannot be tested, and so is not reliable: no request recurs with different ratings. "
            "If a `context` item names the tasks, analyze with `--group-by`."
        )
    verdict = "is reliable" if trial.reliable else "is not reliable yet, since chance could have done as well"
    return (
        f"The judge {verdict}. Given a better and a worse run of a task that it has not seen, it ranks the "
        f"better one higher {_shown(trial.separation)} of the time, where a coin gets 50%. That rests on "
        f"{trial.tasks:,} recurring task{'s' * (trial.tasks != 1)}, among {trial.runs:,} rated runs."
    )


def _repeats(report: Analysis) -> str:
    return (
        f"Steps: {report.steps:,}. Episodes: {report.episodes:,}. States: {report.states:,}. "
        f"Actions: {report.actions:,}. The state repeats in {report.repeated_states:.0%} of the steps, "
        f"and the action in {report.repeated_actions:.0%}."
    )


def _shown(estimate: Estimate) -> str:
    return f"{estimate.value:.0%} ({estimate.low:.0%} to {estimate.high:.0%})"
