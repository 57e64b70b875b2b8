import re

import pytest
from playwright.sync_api import expect

from graphmem import Step
from tests.support.chats import CAREFUL, HASTY, REFUND, record_all
from tests.support.pages import LONG_LESSON, ask, open_tab

pytestmark = pytest.mark.slow


def log_in(page, token):
    page.locator("#token").fill(token)
    page.keyboard.press("Enter")


def test_a_lesson_has_its_status_its_lift_its_whole_text_and_its_sources(browse, desk):
    (proven,) = desk.policy("trials").lessons("proven")
    page = browse(desk, "#policy=experience")
    expect(page.locator(".lesson .badge")).to_have_text("proven")
    expect(page.locator(".standing")).to_contain_text(
        f"Lift +{proven.lift.value:.2g} (+{proven.lift.low:.2g} to"
    )
    page.get_by_label("Status").select_option("RETIRED")
    expect(page.locator("#lessons")).to_have_text("No lesson matches")
    ask(open_tab(page, "Ask"), "Refund my broken lamp, please")
    expect(page.get_by_text(LONG_LESSON, exact=True)).to_be_hidden()
    page.get_by_text(f"All {len(LONG_LESSON):,} characters").click()
    expect(page.get_by_text(LONG_LESSON, exact=True)).to_be_visible()

    page.get_by_label("Policy").select_option("shop lessons")
    learned = open_tab(page, "Lessons").locator(".lesson", has_text="on trial")
    expect(learned).to_contain_text("No lift is measured yet")
    learned.get_by_role("link", name="ticket").first.click()
    expect(page.locator("#steps")).to_contain_text(REFUND["content"])


def test_lessons_are_learned_from_the_page_and_come_in_pages(visit, mem, policy):
    record_all(policy, [(CAREFUL, 1), (HASTY, 0)] * 12)
    page = visit("#view=lessons")
    page.get_by_role("button", name="Learn now").click()
    expect(page.locator(".lesson")).to_contain_text("send_voucher")
    for number in range(30):
        mem.experience.write(f"task {number}", f"lesson {number}")
    page.reload()
    page.get_by_role("link", name="Later lessons").click()
    expect(page.locator(".lesson")).to_have_text([re.compile("lesson 29")])


def test_a_habit_drafts_a_rule_that_only_a_write_token_adds_and_drops(visit, policy):
    record_all(policy, [(CAREFUL, 1), (HASTY, 0)] * 12)
    page = visit(token="for-writing", read_token="for-reading")
    log_in(page, "for-reading")
    page.get_by_role("link", name="Draft a rule").first.click()
    draft = "Avoid calling `send_voucher`. Successful runs instead called `find_order`."
    expect(page.get_by_label("What the agent is told")).to_have_value(draft)
    expect(page.get_by_role("button", name="Add the rule")).to_be_disabled()
    page.get_by_role("button", name="Enter a token that may write").click()
    log_in(page, "for-writing")
    expect(page.get_by_role("button", name="Add the rule")).to_be_enabled()
    assert policy.rules() == []
    page.get_by_label("Only in the project").fill("lamps")
    open_tab(page, "Episodes").go_back()
    page.get_by_role("button", name="Add the rule").click()
    expect(page.locator(".rule")).to_contain_text("Only for project: lamps")
    assert draft in policy.advise([REFUND], episode="new", context={"project": "lamps"})

    page.get_by_role("button", name="Drop").click()
    expect(page.locator("#rule-list")).to_have_text("There are none yet.")
    assert policy.rules() == []
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".rule")).to_contain_text(draft)
    assert [(rule.text, rule.context) for rule in policy.rules()] == [(draft, {"project": "lamps"})]
    page.get_by_label("What the agent is told").fill(" ")
    page.get_by_role("button", name="Add the rule").click()
    expect(page.locator("#rule-problem")).to_contain_text("The rule was not added")


def test_a_planners_habit_drafts_a_ban_in_its_state(visit, policy):
    policy.record_steps(
        Step("the disk is full", action, reward, episode=f"{action} {n}", terminated=True)
        for action, reward in [("restart", -5), ("rotate logs", 5)]
        for n in range(8)
    )
    page = visit()
    page.get_by_role("link", name="Draft a rule").click()
    page.get_by_role("button", name="Add the rule").click()
    expect(page.locator(".rule .badge")).to_have_text("banned")
    assert [(rule.action, rule.when) for rule in policy.rules()] == [("restart", "the disk is full")]
    expect(open_tab(page, "Ask").locator("#advice h3")).to_have_text(["rotate logs"])


def test_a_habit_whose_state_is_masked_drafts_no_rule_for_every_state(visit, policy):
    policy.record_steps(
        Step(
            "the disk is full",
            action,
            reward,
            episode=f"{action} {n}",
            terminated=True,
            context={"user": n % 2},
        )
        for action, reward in [("restart", -5), ("rotate logs", 5)]
        for n in range(8)
    )
    page = visit()
    page.get_by_role("link", name="Draft a rule").click()
    page.get_by_role("button", name="Add the rule").click()
    expect(when := page.locator("#rule-form [name=when]:invalid")).to_be_focused()
    when.fill("the disk is full")
    page.get_by_role("button", name="Add the rule").click()
    expect(page.locator(".rule .badge")).to_have_text("banned")
    assert [(rule.action, rule.when) for rule in policy.rules()] == [("restart", "the disk is full")]
