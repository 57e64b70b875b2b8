from types import SimpleNamespace

import pytest

from graphmem.integrations._placing import Placer


def requests(placer, model, *chats):
    return [
        "".join(placer.placed(chat, str(turn), str, episode="e", model=model))
        for turn, chat in enumerate(chats)
    ]


@pytest.mark.parametrize(
    ("model", "keep_advice", "last"),
    [
        ("gpt-4.1", None, "abc1"),
        (SimpleNamespace(model_name="claude-sonnet-4-5"), None, "a0bc1"),
        ("claude-sonnet-4-5", False, "abc1"),
    ],
)
def test_earlier_advice_stays_only_for_a_cache_that_needs_it(model, keep_advice, last):
    assert requests(Placer(keep_advice), model, "a", "abc") == ["a0", last]


def test_earlier_advice_goes_where_the_history_has_changed_or_a_turn_is_tried_again():
    assert requests(Placer(True), None, "a", "abc", "abc", "acde") == ["a0", "a0bc1", "a0bc2", "a0cde3"]
