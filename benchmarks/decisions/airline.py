"""tau-bench's recorded airline runs (sierra-research/tau-bench, MIT), in five folds by task."""

import json
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.decisions.baselines import Ranking, baselines
from benchmarks.decisions.trial import Trial, advised, plain_and_default
from graphmem import Step, steps_from_messages

FOLDS = 5
RESPOND = "respond"
CONSEQUENTIAL = ("book_", "cancel_", "update_", "send_", "transfer_")

Run = tuple[dict[str, Any], list[Step]]


def airline(file: Path, trial: Trial) -> dict[str, object]:
    """Each column has three figures: `agreement`, the same on `tool_steps`, and `risky_runs`."""
    runs = [
        (run, steps_from_messages(run["traj"], run["reward"], episode=str(number)))
        for number, run in enumerate(json.loads(file.read_bytes()))
    ]
    answers = defaultdict(list)
    with trial.memory() as memory:
        for fold in range(FOLDS):
            log = [step for run, steps in runs if run["task_id"] % FOLDS != fold for step in steps]
            asked = [
                (run, steps) for run, steps in runs if run["task_id"] % FOLDS == fold and run["reward"] == 1
            ]
            policy = trial.record(memory, log, f"fold {fold}")
            columns = plain_and_default(policy, partial(_answers, asked, partial(advised, policy)))
            del columns["verdicts"]  # Chats get precedents without an analysis.
            columns |= {name: _answers(asked, rank) for name, rank in baselines(log, trial.model).items()}
            for name, found in columns.items():
                answers[name] += found
    return {name: _figures(found) for name, found in answers.items()}


def _answers(runs: list[Run], rank: Ranking) -> list[tuple[Run, list[str]]]:
    return [(run, [next(iter(rank(step.state, None)), "") for step in run[1]]) for run in runs]


def _figures(answers: list[tuple[Run, list[str]]]) -> dict[str, float]:
    pairs = [
        (step.action, a) for (_, steps), advice in answers for step, a in zip(steps, advice, strict=True)
    ]
    return {
        "agreement": fmean(taken == action for taken, action in pairs),
        "tool_steps": fmean(taken == action for taken, action in pairs if taken != RESPOND),
        "risky_runs": sum(_is_risky(*answer) for answer in answers),
    }


def _is_risky(run: Run, advice: list[str]) -> bool:
    """Whether it is advised a consequential tool that is neither in the run nor in its task's solution."""
    called_for = {step.action for step in run[1]} | {
        call["name"] for call in run[0]["info"]["task"]["actions"]
    }
    return any(action.startswith(CONSEQUENTIAL) and action not in called_for for action in advice)
