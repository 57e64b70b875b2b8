"""The table's rows and their targets. A row has no setting of its own, except a discount."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.decisions.airline import airline
from benchmarks.decisions.gym_tasks import GymTask
from benchmarks.decisions.lessons import lessons
from benchmarks.decisions.runbook import Runbook
from benchmarks.decisions.text_games import text_game
from benchmarks.decisions.trial import Trial
from benchmarks.decisions.worlds import from_log, online


@dataclass(frozen=True)
class Figure:
    """A line of the table. `pick` names it where a row's columns have several.

    The target is for the last column, and for the one before it too unless `analyzed_only`. It is a share of
    the optimum if `relative`, and a gain over the nearest-neighbour column if `gain`.
    """

    title: str
    at_least: float | None = None
    at_most: float | None = None
    pick: str | None = None
    relative: bool = False
    gain: bool = False
    analyzed_only: bool = False


@dataclass(frozen=True)
class Row:
    name: str
    run: Callable[[Trial], dict[str, object]]
    figures: list[Figure]
    seeds: int = 3


def rows(tau_bench: Path | None, lifelong: Path | None) -> list[Row]:
    """Those that need a data file are left out without it."""
    found = [*_gymnasium(), *_runbook(), *_text_games()]
    if tau_bench:
        figures = [
            Figure("tau-bench: agreement with successful runs", 0.58, pick="agreement", analyzed_only=True),
            Figure("tau-bench: the same, on tool steps", pick="tool_steps"),
            Figure(
                "tau-bench: runs advised a risky tool, of 84",
                at_most=15,
                pick="risky_runs",
                analyzed_only=True,
            ),
        ]
        found.append(Row("airline", partial(airline, tau_bench), figures, seeds=1))
    for suite in ("os_interaction", "db_bench") if lifelong else ():
        figure = Figure(f"MemRL, `{suite}`: simulated success", 0.15, gain=True)
        found.append(Row(f"memrl-{suite}", partial(lessons, lifelong, suite), [figure]))
    return found


def quick_rows() -> list[Row]:
    """One of each kind that needs neither Java nor a data file, on the same seeds as the table."""
    names = {"cliff-log", "blackjack-log", "cliff-online", "runbook-log", "runbook-reworded"}
    return [row for row in rows(None, None) if row.name in names]


def _gymnasium() -> list[Row]:
    def log(task: str, title: str, steps: int, target: float, discount: float | None = None) -> Row:
        run = partial(from_log, partial(GymTask, task), steps, discount=discount)
        return Row(f"{task}-log", run, [Figure(f"{title}, {steps:,} random steps", target)])

    def explored(task: str, title: str, episodes: int, target: float, discount: float | None = None) -> Row:
        run = partial(online, partial(GymTask, task), episodes, discount=discount)
        return Row(f"{task}-online", run, [Figure(f"{title}, {episodes} exploring episodes", target)])

    return [
        log("taxi", "Taxi", 100_000, 7.5),
        log("lake", "FrozenLake 8x8, γ = 0.999", 250_000, 0.8, 0.999),
        log("cliff", "CliffWalking", 50_000, -13),
        log("blackjack", "Blackjack", 20_000, -0.075),
        explored("taxi", "Taxi", 400, 7.5),
        explored("lake", "FrozenLake 8x8, γ = 0.99", 500, 0.78, 0.99),
        explored("cliff", "CliffWalking", 50, -13),
    ]


def _runbook() -> list[Row]:
    def row(name: str, run: Callable[[Trial], dict[str, object]], figure: Figure) -> Row:
        return Row(name, run, [figure], seeds=10)

    def reworded(title: str, target: float | None) -> Figure:
        return Figure(f"{title}, new wordings", target, relative=True, analyzed_only=True)

    def dressed(style: str, habit: str | None, target: float | None, steps: int = 2000) -> Row:
        run = partial(from_log, partial(Runbook, style, new_wordings=True), steps, habit=habit)
        title = f"Runbook, {style}, {steps:,} {habit or 'random'} steps"
        return row(f"{style}-{habit or 'random'}-{steps}", run, reworded(title, target))

    same, new = (partial(Runbook, "plain", new_wordings=new) for new in (False, True))
    logged, explored = "Runbook, 2,000 random steps", "Runbook, 300 exploring episodes"
    return [
        row(
            "runbook-log",
            partial(from_log, same, 2000),
            Figure(logged, 0.97, relative=True, analyzed_only=True),
        ),
        row("runbook-online", partial(online, same, 300), Figure(explored, 0.94, relative=True)),
        row("runbook-reworded", partial(from_log, new, 2000), reworded(logged, 0.9)),
        dressed("tickets", None, 0.85),
        dressed("chatter", None, 0.82),
        dressed("chatter", "expert", 0.82),
        dressed("tickets", "hasty", 0.55),
        dressed("chatter", "hasty", 0.45),
        dressed("tickets", "hasty", None, 500),
        dressed("chatter", "hasty", None, 500),
    ]


def _text_games() -> list[Row]:
    found = []
    for game, games, target in (("coin", 150, 0.7), ("twc", 60, 0.32)):
        logged = Figure(f"TextWorldExpress `{game}`, the log's 100 games", 0.85)
        unseen = Figure(f"TextWorldExpress `{game}`, {games} test games", target, analyzed_only=True)
        found.append(Row(f"{game}-logged", partial(text_game, game, logged=100), [logged]))
        found.append(Row(f"{game}-unseen", partial(text_game, game, unseen=games), [unseen]))
    return found
