"""The table's rows and their targets. A row has no setting of its own, except a discount."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.decisions.airline import airline
from benchmarks.decisions.gym_tasks import GymTask
from benchmarks.decisions.lessons import lessons
from benchmarks.decisions.runbook import BOOKS, Runbook
from benchmarks.decisions.text_games import text_game
from benchmarks.decisions.thin_worlds import LAYERS, ThinWorld
from benchmarks.decisions.trial import Trial
from benchmarks.decisions.worlds import coverage, from_log, online


@dataclass(frozen=True)
class Figure:
    """A line of the table. `pick` names it where a row's columns have several.

    The target is graphmem's. It is a share of the optimum if `relative`, and a gain over the
    nearest-neighbour column if `gain`.
    """

    title: str
    at_least: float | None = None
    at_most: float | None = None
    pick: str | None = None
    relative: bool = False
    gain: bool = False


@dataclass(frozen=True)
class Row:
    name: str
    run: Callable[[Trial], dict[str, object]]
    figures: list[Figure]
    seeds: int = 3


def rows(tau_bench: Path | None, lifelong: Path | None) -> list[Row]:
    """Those that need a data file are left out without it."""
    found = [*_gymnasium(), *_thin_worlds(), *_runbooks(), *_text_games()]
    if tau_bench:
        figures = [
            Figure("tau-bench: agreement with successful runs", 0.58, pick="agreement"),
            Figure("tau-bench: the same, on tool steps", pick="tool_steps"),
            Figure(
                "tau-bench: runs advised a risky tool, of 84",
                at_most=15,
                pick="risky_runs",
            ),
        ]
        found.append(Row("airline", partial(airline, tau_bench), figures, seeds=1))
    for suite in ("os_interaction", "db_bench") if lifelong else ():
        figure = Figure(f"MemRL, `{suite}`: simulated success", 0.15, gain=True)
        found.append(Row(f"memrl-{suite}", partial(lessons, lifelong, suite), [figure]))
    return found


def quick_rows() -> list[Row]:
    """One of each kind that needs neither Java nor a data file, on the same seeds as the table."""
    names = {"cliff-log", "blackjack-log", "cliff-online", "thin-12-0.8", "on-call-log", "on-call-plain"}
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


def _thin_worlds() -> list[Row]:
    def thin(
        actions: int, right: float, target: float | None, episodes: int = 200, noise: float = 3
    ) -> list[Row]:
        make, steps = partial(ThinWorld, actions, noise), LAYERS * episodes
        name = f"{actions}-{right:g}" + f"-{episodes}" * (episodes != 200) + "-quiet" * (noise != 3)
        play = f"operator right {right:.0%} of the time" if right else "random play"
        title = f"{actions} actions, {play}, {episodes} episodes" + f", noise {noise:g}" * (noise != 3)
        covered = Figure(f"Error bars that hold the truth: {title}", 0.9, 0.99, relative=True)
        return [
            Row(
                f"thin-{name}",
                partial(from_log, make, steps, habit=right),
                [Figure(f"Thin, {title}", target, relative=True)],
                40,
            ),
            Row(f"errors-{name}", partial(coverage, make, steps, right), [covered], 100),
        ]

    worlds = [
        (4, 0, None),
        (12, 0, None),
        (12, 0.5, 0.8),
        (12, 0.5, None, 200, 1),
        (12, 0.8, 0.88),
        (4, 0.5, 0.78, 60),
    ]
    decided, covered = zip(*(thin(*world) for world in worlds), strict=True)
    blackjack = partial(coverage, partial(GymTask, "blackjack"), 20_000, None)
    title = "Error bars that hold the truth: Blackjack, 20,000 random steps"
    return [*decided, *covered, Row("errors-blackjack", blackjack, [Figure(title, 0.9, 0.99, relative=True)])]


def _runbooks() -> list[Row]:
    def row(name: str, run: Callable[[Trial], dict[str, object]], title: str, target: float | None) -> Row:
        return Row(name, run, [Figure(title, target, relative=True)], seeds=10)

    def reworded(book: str, style: str, habit: str | None, target: float | None, steps: int = 2000) -> Row:
        run = partial(
            from_log, partial(Runbook, style, new_wordings=True, book=BOOKS[book]), steps, habit=habit
        )
        name = "-".join(filter(None, [book, style, habit, str(steps) * (steps != 2000)]))
        return row(
            name,
            run,
            f"{book.capitalize()}, new wordings, {style}, {steps:,} {habit or 'random'} steps",
            target,
        )

    found = []
    for book in BOOKS:
        same, title = partial(Runbook, "plain", new_wordings=False, book=BOOKS[book]), book.capitalize()
        found.append(row(f"{book}-log", partial(from_log, same, 2000), f"{title}, 2,000 random steps", 0.97))
        if book == "on-call":
            found.append(
                row(f"{book}-online", partial(online, same, 300), f"{title}, 300 exploring episodes", 0.94)
            )
        found += [reworded(book, style, None, 0.9) for style in ("plain", "tickets", "chatter")]
        found.append(reworded(book, "chatter", "expert", None))
        found += [reworded(book, style, "hasty", 0.7) for style in ("tickets", "chatter")]
    return [*found, reworded("on-call", "tickets", "hasty", None, 500)]


def _text_games() -> list[Row]:
    found = []
    for game, games, target in (("coin", 150, 0.7), ("twc", 60, 0.32)):
        logged = Figure(f"TextWorldExpress `{game}`, the log's 100 games", 0.85)
        unseen = Figure(f"TextWorldExpress `{game}`, {games} test games", target)
        found.append(Row(f"{game}-logged", partial(text_game, game, logged=100), [logged]))
        found.append(Row(f"{game}-unseen", partial(text_game, game, unseen=games), [unseen]))
    return found
