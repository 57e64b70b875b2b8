"""An analysis in plain words. Nothing here quotes the log."""

from collections.abc import Iterator

from graphmem.engine.analysis.holdout import MIN_GROUPS
from graphmem.learning.generalizing.verdicts import MIN_PAIRS
from graphmem.reports import Analysis, Comparison, Estimate

_RARELY = 0.1
# Fewer steps than this say nothing about whether actions will come to repeat.
_ENOUGH_STEPS = 10


def findings(report: Analysis, *, was_judged: bool) -> list[str]:
    """`was_judged` says whether the log was large enough for verdicts."""
    if not report.steps:
        found = ["This policy has no steps that count, so nothing can be measured. Record or finish some."]
    else:
        found = [*_headlines(report), *_agreement(report), _repeats(report), _verdicts(report, was_judged)]
    if report.outdated:
        found.append("The policy has changed a good deal since this analysis. Run `graphmem analyze` again.")
    return found


def _headlines(report: Analysis) -> Iterator[str]:
    if report.separation and report.signal:
        yield f"Values show a signal: they tell better episodes from worse. {_separation(report.separation)}"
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
        "Given a better and a worse held-out episode, they rate the better one higher "
        f"{_shown(figures.graphmem)} of the time, where a coin gets 50%. Rating an episode by its use of the "
        f"commonest action gets {_shown(figures.commonest_action)}, and by how its nearest states' episodes "
        f"ended {_shown(figures.nearest_state)}. Ranges are 95% intervals."
    )


def _agreement(report: Analysis) -> Iterator[str]:
    if figures := report.agreement:
        split = (
            "Episodes of one group were held out together."
            if report.group_by
            else "If episodes share a task or a customer, these figures flatter: analyze with `--group-by`."
        )
        yield (
            f"In the better of {report.held_out_episodes:,} held-out episodes, the advice is the action "
            f"taken at {_shown(figures.graphmem)} of the steps. Always taking the commonest action gets "
            f"{_shown(figures.commonest_action)}, and copying the nearest state "
            f"{_shown(figures.nearest_state)}. Agreement is only a proxy for return: advice that improves on "
            f"the logged agent disagrees with it. {split}"
        )


def _repeats(report: Analysis) -> str:
    return (
        f"Steps: {report.steps:,}. Episodes: {report.episodes:,}. States: {report.states:,}. "
        f"Actions: {report.actions:,}. The state repeats in {report.repeated_states:.0%} of the steps, "
        f"and the action in {report.repeated_actions:.0%}."
    )


def _verdicts(report: Analysis, was_judged: bool) -> str:
    if not was_judged:
        return (
            f"With under {MIN_PAIRS} state-action pairs, the log is too small for verdicts on generalising."
        )
    trusted, habitual, fresh, blind = (
        v in report.verdicts for v in ("trusted", "habitual", "fresh", "blind")
    )
    sentences = [
        "Similar states predict which actions pay (trusted)."
        if trusted
        else "Similar states do not predict which actions pay (not trusted).",
        "The agent has a usual action for most situations (habitual)."
        if habitual
        else "The agent's actions vary in like situations (not habitual).",
        "Most steps are in states seen only once (fresh)." if fresh else "Most states recur (not fresh).",
    ]
    if "focused" in report.verdicts:
        sentences.append(
            "The log shows which parts of a text matter, and likeness is judged on those (focused)."
        )
    if blind:
        sentences.append("The texts are too alike for the embedding model to tell apart (blind).")
    if not report.generalizes:
        sentences.append("`generalize` is off, so none of this changes the advice.")
    elif "pooled" in report.verdicts:
        sentences.append("So like states pool their experience, and no one run's luck is kept (pooled).")
    elif trusted:
        sentences.append("So similar states draw on each other's experience.")
    elif habitual and fresh:
        sentences.append("So the advice keeps to the usual actions, and puts rare ones last.")
    elif not habitual:
        sentences.append("So advice for a new state leans on how each action did across the whole log.")
    return " ".join(sentences)


def _shown(estimate: Estimate) -> str:
    return f"{estimate.value:.0%} ({estimate.low:.0%} to {estimate.high:.0%})"
