import pytest

from graphmem import Step, state_from_messages
from tests.support.chats import CAREFUL, HASTY, REFUND, call, reply, result, store, together, user

PREAMBLE = "Collecting packages and reading metadata\n" * 40


def best(policy, messages, **keywords):
    advice = policy.best_action(messages=messages, **keywords)
    return advice and advice.action


def test_the_first_stored_chat_gives_advice_with_messages_or_a_text_and_no_analysis(policy):
    store(policy, (CAREFUL, None))
    asked = [user("The chair came broken, refund my order")]
    assert best(policy, asked) == policy.best_action(state_from_messages(asked)).action == "find_order"
    assert best(policy, [*asked, *CAREFUL[1:3]]) == "refund"
    assert [step.action for step in policy.plan(messages=asked).steps] == ["find_order", "refund", "respond"]


def test_with_nothing_relevant_there_is_no_advice(policy):
    store(policy, (CAREFUL, 1))
    assert policy.rank_actions(messages=[user("Translate this poem into French")]) == []
    assert policy.rank_actions("User: Translate this poem into French") == []


@pytest.mark.parametrize(("low", "high"), [(0, 1), (1, 5), (-10, -2)])
def test_many_failures_never_outvote_a_success_in_the_very_same_state(policy, low, high):
    store(policy, (CAREFUL, high), *[(HASTY, low)] * 12)
    assert best(policy, [REFUND]) == policy.best_action(state_from_messages([REFUND])).action == "find_order"


def test_a_changed_rating_counts_at_once(policy):
    careful, hasty = store(policy, (CAREFUL, 1), (HASTY, 0))
    assert best(policy, [REFUND]) == "find_order"
    policy.episode(careful).finish(0)
    policy.episode(hasty).finish(1)
    assert best(policy, [REFUND]) == "send_voucher"


def test_a_long_result_is_matched_by_what_went_wrong_in_it(policy):
    def run(error, mend):
        return [user("Install it"), call("install"), result(PREAMBLE + error), call(mend), result(), reply()]

    store(policy, (run("ERROR: no space left on device", "free_disk"), 1))
    store(policy, *[(run("ERROR: connection timed out", "retry"), 1)] * 3)
    assert best(policy, run("ERROR: no space left on the device", "")[:3]) == "free_disk"


def test_each_of_some_parallel_results_counts(policy):
    def run(first, then):
        both = together(call("stock"), call("price"))
        return [user("Can I buy it?"), both, result(first), result("ten euros"), call(then), result()]

    store(policy, (run("sold out everywhere", "offer_other"), 1), *[(run("plenty in store", "sell"), 1)] * 3)
    assert best(policy, run("sold out everywhere", "x")[:4]) == "offer_other"


def test_valid_tools_admit_a_parallel_call_of_them(policy):
    store(policy, ([REFUND, together(call("a"), call("b"))], 1), ([REFUND, call("c")], 0))
    assert best(policy, [REFUND], valid_actions=["a", "b", "c"]) == "a + b"
    assert best(policy, [REFUND], valid_actions=["a", "c"]) == "c"


def test_habit_orders_actions_that_work_alike_and_a_horizon_gives_the_plain_values(policy):
    store(policy, *[(CAREFUL, 1)] * 3, (HASTY, 1))

    def ranked(**keywords):
        found = policy.rank_actions(messages=[REFUND], **keywords)
        return [(each.action, round(each.value, 6), each.mean_reward, each.count) for each in found]

    usual, quicker = ("find_order", 0.9025, 0, 3), ("send_voucher", 0.95, 0, 1)
    assert ranked() == [("find_order", 1, 0, 3), ("send_voucher", 1, 0, 1)]
    with_horizon = ranked(horizon=9)
    policy.configure(generalize=False)
    assert ranked() == with_horizon == [quicker, usual]


def test_a_policy_may_mix_chats_and_plain_steps(policy):
    store(policy, (CAREFUL, 1))
    policy.record_steps([Step("disk is full", "reboot", 1)] * 3 + [Step("disk is full", "rotate logs", 5)])
    assert policy.best_action("the disk is full").action == "rotate logs"
    assert best(policy, [REFUND]) == "find_order"


def test_a_snapshot_does_not_see_later_chats(policy):
    store(policy, (HASTY, 0))
    before = policy.snapshot()
    store(policy, (CAREFUL, 1))
    assert (best(policy, [REFUND]), best(before, [REFUND])) == ("find_order", "send_voucher")
