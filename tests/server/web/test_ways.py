"""No way through the explorer ends nowhere."""

import pytest
from playwright.sync_api import expect

from tests.support.chats import REFUND
from tests.support.pages import ask, card, open_tab, serious_violations, settled

pytestmark = pytest.mark.slow

# Pairs of controls or texts that lie on each other, and anything that is wider than the window.
OVERLAPS = """() => {
  const names = "h1, h2, h3, nav a, select, input, textarea, button, summary, .badge, figcaption, .canvas";
  const parts = [...document.querySelectorAll(names)].filter((each) => each.checkVisibility());
  const boxes = parts.map((each) => each.getBoundingClientRect());
  const share = (a, b, from, to) => Math.min(a[to], b[to]) - Math.max(a[from], b[from]) > 1;
  const meet = (a, b) => share(a, b, "left", "right") && share(a, b, "top", "bottom");
  const pairs = parts.flatMap((a, i) =>
    parts.filter((b, j) => j > i && !a.contains(b) && meet(boxes[i], boxes[j])).map((b) => [a, b]));
  const wide = ["html", "main"].filter((name) => document.querySelector(name).scrollWidth > innerWidth);
  return [...pairs.map((pair) => pair.map((each) => each.outerHTML)), ...wide];
}"""


def test_the_policy_last_written_opens_and_an_unrated_one_has_its_errors_and_corrections_by_project(
    browse, desk
):
    page = browse(desk)
    expect(page.get_by_label("Policy")).to_have_value("shop")
    page.get_by_label("Policy").select_option("sessions")
    expect(card(page, "Recurring errors").locator(".fix")).to_contain_text("run uv run pytest -q instead")
    expect(card(page, "corrections")).to_contain_text("“Never push to main.”")
    expect(card(page, "Nothing is rated")).to_contain_text("--reward 1 --policy sessions")
    page.locator("#project").select_option(label="cart (18)")
    expect(card(page, "corrections")).to_contain_text("No user has told")
    page.locator("#project").select_option(label="blog (18)")
    expect(card(page, "Recurring errors")).to_contain_text("No error came")
    expect(open_tab(page, "Episodes").locator("#episodes h2")).to_have_text("18 episodes, newest first")


@pytest.mark.parametrize("width", [1400, 375])
def test_a_list_tells_episodes_apart_and_keeps_its_place(browse, desk, width):
    page = settled(browse(desk, "#policy=sessions&view=episodes&text=cart", width=width))
    titles = page.locator(".episode h3")
    assert all(f"{35 - place} of the cart" in title for place, title in enumerate(titles.all_inner_texts()))
    chosen = titles.nth(24).get_by_role("link")
    chosen.scroll_into_view_if_needed()
    place = chosen.bounding_box()
    for back in (page.go_back, page.get_by_role("link", name="The list of episodes").click):
        chosen.click()
        expect(page.locator("#episode h2.name")).to_have_text("session-11")
        back()
        expect(chosen).to_be_focused()
        assert chosen.bounding_box() == place
    expect(page.get_by_label("Search episodes")).to_have_value("cart")


def test_the_question_outlasts_other_screens_and_the_keyboard_keeps_its_focus(browse, desk):
    page = ask(browse(desk, "#view=ask"), "Refund my broken lamp")
    expect(page.locator("#situation")).to_be_focused()
    expect(page.locator("#announcement")).to_have_text("How similar runs ended")
    page.locator("#situation").fill("half a thought")
    open_tab(open_tab(page, "Map"), "Ask")
    expect(page.locator("#situation")).to_have_value("half a thought")
    open_tab(page, "Rules").reload()
    expect(open_tab(settled(page), "Ask").locator("#situation")).to_have_value("Refund my broken lamp")

    for policy in ("roads", "shop"):
        page.get_by_label("Policy").select_option(policy)
        settled(page)
    expect(page.locator("#situation")).to_have_value("Refund my broken lamp")
    page.get_by_role("link", name="GraphQL").click()
    expect(page.locator("#run")).to_be_visible()
    page.get_by_role("link", name="Explorer").click()
    expect(page.locator("#situation")).to_have_value("Refund my broken lamp")

    ask(page, "purple monkey").locator(".example").focus()
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="How similar runs ended")).to_be_focused()


def test_a_bad_filter_and_a_stopped_server_say_what_to_do(browse, desk):
    page = settled(browse(desk))
    for bad in (
        "since=yesterday",
        "until=2026-02-31",
        "context={oops",
        "verdict=lost",
        "having=nothing",
        "offset=-1",
        "days=x",
    ):
        page.evaluate("bad => location.hash = `policy=shop&view=episodes&${bad}`", bad)
        expect(page.locator("#error h2")).to_have_text("A filter was not understood")
        expect(page.locator("#error")).to_contain_text(bad.partition("=")[2])
        page.get_by_role("link", name="Go on without that filter").click()
        expect(page.locator("#episodes .episode")).to_have_count(30)
    for gone, way in [
        ("policy=typo", "Open the one last written"),
        ("view=episode&id=gone", "List the episodes"),
    ]:
        page.evaluate("gone => location.hash = gone", gone)
        page.get_by_role("link", name=way).click()
        expect(page.locator("#error")).to_be_hidden()

    for stop in (lambda route: route.abort("connectionrefused"), lambda route: route.fulfill(status=502)):
        page.route("**/graphql", stop)
        page.get_by_role("link", name="Rules").click()
        expect(page.locator("#error")).to_contain_text("Start it again with graphmem serve")
        page.unroute("**/graphql")
        page.get_by_role("button", name="Try again").click()
        expect(page.locator(".rule")).to_be_visible()
        open_tab(page, "Lessons")


def test_while_another_policy_loads_nothing_of_the_last_one_is_at_hand(browse, desk):
    page, held = settled(browse(desk, "#view=rules")), []
    page.route("**/graphql", lambda route: held.append(route))
    page.get_by_label("Policy").select_option("roads")
    expect(page.get_by_role("button", name="Add the rule")).to_be_hidden()
    assert "policy=roads" in page.get_by_role("link", name="Map").get_attribute("href")


def test_every_screen_is_accessible_and_fits_a_phone(browse, desk):
    page = settled(browse(desk))
    for address in (
        *("policy=shop", "policy=sessions", "policy=roads&view=map", "policy=sessions&view=episodes"),
        *("policy=shop&view=episode&id=ticket-33", f"policy=shop&state=Ticket 7%0AUser: {REFUND['content']}"),
        *(
            "policy=roads&state=depot&goal=warehouse",
            "policy=experience",
            "policy=shop&view=rules",
            "since=x",
        ),
    ):
        page.set_viewport_size({"width": 1400, "height": 900})
        page.evaluate(
            "address => { history.pushState(null, '', `#${address}`); dispatchEvent(new Event('popstate')) }",
            address,
        )
        settled(page).evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
        assert serious_violations(page) == [], address
        page.set_viewport_size({"width": 340, "height": 700})
        assert page.evaluate(OVERLAPS) == [], address
