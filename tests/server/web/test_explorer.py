import contextlib
import shutil
from itertools import dropwhile
from statistics import fmean

import pytest
from playwright.sync_api import expect, sync_playwright

from graphmem import Step
from graphmem.cli.demo import demo_steps
from tests.support.live_server import live_server

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
GRAPH = "document.getElementById('graph')._cyreg.cy"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def visit(browser, mem):
    """Opens the explorer on `mem`. A script error, a blocked file or an outside request fails the test."""
    problems = []
    with contextlib.ExitStack() as stack:

        def visit(address="", **settings):
            url = stack.enter_context(live_server(mem, **settings))
            page = stack.enter_context(browser.new_page(viewport={"width": 1400, "height": 900}))
            page.set_default_timeout(60_000)
            page.on("pageerror", lambda error: problems.append(error))
            page.on("console", lambda line: "Security Policy" in line.text and problems.append(line.text))
            page.on("request", lambda request: request.url.startswith(url) or problems.append(request.url))
            page.goto(f"{url}/{address}")
            return page

        yield visit
    assert not problems


def actions(page):
    return page.locator("#advice h3")


def ask(page, situation):
    page.get_by_label("Situation", exact=True).fill(situation)
    page.keyboard.press("Enter")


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
    page = visit()
    expect(actions(page)).to_have_text(["read the logs", "restart the pods"])
    expect(page.locator("#advice li").first).to_contain_text(f"{best.value:.3g} ± {best.std_error:.3g}")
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
    expect(page.locator("#advice")).to_contain_text("No advice")
    assert labels(page, "node") == []


def test_a_click_walks_on_by_key_and_the_back_button_returns(visit, policy):
    policy.record_steps(
        [
            Step("hall at 9:00", "go north", state_key="hall", episode="e"),
            Step("vault at 9:01", "open", 5, state_key="vault", episode="e", terminated=True),
        ]
    )
    page = visit()
    expect(actions(page)).to_have_text(["go north"])
    click_state(page, "vault at 9:01")
    expect(page.locator("#advice")).to_contain_text("earned 5 in 1 episode · may be luck")
    expect(page.locator("#advice")).to_contain_text("in this state")
    page.go_back()
    expect(actions(page)).to_have_text(["go north"])


def test_stored_text_is_shown_as_text_in_steps_and_lessons(visit, mem):
    odd = '<img src="x"><b>&amp; "é" #1 %20 🙂'
    mem.policy(odd).record_steps([Step(odd, odd, 1, outcome=odd, episode=odd, next_state="dead end")])
    mem.experience.write(odd, f"lesson {odd}")
    page = visit()
    expect(actions(page)).to_have_text([odd])
    expect(page.get_by_label("Situation", exact=True)).to_have_value(odd)
    assert page.locator("main img, select img").count() == 0

    page.get_by_label("Policy").select_option("experience")
    expect(page.locator("#advice")).to_contain_text(f"lesson {odd}")
    assert page.locator("main img").count() == 0


def test_it_asks_for_the_token_until_the_server_accepts_one(visit, policy):
    policy.record_steps([Step("door is shut", "knock", 1)])
    page = visit(token="for-writing", read_token="for-reading")
    page.locator("#token").fill("mistyped")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The server refused that token.")).to_be_visible()
    page.locator("#token").fill("for-reading")
    page.keyboard.press("Enter")
    expect(actions(page)).to_have_text(["knock"])
    assert "for-reading" not in page.url


def test_it_says_what_is_missing_and_shows_the_report_once_there_is_one(visit, policy):
    page = visit()
    expect(page.locator("#advice")).to_contain_text("This store is empty")
    policy.record_steps(demo_steps())
    page.get_by_role("button", name="Ask").click()
    expect(page.locator("#report")).to_contain_text("no report yet")

    analysis = policy.analyze()
    page.get_by_role("button", name="Ask").click()
    page.get_by_text("The whole report").click()
    expect(page.locator("#report p")).to_have_text(analysis.findings)

    page.evaluate("location.hash = 'policy=typo'")
    expect(page.locator("#error")).to_contain_text("no policy “typo”")
    expect(actions(page)).to_have_count(0)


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
