"""Chats that the first release imported and analysed, or recorded turn by turn."""

import pytest

from tests.samples.format_1.make_chats import LOG, LOGIN
from tests.samples.format_1.stores import opened
from tests.support.chats import CAREFUL, HASTY, REFUND, actions, reply, user
from tests.support.logs import load


@pytest.fixture
def released(tmp_path):
    with opened("chats.db", tmp_path) as mem:
        yield mem


@pytest.mark.parametrize("name", ["imported", "live"])
def test_they_get_the_new_advice_and_judge_with_no_import(released, name):
    policy = released.policy(name)
    text = policy.advise([REFUND], episode="new")
    assert "Call `find_order` now: it worked in 4 of 4" in text
    assert "Avoid `send_voucher`: it failed in 4 of 4" in text
    assert policy.best_action(messages=CAREFUL[:3]).action == "refund"
    assert policy.judge(CAREFUL).value > 0.7 > 0.4 > policy.judge(HASTY).value
    quoted = policy.explain(messages=[user("Log in please")])
    assert "login" in quoted
    assert "hunter2" not in quoted


def test_their_analysis_is_due_again(released):
    assert released.policy("imported").analysis().outdated
    assert not released.policy("imported").analyze().outdated


def test_the_same_file_or_chat_is_not_stored_twice(released):
    assert load(released, LOG, policy="imported").added == 0
    episode = released.policy("live").record_chat([*LOGIN, user("Thanks"), reply()], episode="chat-8")
    assert actions(episode) == ["login", "respond", "respond"]
