"""A store for the explorer's tests, and ways to use its pages."""

from axe_playwright_python.sync_playwright import Axe

from graphmem import Step
from tests.support.chats import REFUND, call, reply, result, together, user
from tests.support.coding import MENDED, ran
from tests.support.lessons import play

PREAMBLE = (
    "You are working in a checkout of the project. Read CONTRIBUTING.md before you change anything, keep "
    "to the style of the code around you, and run the tests before you hand in.\n"
) * 4
TRACEBACK = (
    "Traceback (most recent call last):\n"
    + '  File "/srv/shop/payments/gateways/providers/card_processor_v2.py", line 212, in capture\n    pay()\n'
    * 12
    + "TimeoutError: the gateway did not answer"
)
ORDER = (
    "One order matches: " + '{"sku": "LAMP-BRASS-0042", "status": "delivered", "warranty_months": 24}, ' * 15
)
LONG_LESSON = (
    "Look the order up before you promise anything, since a customer may misremember it. " * 12 + "The end."
)
CAREFUL = [REFUND, call("find_order", item="lamp"), result(ORDER), call("refund"), result(), reply()]
HASTY = [REFUND, call("send_voucher", amount=5), result("sent"), reply("Here is a voucher. " * 60)]
BROKEN = [
    REFUND,
    together(call("find_order", item="lamp"), call("check_card", last="4242")),
    *(result(ORDER), result(TRACEBACK)),
    *(call("check_card", last="4242"), result("valid"), *CAREFUL[3:]),
]


def fill_desk(memory):
    """A planner, unrated sessions in two projects, a proven lesson, and last a shop that mostly fails."""
    roads = [("depot", "take the bridge", "market", -1), ("depot", "take the ferry", "harbour", -2)]
    roads += [("market", "drive on", "warehouse", -1), ("harbour", "unload", "warehouse", -1)]
    memory.policy("roads").record_steps(
        Step(
            state,
            action,
            reward,
            next_state=to,
            context={"season": "winter" if "harbour" in (state, to) else "summer"},
        )
        for state, action, to, reward in roads * 3
    )
    memory.policy("roads").record_steps(
        Step("warehouse", "deliver", -20 if n == 0 else 10, terminated=True, context={"season": "winter"})
        for n in range(10)
    )
    for number in range(36):
        told = [user("Never push to main."), *ran("git status")] if number == 0 else []
        chat = [
            user(f"{PREAMBLE}Mend part {number} of the cart"),
            *(MENDED if number % 2 else ran("ls")),
            *told,
            reply(),
        ]
        context = {"user": "me", "project": "cart" if number % 2 else "blog"}
        memory.policy("sessions").record_chat(chat, episode=f"session-{number}", context=context)

    memory.experience.write(REFUND["content"], LONG_LESSON)
    play(memory.policy("trials"), 60, {"Lesson: ": 1}, base=0)
    shop = memory.policy("shop")
    for number, (chat, rating) in enumerate([(HASTY, 0)] * 24 + [(CAREFUL, 1)] * 8 + [(BROKEN, 1)] * 2):
        shop.record_chat(chat, episode=f"ticket-{number}", reward=rating)
    shop.configure(lessons="shop lessons")
    shop.learn()
    shop.teach("Refunds over 200 need a second look. " * 30, when="a refund of a large sum")


def settled(page):
    page.locator("main[aria-busy=false]").wait_for()
    return page


def open_tab(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()
    page.locator(f"nav [aria-current]:text-is('{name}')").wait_for()
    return settled(page)


def ask(page, text):
    settled(page).locator("#situation").fill(text)
    page.keyboard.press("Enter")
    return settled(page)


def card(page, title):
    return page.locator(".card", has=page.get_by_role("heading", name=title)).last


def serious_violations(page):
    """What axe finds serious or critical on the page as it is now, each with the elements at fault."""
    found = Axe().run(page).response["violations"]
    return [
        (each["id"], [node["html"][:200] for node in each["nodes"][:3]])
        for each in found
        if each["impact"] in ("serious", "critical")
    ]
