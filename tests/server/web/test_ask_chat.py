import json

import pytest
from playwright.sync_api import expect

from tests.support.chats import REFUND, reply, user
from tests.support.coding import MISSING
from tests.support.pages import HASTY, PREAMBLE, ask, card, settled

pytestmark = pytest.mark.slow

CHAT = [user("My lamp is broken"), reply("Sorry! What shall I do?"), user("Refund it:\nthe whole sum")]
JSON = json.dumps(CHAT, indent=2)


def lines(first, second, between="\n"):
    return between.join(
        name + each["content"] for name, each in zip((first, second, first), CHAT, strict=True)
    )


PLAIN = [
    JSON,
    json.dumps({"model": "m", "messages": CHAT}),
    "\n".join(map(json.dumps, CHAT)),
    f"```json\n{JSON}\n```",
    JSON.replace('"user"', '"Customer"').replace('"assistant"', '"AGENT"'),
    lines("Customer: ", "Agent: "),
    lines("USER:", "assistant : ", "\r\n\r\n"),
    lines("**Human:** ", "**AI**: "),
    lines("> [10:02] Customer (Ann): ", "10:03 Support Agent: "),
    lines("John (Customer): ", "Customer Service Rep: "),
    lines("2026-01-03T10:02:11Z Customer: ", "12/03/2026, 10:02 - Agent: "),
    lines("Customer  10:02 AM\n", "==== Ai Message ====\n"),
    lines("👤 User - ", "[assistant] "),
    lines("• Customer\t", "• Agent\t"),
    json.dumps({"request": {"messages": CHAT}}),
    f'"messages": {JSON},',
    json.dumps({"conversations": CHAT}).replace('"role"', '"from"').replace('"content"', '"value"'),
    JSON.replace('"content"', '"text"'),
    lines("You said:\n", "ChatGPT said:\n"),
    lines("### User\n", "### Assistant\n"),
    f"```\n{lines('User: ', 'Bot: ')}\n```",
]
TITLED = [
    f"Ticket 4711\n\n{lines('Customer: ', 'Agent: ')}",
    f"Ticket 4711\n{JSON}",
    f"Ticket 4711\n```text\n{lines('customer: ', 'agent: ')}\n```",
    f"Ticket 4711\n~~~json\n{JSON}\n~~~",
]
BARE = [
    "It fails:\n```python\nprint(1)\n```",
    '{"type": "refund", "sum": 5}',
    "Login is broken.\nI opened the page.\nI typed my name.\nIt showed this:\nUser: admin",
    "Cannot log in, please reset my password\nUser: jsmith",
    "The app crashes on start.\nSystem: Ubuntu 22.04\nModel: ThinkPad T14",
    "Please refund order 4411.\n\nRegards,\nClaude",
    'Why can she not log in?\n{"name": "ann", "role": "admin"}',
    f"Fix this:\n```{' ' * 200_000}x\n{'- ' * 100_000}",
]


def test_it_shows_how_like_runs_ended_the_agents_text_and_each_run_with_its_rating(browse, desk):
    page = ask(browse(desk, "#view=ask"), REFUND["content"])
    expect(page.locator("#endings")).to_have_text("24 of 34 similar runs failed")
    assert page.locator("#told").text_content() == desk.policy("shop").preview([REFUND]).text != ""
    assert (
        "%" not in page.locator("#answer").inner_text()
        and "reward" not in page.locator("#answer").inner_text()
    )
    careful, hasty = (page.locator(".choice", has_text=name).first for name in ("find_order", "send_voucher"))
    expect(careful.locator(".badge")).to_have_text("worked in 8 of 8")
    expect(careful.locator(".worked li")).to_contain_text(["run rated 1"] * 8)
    expect(hasty.locator(".failed li")).to_contain_text(["run rated 0"] * 24)
    expect(page.locator(".side.failed", has_text="the call gave an error")).to_contain_text("run rated 1")
    hasty.locator(".failed a").first.click()
    expect(page.locator(".step.marked")).to_contain_text("send_voucher")
    page.go_back()

    ask(page, json.dumps(HASTY[:2]))
    expect(page.locator("#told")).to_contain_text("Avoid `send_voucher`")
    expect(page.locator("#judgement")).to_contain_text("send_voucher")
    assert desk.policy("shop").count_episodes() == 34


def test_nonsense_gets_no_rating_but_questions_that_lead_on(browse, desk):
    page = browse(desk, "#view=ask")
    for nonsense in ("purple monkey dishwasher", "User: blorp\nAgent: fnord\nUser: wibble"):
        ask(page, nonsense).wait_for_load_state("networkidle")
        expect(page.locator("#answer h2")).to_have_text(
            ["Nothing is similar", "What the agent would be told"]
        )
    card(page, "Nothing is similar").get_by_role("link").click()
    expect(page.locator("#endings")).to_be_visible()


def test_a_chat_is_read_alike_however_it_is_pasted_and_what_is_left_out_is_named(browse, desk):
    page = browse(desk, "#view=ask")

    def read(text):
        return page.evaluate("async text => (await import('./explorer/pasted.js')).readChat(text)", text)

    for text in PLAIN:
        assert read(text) == {"messages": CHAT, "notes": []}, text
    for text in TITLED:
        assert read(text) == {"messages": CHAT, "notes": ["Left out, as no part of the chat: “Ticket 4711”"]}
    for text in BARE:
        assert read(text) is None, text[:100]
    assert read("Customer: Hi. Agent: Yes?")["messages"] == [user("Hi."), reply("Yes?")]

    clean = ask(page, JSON).locator("#answer .columns .column > :not(#judgement)").all_inner_texts()
    expect(page.locator("#reading")).to_contain_text(
        "Read as 2 messages from the user, 1 message from the agent"
    )
    assert (
        ask(page, TITLED[2]).locator("#answer .columns .column > :not(#judgement)").all_inner_texts() == clean
    )
    ask(page, 'User: Refund my lamp\nTool call: find_order({"item": "lamp"})\nTool result: one order')
    expect(page.locator("#reading summary")).to_contain_text("1 tool call, 1 result")
    page.get_by_role("link", name="Read it as one message").click()
    expect(page.locator("#reading")).to_contain_text("Read as one message")
    expect(ask(page, lines("Kunde: ", "Berater: ")).locator("#reading")).to_contain_text(
        "No speakers were found"
    )
    ask(page, lines("Customer: ", "Berater: "))
    expect(page.locator("#reading .notice")).to_contain_text("“Berater:” were read as part of a message")
    for broken, cause in [
        (JSON[:-9], "Is it whole"),
        (str(CHAT), "double quotes"),
        ('[{"role": "x"}]', "role"),
    ]:
        expect(ask(page, broken).locator("#error")).to_contain_text("The chat was not understood")
        expect(page.locator("#error")).to_contain_text(cause)
        expect(page.locator("#answer")).to_be_hidden()


def test_the_text_is_that_for_the_user_and_the_project_that_ask(browse, desk):
    page = settled(browse(desk, "#policy=sessions&view=ask"))
    expect(page.get_by_label("User", exact=True)).to_have_value("me")
    chat = [user(f"{PREAMBLE}Mend the cart"), *MISSING]
    expect(ask(page, json.dumps(chat)).locator("#told")).to_contain_text("run `uv run pytest -q` instead")
    expect(page.locator("#endings")).to_have_text("18 similar runs, and none is rated")
    page.locator("#question").get_by_label("Project").fill("blog")
    expect(ask(page, "Push it to main").locator("#told")).to_contain_text("Never push to main.")
    page.get_by_label("User", exact=True).fill("someone else")
    expect(ask(page, "Push it to main").locator("#told")).to_contain_text("Nothing.")


def test_the_first_question_is_of_the_project_that_the_filter_names(browse, desk):
    page = browse(desk, '#policy=sessions&view=ask&context={"project": "blog"}')
    expect(page.locator("#question").get_by_label("Project")).to_have_value("blog")
