"""The seam: whatever is behind it is what gets served and tried."""

import io
import random
from dataclasses import replace

import numpy as np
import pytest

from graphmem import AgentMemory, Step
from graphmem.analysis import chooser
from graphmem.analysis.holdout import asking
from graphmem.models import archive
from graphmem.models.plain import PLAIN, PlainModel
from graphmem.store.documents import Batch
from tests.support.embedders import WordEmbedder
from tests.support.internals import core_of
from tests.support.logs import exported
from tests.support.runbooks import questions, rankings, runbook_log
from tests.support.stores import fill_once


class Contrary(PlainModel):
    """It advises the worst action, and starts every walk at the parcel's loss."""

    def rank(self, log, question):
        return PLAIN.rank(log, question)[::-1]

    def borrowed(self, log, question):
        return super().borrowed(log, question)[::-1]

    def place(self, log, question):
        return log.find(type(question)("the parcel is lost"))

    def describe(self):
        return "It does the opposite."


def learn_the_contrary(monkeypatch):
    decode = archive.decode

    def choose(trial):
        return chooser.Chosen(lambda log: Contrary(), trial.answers(asking(lambda log: Contrary())), "")

    monkeypatch.setattr(chooser, "choose", choose)
    monkeypatch.setattr(
        archive, "decode", lambda stored: stored and decode(stored)._replace(model=Contrary())
    )


def test_advice_act_plan_successors_and_the_trial_all_ask_the_model(policy, monkeypatch):
    draw, late = random.Random(0), "the parcel is late"
    for number in range(60):
        action = draw.choice(["track", "argue"])
        policy.record_steps(
            [Step(late, action, float(action == "track"), episode=str(number), terminated=True)]
        )
    policy.record_steps([Step("the parcel is lost", "resend", 1)])

    def answers():
        agreement = policy.analyze().agreement.graphmem.value
        advised = {
            policy.best_action(late).action,
            policy.episode().act(late),
            policy.plan(late).steps[0].action,
        }
        return advised, policy.successors(late)[0].state, agreement

    assert answers() == ({"track"}, late, 1)
    learn_the_contrary(monkeypatch)
    policy.record_steps([Step("the parcel is lost", "resend", 1)])
    assert answers() == ({"argue"}, "the parcel is lost", 0)
    assert "It does the opposite." in str(policy.analysis())
    policy.configure(generalize=False)
    assert answers() == ({"track"}, late, 1)


def analyse(policy):
    policy.record_steps(runbook_log(600))
    policy.configure(generalize=False)
    plain = rankings(policy, questions())
    policy.configure(generalize=True)
    assert policy.analyze().generalizes
    return plain


@pytest.fixture
def analysed(mem):
    """The plain model's advice, from before the analysis."""
    return fill_once(mem, analyse)


def test_a_model_counts_in_its_policys_cached_bytes(mem, policy, analysed):
    policy.value_backup()
    without = mem.cache_info().bytes
    assert rankings(policy, questions()) != analysed
    policy.best_action("any question weighs the policy again")
    held = core_of(mem).snapshot("default")
    assert mem.cache_info().bytes == without + held.models.at(held.head).nbytes > without


def of_another_version(stored):
    with np.load(io.BytesIO(stored)) as parts, io.BytesIO() as file:
        np.savez(file, **dict(parts) | {"version": archive.VERSION + 1})
        return file.getvalue()


SPOILT = {
    "a flipped bit": lambda stored: stored.replace(b'"repeated_states"', b'"repeated_stateq"'),
    "cut short": lambda stored: stored[: len(stored) // 2],
    "another version": of_another_version,
}


@pytest.mark.parametrize("spoil", SPOILT.values(), ids=SPOILT)
def test_a_model_that_cannot_be_read_counts_as_missing(config, mem, analysed, spoil):
    store = core_of(mem).store
    store.commit(
        Batch(policy="default", base=store.head("default"), analysis=spoil(store.analysis("default")))
    )
    with AgentMemory(replace(config, auto_analyze=False), WordEmbedder()) as reader:
        policy = reader.policy()
        assert policy.analysis() is None and policy.statistics().analysis == "missing"
        assert rankings(policy, questions()) == analysed and exported(reader)
        assert policy.analyze_if_due().generalizes and rankings(policy, questions()) != analysed
