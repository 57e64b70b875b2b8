"""A model that carries its work on from write to write answers as one that starts afresh."""

import random
from dataclasses import replace

import pytest

from graphmem import AgentMemory, MemoryConfig, Question
from graphmem.models import merits
from graphmem.models.situations import model, pool
from graphmem.records.steps import Step
from graphmem.replica.stored_log import StoredLog
from tests.support.embedders import WordEmbedder
from tests.support.runbooks import runbook_log


@pytest.fixture
def mem():
    with AgentMemory(MemoryConfig(path=":memory:"), WordEmbedder()) as mem:
        yield mem


def after_each_write(mem, later):
    policy, draw = mem.policy(), random.Random(0)
    for step in later:
        policy.record_steps([step])
        episode = draw.choice(policy.episodes(limit=1000))
        draw.choice([episode.delete, lambda episode=episode: episode.finish(draw.random()), list, list])()
        yield StoredLog(mem._core, mem._core.snapshot("default"))


@pytest.mark.parametrize("finished_only", [False, True])
@pytest.mark.slow
def test_situations_follow_steps_ratings_and_erasures_without_pooling_all_again(
    mem, monkeypatch, finished_only
):
    steps = [
        replace(step, reward=step.reward + i / 1e4) for i, step in enumerate(runbook_log(700, "tickets"))
    ]
    mem.policy().configure(finished_only=finished_only)
    mem.policy().record_steps(steps[:620])
    assert "situations" in mem.policy().analyze().verdicts
    afresh = []
    monkeypatch.setattr(model, "pooled", lambda *given: afresh.append(1) or pool.pooled(*given))
    for log in after_each_write(mem, steps[620:]):
        carried, whole = log.model._pooled(log), pool.pooled(log, log.model._atlas)
        for name in ("nodes", "leaders", "members"):
            assert getattr(carried, name).tolist() == getattr(whole, name).tolist()
        for name in ("states", "action", "count", "next", "reward", "share", "evidence"):
            assert getattr(carried.graph, name).tolist() == getattr(whole.graph, name).tolist()
    assert len(afresh) < 20


def test_merits_follow_steps_ratings_and_erasures(mem, monkeypatch):
    draw, carrying, sizes = random.Random(1), merits.MeritModel(), []
    steps = [
        Step(
            f"s{i}",
            f"a{draw.randrange(6)}",
            draw.random() + 9 * (i == 0),
            episode=f"e{i // 4}",
            terminated=i % 8 == 3,
        )
        for i in range(660)
    ]
    mem.policy().record_steps(steps[:600])
    question, totals = Question("new", valid_actions=[f"a{i}" for i in range(6)]), merits._totals
    for log in after_each_write(mem, steps[600:]):
        expected = merits.MeritModel().rank(log, question)
        log.snapshot._derived.clear()
        with monkeypatch.context() as patched:
            patched.setattr(
                merits, "_totals", lambda *given: sizes.append(len(given[1].states)) or totals(*given)
            )
            found = carrying.rank(log, question)
        assert {c.action: c.score for c in found} == pytest.approx({c.action: c.score for c in expected})
    assert sum(size > 20 for size in sizes) <= 2
