"""The report's HTML file, as someone who was sent it opens it."""

import pytest

from tests.support.chats import call, record_all, reply, result, user
from tests.support.pages import serious_violations

pytestmark = pytest.mark.slow

EXPLAINED = [
    *("the runs of an AI agent, 24 episodes in all", "“shop”", "(UTC)", "all of its stored episodes"),
    *("An episode is", "A rating is", "counts as a success", "is a 95% interval", "is called the lift"),
    *("A habit is", "Its cost is", "“…” stands for", "An episode got past an error if"),
]


def test_the_file_explains_itself_fits_a_phone_and_loads_nothing(browser, mem, tmp_path):
    policy, request = mem.policy("shop"), user("My lamp came broken")
    policy.configure(holdout=0.5)
    bad = [request, call("send_voucher" * 6), result("Error: the voucher was declined"), reply()]
    record_all(policy, [(bad, 0), ([request, call("refund"), result(), reply()], 1)] * 12)
    (file := tmp_path / "report.html").write_text(policy.report().to_html(), "utf-8")

    with browser.new_page(viewport={"width": 375, "height": 800}) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        text = page.inner_text("main")
        assert [words for words in EXPLAINED if words not in text] == []
        assert "configure(" not in text
        assert page.get_by_text("Mean rating").first.bounding_box()["y"] < 800
        page.get_by_text("Read excerpts").first.click()
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert serious_violations(page) == []
    assert requests == [file.as_uri()]
