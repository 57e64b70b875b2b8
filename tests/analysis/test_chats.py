import random

import pytest

from benchmarks.chats.logs import made_up_runs
from graphmem import state_from_messages
from graphmem.models.chats import model
from tests.support.chats import call, reply, result, store, user

RUNS = made_up_runs(tasks=30, tries=3)


def advised(policy):
    chats = [run.messages[:1] for run in RUNS[::4]]
    asked = [policy.best_action(messages=chat) for chat in chats]
    return [each.action for each in asked + [policy.best_action(state_from_messages(c)) for c in chats]]


def test_an_analysis_keeps_precedents_that_do_well(policy):
    store(policy, *((run.messages, run.reward) for run in RUNS))
    before, analysis = advised(policy), policy.analyze()
    assert advised(policy) == before
    assert analysis.verdicts == ["precedents"]
    assert analysis.agreement.graphmem.value > analysis.agreement.commonest_action.high


def test_precedents_that_agree_less_than_the_plain_model_are_not_put_in_force(policy, monkeypatch):
    store(policy, *((run.messages, run.reward) for run in RUNS))
    policy.configure(generalize=False)
    plain, ranked = advised(policy), model.by_precedents
    policy.configure(generalize=True)
    monkeypatch.setattr(model, "by_precedents", lambda *asked: ranked(*asked)[::-1])
    assert advised(policy) != plain
    assert "precedents" not in policy.analyze().verdicts
    assert advised(policy) == plain


@pytest.mark.parametrize("group_by", [None, "task"])
def test_runs_of_one_task_stay_on_one_side_whether_or_not_it_is_named(policy, group_by):
    draw = random.Random(0)
    for task in range(12):
        words = ["".join(draw.choices("abcdefghij", k=6)) for _ in range(9)]
        for attempt in range(4):
            request = user(" ".join(["Do", *draw.sample(words, 8)]))
            chat = [request, call(f"tool_{words[0]}"), result(), reply()]
            policy.record_chat(chat, episode=f"{task}-{attempt}", reward=attempt % 2, context={"task": task})
    # Only a run of the same task knows the tool, which is half of the turns.
    assert policy.analyze(group_by=group_by).agreement.graphmem.value <= 0.5
