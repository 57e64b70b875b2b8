"""Results as a Markdown table, and as learning curves."""

from collections import Counter
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np

from benchmarks.decisions.rows import Figure, Row

Results = list[dict[str, Any]]

_COLUMNS = {
    "operator": "The log's operator",
    "told": "Told the answers",
    "reward_memory": "Reward Memory",
    "copy_nearest": "Copy the nearest",
    "by_return": "By return",
    "q_learning": "Q-learning",
    "plain_backup": "Plain backup",
    "plain_model": "Exact-state model",
    "graphmem": "graphmem",
}
_TITLES = ["Task", "Seeds", "Optimum", *_COLUMNS.values(), "Model", "While learning", "Target"]
HEADING = "\n".join(f"| {' | '.join(cells)} |" for cells in (_TITLES, ["---"] * len(_TITLES)))


def line(figure: Figure, results: Results) -> str:
    """Means over the seeds, with graphmem's standard errors."""
    cells = [
        figure.title,
        str(len(results)),
        f"{fmean(r['optimum'] for r in results):.3g}" if "optimum" in results[0] else "",
    ]
    for column in _COLUMNS:
        values = _values(figure, results, column)
        cell = _shown(figure, fmean(values)) if values else ""
        if column == "graphmem" and len(values) > 1 and stdev(values) > 1e-6:
            cell += f" ± {_shown(figure, stdev(values) / len(values) ** 0.5, 2)}"
        cells.append(cell)
    during = _values(figure, [r | {"during": fmean(r["curve"])} for r in results if "curve" in r], "during")
    cells += [_models(results), _shown(figure, fmean(during)) if during else "", _target(figure, results)]
    return f"| {' | '.join(cells)} |".replace(" -", " −")


def is_met(figure: Figure, results: Results) -> bool:
    start = fmean(_values(figure, results, "copy_nearest")) if figure.gain else 0
    reached = fmean(_values(figure, results, "graphmem")) - start
    return (figure.at_least is None or reached >= figure.at_least - 1e-9) and (
        figure.at_most is None or reached <= figure.at_most
    )


def plot_curves(finished: list[tuple[Row, Results]], file: Path) -> None:
    """The return while learning: the seeds' mean and range, each smoothed over a twentieth of its length."""
    from matplotlib.figure import Figure as Canvas

    learned = [(row, results) for row, results in finished if "curve" in results[0]]
    canvas = Canvas(figsize=(11, 3 * (1 + (len(learned) - 1) // 3) or 3), layout="constrained")
    for place, (row, results) in enumerate(learned, 1):
        axes = canvas.add_subplot(1 + (len(learned) - 1) // 3, 3, place)
        length = len(results[0]["curve"])
        window = max(length // 20, 1)
        curves = np.array([np.convolve(r["curve"], np.ones(window) / window, "valid") for r in results])
        x, is_lessons = np.arange(window, length + 1), row.figures[0].gain
        axes.plot(x, curves.mean(axis=0), label="while learning")
        axes.fill_between(x, curves.min(axis=0), curves.max(axis=0), alpha=0.2)
        level = fmean(result["copy_nearest" if is_lessons else "optimum"] for result in results)
        axes.axhline(
            level, color="grey", linestyle="--", label="similarity alone" if is_lessons else "optimum"
        )
        axes.set_title(row.figures[0].title.replace("`", ""), fontsize=9)
        axes.set(xlabel="pass" if is_lessons else "episode", ylabel="success" if is_lessons else "return")
        axes.legend(loc="lower right", fontsize=8)
    canvas.savefig(file, dpi=90)


def _models(results: Results) -> str:
    """What the analyses chose, and how often if not always."""
    chosen = Counter(" ".join(r["verdicts"]) or "plain" for r in results if "verdicts" in r)
    return ", ".join(name + f" ({times})" * (len(chosen) > 1) for name, times in chosen.most_common())


def _values(figure: Figure, results: Results, column: str) -> list[float]:
    found = [r[column][figure.pick] if figure.pick else r[column] for r in results if column in r]
    if not figure.relative or not found or "optimum" not in results[0]:
        return found
    return [
        (v - r.get("floor", 0)) / (r["optimum"] - r.get("floor", 0))
        for v, r in zip(found, results, strict=True)
    ]


def _shown(figure: Figure, value: float, digits: int = 3) -> str:
    return (
        f"{value:.0%}" if figure.relative else f"{value:.0f}" if abs(value) >= 100 else f"{value:.{digits}g}"
    )


def _target(figure: Figure, results: Results) -> str:
    if figure.at_least is not None and figure.at_most is not None:
        bound = f"{_shown(figure, figure.at_least)} to {_shown(figure, figure.at_most)}"
    elif figure.at_least is not None:
        bound = f"≥ {'+' * figure.gain}{_shown(figure, figure.at_least)}"
    elif figure.at_most is not None:
        bound = f"≤ {_shown(figure, figure.at_most)}"
    else:
        return ""
    return bound if is_met(figure, results) else f"{bound} **missed**"
