import json

import pytest

from graphmem import InvalidInputError, Step, export_file, import_file
from tests.support.chats import CAREFUL, REFUND, call, result

KEY = "sk_bratislava_{}042"


def ids(policy):
    return sorted(episode.id for episode in policy.episodes())


@pytest.mark.parametrize(
    "context",
    [
        lambda n: {"visitor_token": f"v-{n}"},
        lambda n: {"visitor_token": n},
        lambda n: {"customer": KEY.format(n)},
        lambda n: {"login": {"name": "ann", "token": f"v-{n}"}},
    ],
)
def test_a_chat_is_found_by_an_item_that_was_hidden_and_its_like_is_not(policy, context):
    for n in (1, 2):
        policy.advise(CAREFUL[:3], episode=str(n), context=context(n))
        policy.record_chat(CAREFUL, episode=str(n))
    assert "[secret]" in str(policy.episode("1").steps()[-1].context)
    assert [each.id for each in policy.find_episodes(context=context(1)).episodes] == ["1"]
    assert policy.delete_where(context=context(1), dry_run=True) == 3
    assert policy.forget(context=context(1)).episodes == 1
    assert ids(policy) == ["2"]


def test_so_is_one_whose_item_a_later_turn_names_as_a_credential(policy):
    chat = [*CAREFUL[:3], call("look_up", customer_token="cus_839201"), result()]
    policy.record_chat(chat[:3], episode="a", context={"customer": "cus_839201"})
    assert "cus_839201" not in repr(policy.record_chat(chat, episode="a").steps())
    assert policy.delete_where(context={"customer": "cus_839201"}) == 2


def test_so_is_one_that_was_imported_exported_and_imported_elsewhere(mem, policy, tmp_path):
    (log := tmp_path / "log.jsonl").write_text(json.dumps({"messages": CAREFUL, "visitor_token": "v-1"}))
    import_file(mem, log)
    export_file(mem, tmp_path / "export.jsonl")
    policy.delete()
    import_file(mem, tmp_path / "export.jsonl")
    assert policy.forget(context={"visitor_token": "v-1"}).episodes == 1


def test_an_item_that_was_hidden_with_no_digest_is_named_once_the_sure_matches_are_erased(policy):
    policy.record_steps([Step("User: hi", "respond", episode="old", context={"visitor_token": "[secret]"})])
    policy.record_chat([REFUND, call("find")], episode="new", context={"visitor_token": "v-1"})
    assert policy.forget(context={"visitor_token": "v-1"}, dry_run=True).episodes == 1
    assert policy.forget(context={"user": "ann"}).episodes == 0
    with pytest.raises(InvalidInputError, match=r"cannot be compared with 1 episode.*old"):
        policy.forget(context={"visitor_token": "v-1"})
    assert ids(policy) == ["old"]
    assert policy.forget(context={"visitor_token": "[secret]"}).episodes == 1
