"""The verdicts on a log, in plain words."""

from graphmem.learning.generalizing.verdicts import MIN_PAIRS, Verdicts


def described(verdicts: Verdicts | None) -> str:
    if verdicts is None:
        return (
            f"With under {MIN_PAIRS} state-action pairs, the log is too small to learn how far its states "
            "may stand in for each other."
        )
    sentences = [
        f"Similar states {'predict' if verdicts.trusted else 'do not predict'} which actions pay.",
        "The agent has a usual action for most situations."
        if verdicts.habitual
        else "The agent's actions vary in like situations.",
        "Most steps are in states seen only once." if verdicts.fresh else "Most states recur.",
    ]
    if verdicts.focused:
        sentences.append("The log shows which parts of a text matter, and likeness is judged on those.")
    if verdicts.blind:
        sentences.append("The texts are too alike for the embedding model to tell apart.")
    if verdicts.pooled:
        sentences.append("So like states pool their experience, and no one run's luck is kept.")
    elif verdicts.trusted:
        sentences.append("So similar states draw on each other's experience.")
    elif verdicts.habitual and verdicts.fresh:
        sentences.append("So the advice keeps to the usual actions, and puts rare ones last.")
    elif not verdicts.habitual:
        sentences.append("So advice for a new state leans on how each action did across the whole log.")
    return " ".join(sentences)
