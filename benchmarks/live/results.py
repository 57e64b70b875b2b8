"""The table and the learning curves of some runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.live.arms import TITLES
from benchmarks.live.play import Played

# By world and then by arm, each seed's tasks.
Results = Mapping[str, Mapping[str, Sequence[Sequence[Played]]]]
_WINDOW = 25
_COLOURS = {
    "none": "#8a8a8a",
    "nearest": "#d98e04",
    "close": "#c2452d",
    "three": "#7b5ea7",
    "graphmem": "#0b7a53",
    "lessons": "#2b7bba",
    "both": "#123a5e",
}


def second_half(runs: Sequence[Sequence[Played]]) -> np.ndarray:
    """Each seed's percentage of tasks solved in the second half of its run."""
    return np.array([100 * np.mean([task.is_solved for task in run[len(run) // 2 :]]) for run in runs])


def interval(values: np.ndarray, digits: int = 0) -> str:
    """The mean over the seeds, with Student's 95% interval."""
    if len(values) < 2:
        return f"{values.mean():.{digits}f}"
    margin = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{values.mean():.{digits}f} ± {margin:.{digits}f}"


def tasks_until_dropped(run: Sequence[Played]) -> int | None:
    """After the rule changed, the tasks of that kind up to the last on which the old call was advised.

    It is `None` if the old call had never been advised, so that there was nothing to unlearn.
    """
    changing = [task for task in run[: len(run) // 2] if task.old_call_advised]
    if not changing:
        return None
    later = [task for task in run[len(run) // 2 :] if task.kind == changing[0].kind]
    return max((number for number, task in enumerate(later, 1) if task.old_call_advised), default=0)


def print_tables(results: Results) -> None:
    for world, arms in results.items():
        print(f"\n| {world} | Second half solved, % | By seed | graphmem's lead | Tokens added to a turn |")
        print("|---|---|---|---|---|")
        for arm, runs in arms.items():
            solved, ours = second_half(runs), arms.get("graphmem")
            lead = interval(second_half(ours) - solved) if ours and arm != "graphmem" else ""
            added = np.mean([count for run in runs for task in run[len(run) // 2 :] for count in task.added])
            by_seed = ", ".join(f"{each:.0f}" for each in solved)
            print(f"| {TITLES[arm]} | {interval(solved)} | {by_seed} | {lead} | {added:.0f} |")
        lags = list(map(tasks_until_dropped, arms.get("graphmem", [])))
        if any(lag is not None for lag in lags):
            shown = ", ".join("never learned" if lag is None else str(lag) for lag in lags)
            print(f"\nTasks of the changed kind until the old call was no longer advised, by seed: {shown}")


def draw_curves(results: Results, title: str, path: Path) -> None:
    """Draw each arm's share of the last few tasks solved. A band is one standard error over the seeds."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.6 * len(results), 3.5), layout="constrained")
    panels = figure.subplots(1, len(results), sharey=True, squeeze=False)[0]
    for panel, (world, arms) in zip(panels, results.items(), strict=True):
        for arm, runs in arms.items():
            solved = np.array([[100.0 * task.is_solved for task in run] for run in runs])
            window = min(_WINDOW, solved.shape[1])
            rolling = np.lib.stride_tricks.sliding_window_view(solved, window, axis=1).mean(axis=2)
            tasks, mean = np.arange(window, solved.shape[1] + 1), rolling.mean(axis=0)
            panel.plot(
                tasks, mean, color=_COLOURS[arm], label=TITLES[arm], lw=2.5 if arm == "graphmem" else 1.5
            )
            if len(runs) > 1:
                error = stats.sem(rolling, axis=0)
                panel.fill_between(tasks, mean - error, mean + error, color=_COLOURS[arm], alpha=0.15, lw=0)
        if any(task.old_call_advised is not None for task in runs[0]):
            panel.axvline(len(runs[0]) / 2, color="black", lw=0.8, ls=":")
            panel.text(len(runs[0]) / 2, 96, " a rule changes", fontsize=8)
        panel.set(title=world, xlabel="Tasks played", ylim=(0, 102))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel(f"Solved of the last {window}, %")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle(title, fontsize=10)
    figure.savefig(path, dpi=110)
