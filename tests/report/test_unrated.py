"""The report of sessions that nobody has rated."""

import pytest

from graphmem.chats.results import as_stopped
from tests.support.chats import user
from tests.support.coding import HERE, MENDED, MISSING, ran, record

TOLD = [
    *ran("ls"),
    user("Never use <b>pip</b> or conda in this repo."),
    *ran("ls"),
    user("Never push to main."),
]


def test_a_recurring_error_has_its_fix_and_the_turns_that_it_cost(mem):
    record(mem.policy(), *MISSING, *ran("ls"), *ran("cat README"), *ran("uv run pytest -q"), times=9)
    record(mem.policy(), *MISSING)
    (error,) = mem.policy().report().errors
    assert (error.episodes, error.recovered, error.turns) == (10, 9, 9 * 3 + 1)
    assert "`uv run pytest -q` instead" in error.fix


def test_a_fix_counts_the_same_episodes_as_those_that_got_past_the_error(mem):
    record(mem.policy(), *MENDED, times=22)
    record(mem.policy(), *MISSING, *ran("python -m pytest -q"), times=2)
    record(mem.policy(), *MENDED, times=3, context=HERE | {"project": "blog"})
    way = 'when `pytest` fails with "pytest: command not found", run `uv run pytest -q` instead.'
    assert f"of which 27 got past it. Of those, 25 used this fix: {way}" in str(mem.policy().report())
    (error,) = mem.policy().report(context={"project": "blog"}).errors
    assert error.recovered == 3 and error.fix.startswith("Of those, 3 used this fix")


def test_a_retry_that_did_not_run_got_past_nothing(mem):
    record(mem.policy(), *MISSING, *ran("pytest -q", as_stopped("Not now")), times=3)
    (error,) = mem.policy().report().errors
    assert (error.episodes, error.recovered, error.fix) == (3, 0, None)


@pytest.mark.parametrize(
    ("errors", "trend"),
    [([1] * 8 + [0] * 8, "falling"), ([0] * 8 + [1] * 8, "rising"), ([1, 0] * 8, "unclear")],
)
def test_repeats_are_said_to_fall_only_if_they_do(mem, errors, trend):
    for has_error in errors:
        record(mem.policy(), *(MENDED if has_error else ran("uv run pytest -q")))
    report = mem.policy().report()
    assert (report.repeats.episodes, report.repeats.trend) == (8, trend)
    assert report.repeats.summary in str(report)


def test_corrections_are_listed_for_their_own_user_and_only_counted_for_others(mem):
    ids = record(mem.policy(), *TOLD, times=2)
    report = mem.policy().report()
    assert ("Never push to main.", 2, ids[::-1]) in [
        (c.text, c.episodes, c.examples) for c in report.corrections
    ]
    assert "Never push to main." in report.to_html()
    assert mem.policy().report(context={"project": "blog"}).corrections == []
    record(mem.policy(), *MENDED, user("The build is fine now."), context=HERE | {"user": "bob"})
    report = mem.policy().report()
    assert "2 episodes" in report.corrections_summary
    assert "push" not in f"{report}{report.to_html()}"
