from html.parser import HTMLParser

import pytest

from tests.support.chats import call, record_all, reply, result, user

ODD = '</pre></style><script>alert(1)</script><img src="//x">'
PRIVATE = ["ann.lee@example.com", "4111111111111111", "Lovelace", "bo@example.com", "cus_annlee"]
SECRET = "sk-proj-" + "a1B2c3D4" * 4


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *(name for name, _ in attributes)}

    def handle_data(self, data):
        self.text += data


def test_stored_text_stays_text_and_the_page_loads_nothing(mem):
    policy, request = mem.policy(ODD), user(ODD)
    bad = [request, call(ODD, note=ODD), result(f"Error: {ODD}"), reply(ODD)]
    policy.configure(examples="full")
    record_all(policy, [(bad, 0), ([request, reply()], 1)] * 12)
    policy.record_chat(bad, episode=ODD, reward=0, context={ODD: ODD})
    page = Page(policy.report(by=ODD).to_html())
    assert page.tags.isdisjoint({"script", "img", "src", "href", "link"})
    assert page.text.count(ODD) > 5 and "Costly habits" in page.text and "Recurring errors" in page.text


@pytest.mark.parametrize("examples", ["masked", "full", "none"])
def test_it_is_masked_as_examples_are(policy, examples):
    request = user("I am Ada Lovelace, ann.lee@example.com. Cancel the gym")
    error = result("Error: card 4111111111111111 of Lovelace was declined")
    bad = [request, call("charge", last_name="Lovelace", api_key=SECRET), error, reply("Sorry, Ms Lovelace")]
    record_all(policy, [(bad, 0), ([request, reply()], 1)] * 12)
    policy.record_chat(bad, episode="bo@example.com", reward=0, context={"customer": "cus_annlee"})
    policy.configure(examples=examples)
    report = policy.report(by="customer")
    shown = report.to_html() + policy.report(context={"customer": "cus_annlee"}).to_html()
    assert report.habits and report.errors and SECRET not in shown
    assert [each for each in PRIVATE if each in shown] == (PRIVATE if examples == "full" else [])
    assert ("Cancel the gym" in shown) == ("was declined" in shown) == (examples == "full")
