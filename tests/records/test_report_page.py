from dataclasses import replace
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser

import pytest

from graphmem import Lesson, Step
from graphmem.records import page_wording as wording
from tests.support.chats import call, record_all, reply, result, user
from tests.support.coding import MENDED, record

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


def text_of(report):
    return Page(report.to_html().partition("<body>")[2]).text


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


@pytest.mark.parametrize("reward", [None, 1])
@pytest.mark.parametrize(
    ("chosen", "words"),
    [
        ({}, "None: all of its stored episodes"),
        ({"context": {"project": "shop"}}, "Only episodes with project = shop"),
        ({"context": {"project": "v1.2"}}, "Only episodes with project = v1.2"),
        ({"since": datetime(2020, 1, 2, tzinfo=UTC)}, "Only episodes from 2020-01-02 00:00 UTC"),
    ],
)
def test_it_names_its_filter_or_says_that_it_has_none(mem, reward, chosen, words):
    record(mem.policy(), *MENDED, times=2, reward=reward)
    assert f"Filter{words}Episodes" in text_of(mem.policy().report(**chosen))


@pytest.mark.parametrize(
    ("days", "dates"),
    [
        (0, "4 March 2025 (UTC)"),
        (9, "4 March 2025 to 13 March 2025 (UTC)"),
        (90, "The week of 3 March 2025 to the week of 2 June 2025 (UTC)"),
        (700, "March 2025 to February 2027 (UTC)"),
    ],
)
def test_it_gives_its_dates_as_exactly_as_its_periods_do(mem, days, dates):
    moments = [datetime(2025, 3, 4, 23, 30, tzinfo=UTC) + timedelta(each) for each in (0, days)]
    mem.policy().record_steps([Step(state="a", action="b", reward=1, created_at=each) for each in moments])
    assert f"Dates{dates}" in text_of(mem.policy().report())


def test_a_log_with_no_ratings_says_so_and_shows_its_errors_with_their_fixes(mem):
    record(mem.policy(), *MENDED, times=3)
    text = text_of(mem.policy().report())
    assert "Nothing is rated" in text and "run uv run pytest -q instead" in text
    assert [word for word in ("Mean rating", "habit", "interval", "advice") if word in text] == []


def test_it_asks_its_reader_to_set_nothing(mem):
    record(mem.policy(), *MENDED, times=3, reward=1)
    text = text_of(mem.policy().report(by="model"))
    assert "Habits cannot be tested yet" in text and "No episode was recorded with a “model”" in text
    assert [word for word in ("configure", "--", "context") if word in text] == []


def test_a_lessons_status_is_explained_before_it_is_given_and_a_gap_only_once(mem):
    record(mem.policy(), *MENDED, times=3, reward=1)
    lesson = Lesson(id="l", intent="Test", experience="Use uv", q=0, uses=0, initial_q=0, policy="default")
    text = text_of(replace(mem.policy().report(), lessons=[lesson]))
    assert text.index(wording.LESSON) < text.index("On trial") and text.count(wording.GAP) == 1
