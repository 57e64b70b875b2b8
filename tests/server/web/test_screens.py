from datetime import UTC, datetime, timedelta
from itertools import combinations

import pytest
from playwright.sync_api import expect

from tests.support.chats import CAREFUL, HASTY, REFUND, call, record_all, reply, result, user
from tests.support.pages import TRACEBACK, card, settled

pytestmark = pytest.mark.slow

MAP = "document.getElementById('map-graph')._cyreg.cy"
BROKEN = [REFUND, call("find_order"), result("Error: signed out"), call("sign_in"), result(), *CAREFUL[1:]]


@pytest.fixture
def shop(policy):
    record_all(policy, [(CAREFUL, 1), (HASTY, 0)] * 12, created_at=datetime.now(UTC) - timedelta(days=9))
    for id in "ab":
        policy.record_chat(BROKEN, episode=id, reward=1, context={"model": "new"})
    return policy


def tab_to(page, name):
    page.locator("main[aria-busy=false]").wait_for()
    for _ in range(80):
        page.keyboard.press("Tab")
        if name in page.evaluate("document.activeElement.closest('a, summary, button')?.textContent ?? ''"):
            return page.keyboard.press("Enter")
    raise AssertionError(f"The keyboard does not reach {name}.")


def test_the_overview_says_what_is_missing_and_then_what_there_is(visit, policy):
    page = visit()
    expect(page.locator("main")).to_contain_text("This store is empty")
    record_all(policy, [(CAREFUL, 1), (HASTY, 0)] * 12)
    page.reload()
    expect(card(page, "over time")).to_contain_text("rated 1 or more counts as succeeded")
    expect(card(page, "Can I trust")).to_contain_text("not been tested yet")
    expect(card(page, "Does the advice help")).to_contain_text("not being measured")

    policy.configure(holdout=0.5)
    analysis = policy.analyze()
    page.reload()
    expect(card(page, "Does the advice help")).to_contain_text("too early to tell")
    expect(page.locator("#trust > p")).to_contain_text(f"{analysis.agreement.graphmem.value:.0%} of the time")
    page.get_by_text("How that was measured").click()
    expect(page.locator("#trust details p")).to_have_text(
        [text.replace("`", "") for text in analysis.findings]
    )
    card(page, "Questions to try").get_by_role("link").click()
    expect(page.locator("#next-actions h3").first).to_have_text("find_order")


def test_each_figure_of_the_overview_leads_to_its_episodes(visit, shop):
    page, listed = visit(), "#episodes .episode"
    expect(card(page, "Costly habits")).to_contain_text("Calling send_voucher")
    expect(card(page, "Recurring errors")).to_contain_text("2 next called sign_in")
    for link, count in [("All 12 episodes", 12), ("All 2 episodes", 2), ("24 episodes", 24)]:
        page.get_by_role("link", name=link).locator("circle, :scope").last.click()
        expect(page.locator(listed)).to_have_count(count)
        page.go_back()
    page.get_by_label("Compare by").select_option("model")
    page.get_by_role("link", name="new", exact=True).click()
    expect(page.locator(listed)).to_have_count(2)
    page.get_by_role("link", name="Remove the filter").click()
    page.get_by_label("Time").select_option("7")
    page.get_by_role("link", name="Overview").click()
    expect(page.locator(".tile").first).to_contain_text("2 rated")


def test_each_arrow_of_the_map_has_a_head_and_a_count_and_a_click_lists_its_episodes(visit, shop):
    page = settled(visit("#view=map"))
    facts = "{...each.data(), head: each.style('target-arrow-shape')}"
    parts = f"map(each => [each.data('title').split('\\n')[0], {facts}])"
    arrows, counts = (dict(page.evaluate(f"{MAP}.elements('{which}').{parts}")) for which in ("edge", ".way"))
    names = "start → send_voucher", "start → find_order", "find_order → sign_in"
    bad, good, rare = map(arrows.get, names)
    assert good["width"] > bad["width"] > rare["width"] and bad["colour"] != good["colour"] == rare["colour"]
    assert [counts[name]["label"] for name in names] == ["12", "14", "2"]
    assert {arrow["head"] for arrow in arrows.values()} == {"triangle"}
    boxes = page.evaluate(f"{MAP}.nodes().map(node => node.boundingBox({{includeOverlays: false}}))")
    assert not any(
        a["x1"] < b["x2"] and b["x1"] < a["x2"] and a["y1"] < b["y2"] and b["y1"] < a["y2"]
        for a, b in combinations(boxes, 2)
    )
    page.locator("#map-graph").click(
        position=page.evaluate(f"{MAP}.$id('{counts[names[0]]['id']}').renderedPosition()")
    )
    expect(page.locator("#map-list h2.name")).to_have_text("start → send_voucher")
    expect(page.locator("#map-list .episode .failed")).to_have_count(12)


def test_the_most_failing_ways_allow_for_small_counts(visit, policy):
    ratings = {"rare": [0, 0], "common": [0] * 16 + [1] * 4, "even": [0] * 60 + [1] * 47}
    record_all(policy, [([REFUND, call(tool)], rating) for tool, own in ratings.items() for rating in own])
    ways = visit("#view=map").locator(".way", has_text="start →")
    expect(ways).to_contain_text(["16 of 20 episodes failed (80%)", "60 of 107", "2 of 2"])


def test_a_transcript_has_each_result_under_its_call_and_marks_the_failed(browse, desk):
    page = browse(desk, "#view=episode&id=ticket-33")
    found, checked = (page.locator("#step-0 .call", has_text=name) for name in ("find_order", "check_card"))
    expect(found.locator(".outcome")).to_contain_text("One order matches")
    expect(checked.locator(".outcome.error")).to_contain_text(TRACEBACK[:30])
    expect(checked.locator(".badge")).to_have_text("✗ failed")
    expect(page.locator("#steps .badge")).to_have_count(1)
    page.get_by_role("button", name="turn 1").click()
    expect(page.locator("#step-0")).to_be_focused()


def test_episodes_are_searched_filtered_and_paged(visit, shop):
    record_all(shop, [(CAREFUL, 1)] * 10, first=100)
    page = visit("#view=episodes")
    page.get_by_role("link", name="Older").click()
    expect(page.locator("#episodes h2")).to_contain_text("31 to 36 of 36")
    page.get_by_label("Search episodes").fill("SIGNED OUT")
    page.keyboard.press("Enter")
    expect(page.locator("#episodes .episode")).to_have_count(2)
    page.get_by_label("Rating").select_option("FAILED")
    expect(page.locator("#episodes h2")).to_have_text("No episode matches")


def test_on_a_phone_the_keyboard_goes_from_a_habit_to_where_a_run_parted_and_through_the_map(visit, shop):
    page = visit(width=375)
    for name in ("All 12 episodes", "Please refund"):
        tab_to(page, name)
    expect(page.locator(".step.marked .parting")).to_contain_text("next called find_order")
    expect(page.locator("#values circle")).to_have_count(3)
    tab_to(page, "Read one of those")
    expect(page.locator("#episode .badge").first).to_have_text("succeeded · 1")
    for name in ("Map", "start → send_voucher", "The 12 that failed"):
        tab_to(page, name)
    expect(page.locator("#episodes .episode")).to_have_count(12)


def test_stored_text_stays_text_and_within_a_phones_width_on_every_screen(visit, mem):
    odd, long = '<img src="x"><b>&amp; "é" #1 %20 🙂', "w" * 3000
    policy, request = mem.policy(odd), user(odd)
    bad = [request, call(odd, note=odd + long), result(f"Error: {odd}"), reply(odd + long)]
    record_all(policy, [(bad, 0), ([request, reply()], 1)] * 12)
    policy.record_chat(bad, episode=odd, reward=0, context={odd: odd})
    policy.teach(odd + long, when=odd, context={odd: odd})
    mem.experience.write(odd, odd + long, context={odd: odd})
    page = visit(width=375)

    def check(where):
        expect(page.locator(where)).to_contain_text(odd[:14])
        page.locator("main[aria-busy=false]").wait_for()
        assert page.locator("main img, select img, .bar img").count() == 0
        assert page.evaluate(
            "['html', 'main'].every(name => document.querySelector(name).scrollWidth <= 375)"
        )

    page.get_by_label("Compare by").select_option(odd)
    check("#overview .intervals")
    for name, where in [
        ("Map", "#map-list"),
        ("Ask", "#next-actions"),
        ("Rules", "#rule-list"),
        ("Lessons", "#lessons"),
        ("Episodes", "#episodes"),
    ]:
        page.get_by_role("link", name=name, exact=True).click()
        check(where)
    page.locator("#episodes .episode a").first.click()
    check("#episode h2.name")
    page.locator("#steps").get_by_text("characters").last.click()
    expect(page.locator("#steps").get_by_text(odd + long, exact=True)).to_be_visible()
    check("#steps")
