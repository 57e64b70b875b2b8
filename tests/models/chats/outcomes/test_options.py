"""What is counted of like runs, and what follows from it."""

import random
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from graphmem import steps_from_messages
from tests.support.chats import call, record_all, reply, result, user

ASK = user("My kettle has stopped working")


def run(*steps, ask=ASK):
    """Each step is a tool's name, or a pair of that and its result."""
    pairs = [(step, "Done.") if isinstance(step, str) else step for step in steps]
    return [ask, *(message for tool, given in pairs for message in (call(tool), result(given)))]


def told(policy, messages=(ASK,), **keywords):
    return " ".join(policy.advise(list(messages), episode="new", **keywords).splitlines()[2:-1])


def ranked(policy, messages=(ASK,)):
    return {each.action: each for each in policy.rank_actions(messages=list(messages))}


def test_an_action_that_nearly_always_failed_is_warned_of_with_every_run_counted(policy):
    record_all(policy, [([*run("refund"), reply()], int(number in (10, 30))) for number in range(42)])
    assert told(policy) == "- Avoid `refund`: it failed in 40 of 42 like runs."
    (advice, *_) = ranked(policy).values()
    assert (advice.worked, advice.failed, advice.count, advice.episodes) == (2, 40, 42, 42)
    assert advice.value == pytest.approx(2 / 42, abs=0.02)


def test_runs_beyond_the_nearest_hundreds_count_too(policy):
    asks = (user(f"Kettle number {number % 7} has stopped working") for number in range(400))
    record_all(policy, [(run("replace", ask=ask), int(number % 10 > 0)) for number, ask in enumerate(asks)])
    assert "worked in 360 of 400 like runs" in told(policy, [user("Kettle number 3 has stopped working")])


@pytest.mark.parametrize(("low", "high"), [(0, 1), (1, 5), (-10, -2)])
def test_a_look_that_is_always_right_beats_a_commoner_guess_that_is_right_half_of_the_time(policy, low, high):
    covered, expired = ("look", "It is covered."), ("look", "It has expired.")
    runs = [(run("replace"), low), (run("replace"), high)] * 4
    record_all(policy, [*runs, (run(covered, "replace"), high), (run(expired, "voucher"), high)] * 6)
    assert told(policy).startswith("- Call `look` now: it worked in 12 of 12 like runs.")
    assert list(ranked(policy))[:2] == ["look", "replace"]
    values = [(each.value - low) / (high - low) for each in ranked(policy).values()]
    assert values[:2] == pytest.approx([1, 0.5], abs=0.1)
    assert "Call `voucher`" in told(policy, run(expired))
    assert "Call `replace`" in told(policy, run(covered))


def test_a_good_step_is_not_blamed_for_a_later_slip(policy):
    look = "look", "It has expired."
    slips = [(run(look, "replace"), 0)] * 3
    record_all(policy, [*slips, (run(look, "voucher"), 1), (run("refund"), 1), (run("refund"), 0)] * 6)
    assert told(policy).startswith("- Call `look` now: it worked in 6 of 24 like runs, and most others went")
    assert ranked(policy)["look"].value > 0.8


def test_halves_of_different_runs_are_joined(policy):
    look = "look", "It has expired."
    record_all(policy, [(run("sign_in", "greet", look, "replace"), 0), (run(look, "voucher"), 1)] * 6)
    before_the_look = ranked(policy, run("sign_in", "greet"))
    assert next(iter(before_the_look)) == "look"
    assert ranked(policy)["sign_in"].worked == 0
    assert ranked(policy)["sign_in"].value > 0.5


def test_ids_and_noise_in_a_result_do_not_part_like_turns_but_the_word_that_matters_does(policy):
    draw = random.Random(0)

    def look(status):
        carrier, depot = draw.choice(["DHL", "UPS", "Post"]), draw.choice(["Leeds", "York", "Bath", "Hull"])
        return "look", f"order A{draw.randrange(9999)}: {status}, by {carrier} from {depot}"

    right = {"packing": "cancel", "shipped": "voucher"}
    cases = [(status, ending) for status in right for ending in right.values()] * 8
    record_all(
        policy, [(run(look(status), ending), int(right[status] == ending)) for status, ending in cases]
    )
    for status, ending in right.items():
        assert f"Call `{ending}` now: it worked in 8 of 8" in told(policy, run(look(status)))


def test_the_same_tool_with_another_argument_is_another_action_only_where_outcomes_say_so(mem):
    def advice(name, rating_of_soft):
        (policy := mem.policy(name)).configure(examples="full")
        chats = {mode: [ASK, call("restart", mode=mode), result()] for mode in ("hard", "soft")}
        record_all(policy, [(chats["hard"], 1), (chats["soft"], rating_of_soft)] * 5)
        return told(policy), told(policy, chats["soft"][:2]), told(policy, chats["hard"][:2])

    assert advice("alike", 1) == ("- Call `restart` now: it worked in 10 of 10 like runs.", "", "")
    first, before_soft, before_hard = advice("apart", 0)
    assert first.startswith('- Call `restart` with {"mode": "hard"} now: it worked in 5 of 5')
    assert before_soft == '- Avoid `restart` with {"mode": "soft"}: it failed in 5 of 5 like runs.'
    assert before_hard == ""


def test_an_argument_that_matters_but_may_not_be_shown_is_named_without_its_value(policy):
    policy.configure(examples="none")
    chats = {mode: [ASK, call("restart", mode=mode), result()] for mode in ("hard", "soft")}
    record_all(policy, [(chats["hard"], 1), (chats["soft"], 0)] * 5)
    assert told(policy).startswith("- Call `restart` now: it worked with one value of `mode` in 5 of 5")


def test_after_a_rule_changes_the_old_call_is_soon_dropped_and_the_new_one_advised(policy):
    record_all(policy, [(run("refund"), 1)] * 30)
    record_all(policy, [(run("refund"), 0)], first=30)
    assert told(policy) == "- Call `refund` now: it worked in 30 of 31 like runs."
    record_all(policy, [(run("refund"), 0)] * 4, first=31)
    assert told(policy) == "- Avoid `refund`: it failed in 5 of the last 5 like runs, and in 5 of all 35."
    record_all(policy, [(run("voucher"), 1)] * 2, first=35)
    assert told(policy).startswith("- Call `voucher` now")
    assert next(iter(ranked(policy))) == "voucher"


def test_under_a_half_life_old_runs_count_for_less(policy):
    def record(name, rating, days, count):
        for number in range(count):
            steps = steps_from_messages(run(name), rating, episode=f"{name} {days} {number}")
            when = datetime.now(UTC) - timedelta(days=days)
            policy.record_steps(replace(step, created_at=when) for step in steps)

    record("refund", 1, 100, 8)
    record("voucher", 1, 1, 2)
    assert "Call `refund`" in told(policy)
    policy.configure(half_life=timedelta(days=7))
    assert "Call `voucher`" in told(policy)
    assert next(iter(ranked(policy))) == "voucher"


def test_ratings_that_are_luck_warn_of_nothing(policy):
    draw, things = random.Random(0), ["kettle", "lamp", "invoice", "parcel", "password", "booking"]
    asks = [user(f"{thing} {thing}s {thing}ed") for thing in things]
    chats = [run(draw.choice("abc"), draw.choice("xyz"), ask=draw.choice(asks)) for _ in range(200)]
    record_all(policy, [(chat, draw.randrange(2)) for chat in chats])
    texts = [told(policy, chat[:end]) for chat in chats[:15] for end in (1, 3)]
    assert any(texts)
    assert not any("failed" in text for text in texts)


def test_advice_rankings_explanations_and_episodes_have_one_order_and_the_same_counts(policy):
    record_all(policy, [(run("replace"), 1)] * 4 + [(run("replace"), 0)] + [(run("voucher"), 0)] * 6)
    replacing, voucher = policy.rank_actions(messages=[ASK])
    assert re.findall(r"`(\w+)`.*? (\d+) of (\d+)", told(policy)) == [
        ("replace", "4", "5"),
        ("voucher", "6", "6"),
    ]
    assert [(each.action, each.worked, each.failed) for each in (replacing, voucher)] == [
        ("replace", 4, 1),
        ("voucher", 0, 6),
    ]
    assert "worked in 4 of 5 like runs" in policy.explain(messages=[ASK])
    assert policy.find_episodes(messages=[ASK], action="voucher").total == 6


def test_where_agents_write_their_own_replies_a_call_that_keeps_failing_is_still_overruled(policy):
    draw = random.Random(0)

    def written(tool):
        return [*run(tool), reply(" ".join("".join(draw.choices("abcdefgh", k=6)) for _ in range(9)))]

    record_all(
        policy,
        [
            (written(*case[:1]), case[1])
            for case in [("refund", 0)] * 4 + [("refund", 1), ("replace", 1)]
            for _ in range(8)
        ][::-1],
    )
    assert told(policy).startswith("- Call `replace` now: it worked in 8 of 8 like runs.")
