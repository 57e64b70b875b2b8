import json
import re
from itertools import dropwhile
from statistics import fmean

import pytest
from playwright.sync_api import expect

from graphmem import Step
from graphmem.cli.demo import demo_steps
from tests.support.chats import CAREFUL, HASTY, REFUND, store
from tests.support.pages import ask, settled

pytestmark = pytest.mark.slow

GRAPH = "document.getElementById('graph')._cyreg.cy"


def actions(page):
    return page.locator("#advice h3")


def labels(page, selector):
    return page.evaluate(f"selector => {GRAPH}.nodes(selector).map(node => node.data('label'))", selector)


def click_state(page, text):
    place = f"text => {GRAPH}.nodes('.state').filter(n => n.data('state').text == text).renderedPosition()"
    page.locator("#graph").click(position=page.evaluate(place, text))


def test_advice_evidence_and_the_marked_plan_follow_the_question_and_the_horizon(visit, policy):
    policy.record_steps(demo_steps())
    alert = demo_steps()[0].state
    best, starts = policy.best_action(alert), [s for s in demo_steps() if s.state == alert]
    runs = [policy.episode(e).steps() for e in {s.episode for s in starts if s.action == best.action}]
    tails = [dropwhile(lambda n: (n.state, n.action) != (alert, best.action), run) for run in runs]
    earned = fmean(sum(n.reward * 0.95**later for later, n in enumerate(tail)) for tail in tails)
    page = visit(f"#state={alert}")
    expect(actions(page)).to_have_text(["read the logs", "restart the pods"])
    expect(page.locator("#advice li").first).to_contain_text(f"{best.value:.3g} ± {best.std_error:.2g}")
    expect(page.locator("#advice li").first).to_contain_text(
        f"earned {earned:.3g} in 6 episodes".replace("-", "−")
    )
    page.get_by_text("Tried 6 times in this state").first.click()
    expect(page.get_by_text("connection waits of thirty seconds")).to_be_visible()
    planned = ["read the logs", "diff the last release (−1)", "roll back (0)", "close the incident (+10)"]
    assert labels(page, ".action.planned") == planned

    page.get_by_label("Look ahead").select_option("1")
    expect(actions(page)).to_have_text(["restart the pods", "read the logs"])
    assert labels(page, ".action.planned")[0] == "restart the pods (+2)"

    ask(page, "Checkout is returning 500 errors")
    expect(page.locator("#advice li").first).to_contain_text("in similar states")
    ask(page, "baking sourdough bread")
    expect(page.locator("#panels h2")).to_have_text("Nothing is similar")
    assert labels(page, "node") == []


def test_a_click_walks_on_by_key_and_the_back_button_returns(visit, policy):
    policy.record_steps(
        [
            Step("hall at 9:00", "go north", state_key="hall", episode="e"),
            Step("vault at 9:01", "open", 5, state_key="vault", episode="e", terminated=True),
        ]
    )
    page = visit("#view=ask")
    expect(actions(page)).to_have_text(["go north"])
    click_state(page, "vault at 9:01")
    expect(page.locator("#advice")).to_contain_text("earned 5 in 1 episode · may be luck")
    expect(page.locator("#advice")).to_contain_text("in this state")
    page.go_back()
    expect(actions(page)).to_have_text(["go north"])
    page.evaluate("location.hash = 'view=episode&id=e'")
    expect(page.get_by_role("link", name="Advice here").last).to_have_attribute(
        "href", re.compile("key=vault")
    )


def test_stored_text_is_shown_as_text_in_steps_and_lessons(visit, mem):
    odd = '<img src="x"><b>&amp; "é" #1 %20 🙂'
    mem.policy(odd).record_steps([Step(odd, odd, 1, outcome=odd, episode=odd, next_state="dead end")])
    mem.experience.write(odd, f"lesson {odd}")
    page = visit("#view=ask")
    expect(actions(page)).to_have_text([odd])
    expect(page.get_by_label("State", exact=True)).to_have_value(odd)
    assert page.locator("main img, select img").count() == 0

    page.get_by_label("Policy").select_option("experience")
    expect(page.locator("#answer")).to_contain_text(f"lesson {odd}")
    assert page.locator("main img").count() == 0


def test_it_asks_for_the_token_until_the_server_accepts_one(visit, policy):
    policy.record_steps([Step("door is shut", "knock", 1)])
    page = visit("#view=ask", token="for-writing", read_token="for-reading")
    page.locator("#token").fill("mistyped")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The server refused that token.")).to_be_visible()
    page.locator("#token").fill("for-reading")
    page.keyboard.press("Enter")
    expect(actions(page)).to_have_text(["knock"])
    assert "for-reading" not in page.url


def test_advice_leads_to_the_episodes_behind_it_and_each_step_to_its_own(visit, policy):
    policy.record_steps(demo_steps())
    alert = demo_steps()[0].state
    page = visit(f"#state={alert}")
    page.get_by_role("link", name="in 6 episodes").first.click()
    behind = policy.find_episodes(alert, action="read the logs").episodes
    expect(page.locator("#episodes .episode .muted")).to_contain_text([each.id for each in behind])
    page.go_back()
    page.get_by_text("Tried 6 times in this state").first.click()
    page.get_by_role("link", name="episode incident").first.click()
    expect(page.locator(".step.marked")).to_contain_text("read the logs")


def test_a_state_that_looks_like_a_chat_gets_the_planners_answer(visit, policy):
    states = [
        json.dumps([{"role": "user", "type": "door"}, {"role": "guard"}]),
        "User: locked out\nAgent: idle",
    ]
    policy.record_steps(Step(state, f"move {n}", 1, episode=str(n)) for n, state in enumerate(states))
    page = visit("#view=ask")
    for number, state in enumerate(states):
        expect(actions(ask(page, state)).first).to_have_text(f"move {number}")
        expect(page.locator("#advice li").first).to_contain_text("in this state")

    store(policy, (CAREFUL, 1), (CAREFUL, 1), (HASTY, 0))
    expect(ask(page, REFUND["content"]).locator("#endings")).to_have_text("2 of 3 similar runs succeeded")
    page.get_by_label("Ask as").select_option("state")
    expect(actions(ask(page, states[1])).first).to_have_text("move 1")


def test_a_goal_things_to_avoid_and_a_filter_change_the_plan_and_its_picture(browse, desk):
    page, plan = settled(browse(desk, "#policy=roads&state=depot")), "#plan li b"
    best = desk.policy("roads").best_action("depot")
    expect(page.locator("#advice li").first).to_contain_text(
        f"downside {best.downside:.3g}".replace("-", "−")
    )
    page.get_by_text("Goal and limits").click()
    page.get_by_label("Goal").fill("warehouse")
    expect(ask(page, "depot").locator(plan)).to_have_text(["take the bridge", "drive on"])
    expect(page.locator("#plan")).to_contain_text("The chance of arriving is 100%")
    for field, text in [
        ("Actions to avoid", "drive on"),
        ("States to avoid", "market"),
        ("Only steps", "season = winter"),
    ]:
        page.get_by_label(field).fill(text)
        expect(ask(page, "depot").locator(plan)).to_have_text(["take the ferry", "unload"])
        assert "drive on (−1)" not in labels(page, ".action") and "unload (−1)" in labels(page, ".action")
        page.get_by_label(field).fill("")
    page.get_by_label("Actions to avoid").fill("Drive on\nunload")
    page.get_by_label("States to avoid").fill("banana")
    expect(ask(page, "depot").locator("#panels .notice")).to_contain_text(["“Drive on”", "“banana”"])
    for field in ("Actions to avoid", "States to avoid"):
        page.get_by_label(field).fill("")
    page.get_by_label("Only steps").fill("winter")
    expect(ask(page, "depot").locator("#error")).to_contain_text("such as region=north")
    page.get_by_label("Only steps").fill("")
    page.get_by_label("Goal").fill("depot")
    expect(ask(page, "warehouse").locator("#plan")).to_contain_text("The log shows no way")
    expect(page.locator("#arrivals li")).to_contain_text(["3 times · 50%"] * 2)
    page.locator("#arrivals").get_by_role("link", name="harbour").click()
    expect(actions(page)).to_have_text(["unload"])


def test_a_hub_loads_a_bounded_neighbourhood_that_keeps_its_rare_action(visit, policy):
    policy.record_steps(
        [Step("hub", "scatter", 1, next_state=f"spoke {n}") for n in range(300)]
        + [Step(f"spoke {n}", "return", next_state="hub") for n in range(300)]
        + [Step("hub", "stop", -1)]
    )
    page = visit("#state=hub", max_result_nodes=500)
    expect(actions(page)).to_have_text(["scatter", "stop"])
    assert "stop (−1)" in labels(page, ".action")
    assert len(labels(page, ".state")) < 10
    expect(page.locator("#legend")).to_contain_text("Only the best and likeliest moves")
