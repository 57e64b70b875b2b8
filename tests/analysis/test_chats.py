import random

import pytest

from benchmarks.chats.logs import made_up_runs
from graphmem import AgentMemory, MemoryConfig, Step, state_from_messages
from graphmem.models.chats import model
from tests.support.chats import call, reply, result, store, user
from tests.support.embedders import WordEmbedder

RUNS = made_up_runs(tasks=30, tries=3)


def advised(policy):
    chats = [run.messages[:1] for run in RUNS[::4]]
    asked = [policy.best_action(messages=chat) for chat in chats]
    return [each.action for each in asked + [policy.best_action(state_from_messages(c)) for c in chats]]


def test_an_analysis_leaves_the_advice_by_precedents_as_it_is(policy):
    store(policy, *((run.messages, run.reward) for run in RUNS))
    before, analysis = advised(policy), policy.analyze()
    assert advised(policy) == before
    assert analysis.verdicts == ["precedents"]
    assert analysis.agreement.graphmem.value > analysis.agreement.commonest_action.high


def test_the_report_tells_when_precedents_do_worse_than_copying_the_nearest_turn(policy, monkeypatch):
    store(policy, *((run.messages, run.reward) for run in RUNS))
    ranked = model.by_outcomes
    monkeypatch.setattr(model, "by_outcomes", lambda *asked: ranked(*asked)[1:])
    analysis = policy.analyze()
    assert analysis.agreement.graphmem.high < analysis.agreement.nearest_state.low
    assert "the advice is the action taken" in analysis.findings[0]
    assert "the turn with the most similar words" in analysis.findings[0]


@pytest.mark.slow
@pytest.mark.parametrize("generalize", [True, False])
def test_an_analysis_embeds_no_turn_and_is_the_same_once_they_are_embedded(generalize):
    def analysed(is_searched):
        with AgentMemory(MemoryConfig(path=":memory:"), embedder := WordEmbedder()) as mem:
            store(policy := mem.policy(), *((run.messages, run.reward) for run in RUNS))
            policy.configure(generalize=generalize)
            if is_searched:
                mem.reward.get_best_action("anything")
            embedder.texts.clear()
            analysis = policy.analyze()
            assert not [text for text in embedder.texts if "Tool result:" in text]
            return analysis.agreement, analysis.separation

    assert analysed(False) == analysed(True) != (None, None)


@pytest.mark.slow
def test_a_policy_with_chats_still_learns_its_plain_steps(config):
    cures = {"my parcel is late": "track it", "I was charged twice": "refund", "no password works": "reset"}
    draw, steps = random.Random(0), []
    for number in range(300):
        problem, action = draw.choice(list(cures)), draw.choice(list(cures.values()))
        state, reward = f"Ticket {number}: {problem}", float(action == cures[problem])
        steps.append(Step(state, action, reward, terminated=True, episode=f"ticket {number}"))
    with AgentMemory(config, embedder := WordEmbedder()) as mem:
        store(policy := mem.policy(), *((run.messages, run.reward) for run in RUNS[:20]))
        policy.record_steps(steps)
        assert policy.analyze().verdicts[:2] == ["precedents", "situations"]
        assert {problem: policy.best_action(f"Ticket 900: {problem}").action for problem in cures} == cures
        assert policy.situations()
        assert not [text for text in embedder.texts if "Tool result:" in text]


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
