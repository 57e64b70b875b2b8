import random

import pytest

from benchmarks.chats.logs import made_up_runs
from graphmem import AgentMemory, MemoryConfig
from tests.support.chats import CAREFUL, HASTY, REFUND, call, reply, result, store, user
from tests.support.embedders import WordEmbedder

RUNS = made_up_runs(tasks=12)


def test_with_too_little_to_go_on_there_is_no_judgement(policy):
    assert policy.judge(CAREFUL) is None
    store(policy, *[(CAREFUL, 1)] * 5, *[(HASTY, None)] * 5)
    assert policy.judge(CAREFUL) is None
    store(policy, (HASTY, 0))
    assert policy.judge(CAREFUL) is not None


@pytest.mark.parametrize("turns", [2, 3, 9], ids=["a call not yet run", "under way", "finished"])
def test_a_chat_is_judged_at_any_stage_on_the_policys_own_scale(policy, turns):
    ids = store(policy, *[(CAREFUL, 5), (HASTY, 1)] * 4)
    good, bad = policy.judge(CAREFUL[:turns]), policy.judge(HASTY[:turns])
    assert 1 <= bad.value < bad.usual == good.usual == policy.judge([REFUND]).value < good.value <= 5
    assert set(good.similar[:4]) == {(id, 5) for id in ids[::2]}
    assert policy.count_episodes() == 8


def test_reasons_name_what_raises_and_lowers_it_and_no_credential(policy):
    hasty = [REFUND, call("send_voucher", password="made-up-pass"), result(), reply()]
    store(policy, *[(CAREFUL, 1), (hasty, 0)] * 4)
    good, bad = policy.judge(CAREFUL).reasons, policy.judge(hasty).reasons
    assert any(reason.startswith("Raises") and "`find_order`" in reason for reason in good)
    assert any(reason.startswith("Lowers") and "`send_voucher`" in reason for reason in bad)
    assert "made" not in " ".join(bad)


def test_the_judge_is_reliable_where_behaviour_tells_and_the_analysis_says_so(policy):
    store(policy, *((run.messages, run.reward) for run in RUNS))
    assert policy.judge(RUNS[0].messages).reliable
    analysis = policy.analyze()
    assert analysis.judge.reliable
    assert analysis.judge.separation.value > 0.9
    assert "The judge is reliable" in str(analysis)


def test_with_shuffled_ratings_the_judge_is_not_reliable(policy):
    ids = store(policy, *((run.messages, run.reward) for run in RUNS))
    assert policy.judge(RUNS[0].messages).reliable
    for id, run in zip(ids, random.Random(0).sample(RUNS, len(RUNS)), strict=True):
        policy.episode(id).finish(run.reward)
    assert not policy.judge(RUNS[0].messages).reliable


def test_knowing_which_tasks_are_hard_does_not_make_it_reliable(policy):
    store(policy, *((run.messages, int(run.task) % 2) for run in RUNS))
    assert not policy.judge(RUNS[0].messages).reliable
    assert "no request recurs with different ratings" in str(policy.analyze())


def answers(policy, chat):
    judged = policy.judge(chat)
    return (
        (round(judged.value, 4), judged.reasons, judged.similar),
        [(each.action, round(each.score, 6)) for each in policy.rank_actions(messages=chat[:1])],
        policy.explain(messages=chat[:1]),
        policy.advise(chat[:1], episode="asking"),
    )


def test_an_erased_chat_leaves_nothing_in_any_model_reason_or_example(config, policy):
    rest = [(CAREFUL, 1), (HASTY, 0)] * 3
    odd = [
        user("Refund my zebracorn order"),
        call("zebracorn", kind="zebracorn"),
        result(),
        reply("zebracorn"),
    ]
    store(policy, *rest)
    policy.record_chat(odd, episode="zebracorn", reward=1)
    policy.analyze()
    assert all("zebracorn" in str(answer) for answer in answers(policy, odd))

    with AgentMemory(config, WordEmbedder()) as another:
        another.policy().episode("zebracorn").delete()
    with AgentMemory(MemoryConfig(path=":memory:"), WordEmbedder()) as never:
        store(never.policy(), *rest)
        assert answers(policy, odd) == answers(never.policy(), odd)
    assert "zebracorn" not in f"{answers(policy, odd)} {policy.analysis()}"
