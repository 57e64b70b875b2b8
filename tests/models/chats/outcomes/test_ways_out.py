import random

from graphmem import Question
from tests.support.chats import call, record_all, reply, result, store, user

ASK = user("I gave you the wrong address")
FAILED = [ASK, call("change_address"), result()]


def told(policy, messages=(ASK,), **keywords):
    return " ".join(policy.advise(list(messages), episode="new", **keywords).splitlines()[2:-1])


def test_with_only_failures_it_warns_and_guesses_a_tool_that_is_at_hand(policy):
    record_all(policy, [(FAILED, 0)] * 8)
    assert told(policy) == "- Avoid `change_address`: it failed in 8 of 8 like runs."
    tools = ["change_address", "escalate"]
    assert told(policy, valid_actions=tools) == (
        "- Call `escalate` now, as a guess: `change_address` failed in 8 of 8 like runs."
    )
    guess, failing = policy.rank_actions(messages=[ASK], valid_actions=tools)
    assert (guess.action, guess.count, guess.worked, failing.failed) == ("escalate", 0, None, 8)
    assert policy.plan(Question(messages=[ASK], valid_actions=tools)).steps[0].action == "escalate"
    assert "A guess" in policy.explain(messages=[ASK], valid_actions=tools)


def test_a_tool_that_sounds_final_is_no_guess_for_a_request_that_it_does_not_fit(policy):
    record_all(policy, [(FAILED, 0)] * 8)
    assert "delete" not in told(policy, valid_actions=["change_address", "delete_account"])


def test_nothing_is_guessed_where_a_failure_may_lie_in_what_the_agent_wrote(policy):
    draw = random.Random(0)
    replies = (" ".join("".join(draw.choices("abcdefgh", k=6)) for _ in range(9)) for _ in range(20))
    record_all(policy, [([*FAILED, reply(text)], 0) for text in replies])
    assert told(policy, valid_actions=["change_address", "escalate"]) == (
        "- Avoid `change_address`: it failed in 20 of 20 like runs."
    )


def test_where_a_guess_is_right_half_of_the_time_a_look_is_tried_first(policy):
    other = [user("Is my parcel late?"), call("look_up"), result("on time"), call("reassure"), result()]
    record_all(policy, [(FAILED, 0), (FAILED, 1), (other, 1), ([user("Sing"), call("hum")], 0)] * 6)
    assert told(policy) == "- Call `look_up` first, to learn more: 6 of 12 like runs failed."


def test_after_a_refusal_it_names_the_step_that_other_runs_took_before_that_call(policy):
    refused = [ASK, call("change_address"), result("Error: refused")]
    other = [user("Move house"), call("verify"), result(), call("change_address"), result()]
    chatty = [user("Say hello"), call("chat"), result(), call("wave"), result()]
    store(policy, *[(refused, 0), (other, 1), (chatty, 1)] * 4)
    assert told(policy, refused) == "- Call `verify` first: `change_address` gave an error without it."


def test_a_last_call_that_keeps_failing_is_tried_after_a_step_that_no_error_asks_for(policy):
    elsewhere = [user("Reset my password"), call("verify"), result(), call("reset"), result()]
    refuted = [[ASK, call(tool), result()] for tool in ("change_address", "reset")]
    record_all(policy, [(elsewhere, 1), *((chat, 0) for chat in refuted)] * 6)
    assert told(policy).startswith("- Call `verify` first")
    verified = [ASK, call("verify"), result()]
    assert told(policy, verified).startswith("- Call `change_address` now, as a guess")
    record_all(policy, [([*verified, *refuted[0][1:]], 0)] * 3, first=18)
    assert "Call `change_address`" not in told(policy, verified)


def test_a_last_call_that_worked_after_other_looks_is_the_guess_and_not_an_untried_one(policy):
    def run(*tools):
        return [ASK, *(message for tool in tools for message in (call(tool), result()))]

    worked = [(run("find", "read", "escalate"), 1), (run("read", "ask", "escalate"), 1)]
    record_all(policy, [(run("change_address"), 0)] * 8 + worked)
    tools = ["change_address", "escalate", "update_address"]
    assert told(policy, run("read"), valid_actions=tools).startswith("- Call `escalate` now")


def test_a_call_that_has_stopped_working_is_not_guessed_again_after_other_steps(policy):
    other = [user("Move house"), call("verify"), result(), call("escalate"), result()]
    record_all(policy, [(FAILED, 1)] * 6 + [(other, 0), (FAILED, 0)] * 4)
    assert "Call `change_address`" not in told(policy, [ASK, call("verify"), result()])


def test_a_tool_that_only_ever_mends_an_error_is_not_tried_as_a_look(policy):
    expired = [user("Is my parcel late?"), call("look_up"), result("Error: the session has expired")]
    mended = [*expired, call("sign_in"), result(), call("look_up"), result(), call("reassure"), result()]
    record_all(policy, [(FAILED, 0), (mended, 1)] * 6)
    assert told(policy).startswith("- Call `look_up` first, to learn more")
    assert "to learn more" not in told(policy, valid_actions=["change_address", "sign_in"])
