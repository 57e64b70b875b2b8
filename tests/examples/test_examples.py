import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Run an example as a script, and give the lines that it printed."""

    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr("sys.argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out.splitlines()

    return run


@pytest.mark.slow
def test_the_gymnasium_learner_reports_and_plots_its_learning(run, tmp_path):
    lines = run("gymnasium_learner.py", "--episodes", "2")
    assert lines[-2].startswith("After 2 episodes it earns -")
    assert (tmp_path / "learning-curve.png").read_bytes().startswith(b"\x89PNG")


def test_the_lesson_loop_stops_failing_and_ranks_the_misleading_lesson_last(run):
    lines = run("lesson_loop.py")
    assert "failed" in lines[0]
    assert lines[5].endswith("worked")
    assert "YYYY-MM-DD" in lines[-2]
    assert "MM/DD/YYYY" in lines[-1]


@pytest.mark.parametrize("arguments", [[], ["--async"]])
def test_the_chat_agent_learns_from_ratings(run, arguments):
    lines = run("chat_agent.py", *arguments)
    assert lines[0].startswith("reward 0")
    assert lines[3].startswith("reward 1")
    assert any("Call `track_parcel`" in line for line in lines)
