"""A write costs what it changes. These count work, and time nothing."""

import random
import sqlite3
from contextlib import closing

import pytest

from graphmem import AgentMemory, MemoryConfig, Step
from graphmem.models import votes
from graphmem.replica import replica, table
from tests.support.embedders import WordEmbedder


@pytest.fixture
def mem(tmp_path):
    with AgentMemory(MemoryConfig(path=tmp_path / "a.db"), WordEmbedder()) as mem:
        yield mem


def watch(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **named: calls.append(given) or original(*given, **named))
    return calls


@pytest.mark.parametrize("finished_only", [False, True])
def test_a_step_a_late_rating_and_an_erasure_touch_only_their_episodes(mem, monkeypatch, finished_only):
    policy, draw = mem.policy(), random.Random(0)
    policy.configure(finished_only=finished_only)
    policy.record_steps(
        Step(
            f"t{i % 30} s{i}",
            f"a{draw.randrange(4)}",
            draw.random(),
            episode=f"e{i // 5}",
            terminated=i % 10 == 9,
        )
        for i in range(12_000)
    )
    policy.explain("t7 new")
    graphs, copies = watch(monkeypatch, replica, "build_graph"), watch(monkeypatch, table.Table, "steps")
    backups = watch(monkeypatch, replica.Values, "updated")
    for write in (
        lambda: policy.episode("e0").record("t1 later", "a0", 0.5),
        lambda: policy.episode("e2").finish(0.5),
        policy.episode("e7").delete,
    ):
        write()
        assert "earned" in policy.explain("t7 new")
    assert len(backups) == 3 and max(len(rows) for _, rows, _ in graphs) <= 5 and not copies


def test_only_the_actions_that_are_asked_for_get_their_evidence(mem, monkeypatch):
    policy = mem.policy()
    policy.configure(generalize=False)
    policy.record_steps(Step(f"room {i % 5}", f"act {i}", i, terminated=True) for i in range(1000))
    dressed = watch(monkeypatch, votes, "Choice")
    assert policy.best_action("room 4 now").action == policy.best_action("room 4").action == "act 999"
    assert policy.plan("room 4").steps[0].action == "act 999"
    assert len(dressed) <= 4
    assert policy.rank_actions("room 4 now", limit=3) == policy.rank_actions("room 4 now")[:3]


@pytest.mark.parametrize("is_acted_in", [False, True])
def test_finishing_a_step_that_names_its_next_state_by_key_erases_nothing(mem, is_acted_in):
    policy = mem.policy()
    policy.episode("run").record("start", "go", next_state="all done", next_state_key="done")
    if is_acted_in:
        policy.record_steps([Step("zebra crossing", "rest", 1, state_key="done")])
        assert policy.best_action("all done now").action == "rest"
    policy.episode("run").finish(1)
    with closing(sqlite3.connect(mem.config.path)) as db:
        assert not db.execute("SELECT * FROM meta WHERE name = 'scrub'").fetchall()
    assert policy.best_action("all done now") is None
    assert bool(policy.best_action("zebra crossing now")) == is_acted_in
