"""Files that the first release imported, under ids that depended on all of their earlier rows."""

import pytest

from tests.samples.format_1.make_imports import LOGS, RUNS
from tests.samples.format_1.stores import opened
from tests.support.chats import HASTY, reply, user
from tests.support.logs import exported, load, stream


@pytest.fixture
def released(tmp_path):
    with opened("imports.db", tmp_path) as mem:
        yield mem


def ratings(policy):
    return {
        e.id: sum(step.reward + (step.final_reward or 0) for step in e.steps()) for e in policy.episodes()
    }


@pytest.mark.parametrize("name", LOGS)
def test_importing_them_again_changes_nothing(released, name):
    before = exported(released)
    report = load(released, LOGS[name], policy=name)
    assert (report.added, report.changed, exported(released)) == (0, 0, before)
    assert any("read otherwise" in note for note in report.notes) == (name == "backwards")


def test_their_runs_grow_and_are_rated_anew_under_the_ids_that_they_have(released):
    policy = released.policy("named")
    a, b = sorted(ratings(policy))
    grown = RUNS[1] | {"reward": 0.5, "messages": [*HASTY, user("Thanks"), reply()]}
    report = load(released, [{"id": "c", "reward": 1, "messages": HASTY}, grown], policy="named")
    assert (report.added, report.changed) == (3, 1)
    assert load(released, None, rewards=stream("id,reward\na,0\n"), policy="named").unmatched == []
    assert ratings(policy) == {a: 0, b: 0.5, "c": 1}


def test_so_do_a_tables_episodes(released):
    before = ratings(released.policy("episodes"))
    log = "episode,state,action,reward\n2,a,go,0\n2,c,go,-1\n2,d,go,0\n"
    assert load(released, log, policy="episodes").added == 1
    assert ratings(released.policy("episodes")) == {id: 5 if id[0] == "1" else -1 for id in before}
