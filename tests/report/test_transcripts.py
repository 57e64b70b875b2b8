from graphmem import Step
from graphmem.chats.results import as_stopped
from tests.support.chats import CAREFUL, HASTY, REFUND, call, record_all, reply, result, store, together, user


def test_a_chat_reads_in_order_with_its_errors_marked(policy):
    chat = [user("x" * 400), call("bash", command="ls"), result("Error: no"), reply("Sorry"), user("Bye")]
    store(policy, (chat, None))
    found = policy.transcript("chat-0")
    assert [(line.step, line.kind, line.name, line.text) for line in found.lines] == [
        (0, "user", None, "x" * 400),
        (0, "call", "bash", "ls"),
        (0, "error", "bash", "Error: no"),
        (1, "reply", None, "Sorry"),
        (1, "user", None, "Bye"),
    ]
    assert (found.values, found.reliable, found.parting, found.held_out) == ([None] * 3, None, None, None)
    assert policy.transcript("nobody") is None
    record_all(policy, [(chat, 1)], first=1)
    assert [line.text for line in policy.transcript("chat-1").lines] == [
        "x" * 300 + "…",
        "ls",
        "Error: no",
        "Sorry",
    ]


def test_each_result_follows_its_own_call_in_whatever_order_they_came(policy):
    calls = together(call("weather"), call("book"), call("lost"), call("pay"))
    for each in calls["tool_calls"]:
        each["id"] = each["function"]["name"]
    results = {"pay": as_stopped("Not now"), "book": "Error: full", "weather": "sunny"}
    store(policy, ([user("Go"), calls, *(result(text, tool_call_id=id) for id, text in results.items())], 0))
    assert [(line.kind, line.name) for line in policy.transcript("chat-0").lines[1:]] == [
        *[("call", "weather"), ("result", "weather"), ("call", "book"), ("error", "book")],
        *[("call", "lost"), ("call", "pay"), ("stopped", "pay")],
    ]


def test_the_judge_along_a_chat_has_not_seen_that_chat(policy):
    store(policy, *[(CAREFUL, 1), (HASTY, 0)] * 3)
    unseen = [policy.judge(HASTY[:end]).value for end in (1, 3, 4)]
    assert unseen[0] > unseen[-1]
    policy.record_chat(HASTY, episode="own")
    assert policy.transcript("own").values == unseen
    policy.episode("own").finish(0)
    # Only the mean of all ratings has moved.
    assert policy.judge(HASTY).value < policy.transcript("own").values[-1] < unseen[-1]


def test_a_failed_chat_parts_where_its_calls_or_else_their_arguments_first_differ(policy):
    stopped, wrong = [*CAREFUL[:3], reply()], [REFUND, call("find_order", item="sofa"), *CAREFUL[2:]]
    good, *ids = store(
        policy, (CAREFUL, 1), (HASTY, 0), (stopped, 0), (wrong, 0), (CAREFUL, 0), (CAREFUL[:3], None)
    )
    hasty, short, odd, same, under_way = (policy.transcript(id, judged=False).parting for id in ids)
    assert (hasty.step, hasty.episode) == (0, good) and "next called `find_order`" in hasty.description
    assert short.step == 1 and short.description.endswith("`refund`. This one made no more calls.")
    assert odd.step == 0 and "other arguments" in odd.description
    assert same is under_way is policy.transcript(good).parting is None


def test_a_planners_episode_has_its_states_values_and_its_costliest_choice(policy):
    policy.configure(discount=0.5)
    for id, action, reward in [("good", "open", 4), ("bad", "shout", -2)]:
        policy.record_steps(
            [Step("hall", "north", episode=id), Step("vault", action, reward, episode=id, terminated=True)]
        )
    found = policy.transcript("bad")
    assert [line.name or line.text for line in found.lines] == ["hall", "north", "vault", "shout"]
    assert (found.values, found.parting.step) == ([2, 4, None], 1)
    assert found.parting.description == "“open” is worth 6 more here than “shout”, though that may be luck."
