import pytest

from graphmem import Step
from tests.support.chats import call, reply, result, user

LATE = "the parcel is late"


def states(moves):
    return " ".join(f"{move.state} {move.next_state}" for move in moves)


@pytest.mark.parametrize("terminated", [False, True])
def test_another_users_states_are_masked_for_a_caller_who_says_who_asks(policy, terminated):
    anns = {"episode": "1", "context": {"user": "ann"}}
    policy.record_steps(
        [
            Step(LATE, "track", **anns),
            Step(
                "Ann is in Springfield",
                "resend",
                1,
                next_state="Kowalski signed",
                terminated=terminated,
                **anns,
            ),
        ]
    )

    def seen(**asker):
        plan = policy.plan(LATE, goal="Kowalski signed", **asker)
        assert [move.action for move in plan.steps] == ["track", "resend"]
        assert plan.steps[0].state == LATE
        walks = policy.successors(LATE, depth=2, **asker), policy.predecessors("Kowalski signed", **asker)
        return [
            "Kowalski" in states(plan.steps),
            *("Springfield" in states(each) for each in (plan.steps, *walks)),
        ]

    assert all(seen()) and all(seen(context={"user": "ann"}))
    assert not any(seen(context={"user": "bo"})) and not any(seen(context={}))


def test_a_chat_that_names_no_user_is_masked_too(policy):
    chat = [user("Where is my parcel?"), call("track"), result("With Ann in Springfield"), reply()]
    policy.record_chat(chat, episode="1", reward=1)
    assert "Springfield" in states(policy.plan(messages=chat[:1]).steps)
    assert "Springfield" not in states(policy.plan(messages=chat[:1], context={"user": "bo"}).steps)


def test_a_planners_own_states_lose_only_their_credentials(policy):
    policy.record_steps([Step("at gate 48213", "enter", 1, next_state="in hall 90417, password=madeUp2041")])
    (move,) = policy.plan("at gate 48213", context={"project": "north"}).steps
    assert (move.state, move.next_state) == ("at gate 48213", "in hall 90417, password=[secret]")
