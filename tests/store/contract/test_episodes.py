from dataclasses import replace

import pytest

from graphmem.store.documents import Message, Tombstone
from graphmem.store.protocol import StaleError
from graphmem.store.terms import Term
from tests.support.batches import ids, record, said, turn, write

ODD = "a/b 'c' \"d\" 100% \\ @x 🙂 日本語"
LEAST, MOST = -(2**63), 2**63 - 1


def chat(episode, size, policy="p"):
    return [turn(f"{episode}{i}", policy, episode=episode, index=i) for i in range(size)]


def moved(store, episode, to):
    nodes = store.nodes_of_episodes("p", [episode])
    return [replace(each, episode=to, version=each.version + 1) for each in nodes]


def test_a_record_reads_back_whole_by_each_way(store):
    full = record(
        ODD + "~1",
        name=ODD,
        version=2**48,
        size=3,
        context='{"z":1.0,"a":123456789012345678901234567890}',
        rating=1.0,
        started_at=-62_135_596_800_000_000,
        updated_at=253_402_300_799_999_999,
        opening=LEAST,
        ending=MOST,
        held_out=False,
        holdout=1.0,
        assigned_at=1_800_000_000_000_001,
        lessons='[{"lesson": "l", "opening": 9007199254740993, "is_credited": false}]',
        origin=ODD,
        forked_from="first",
    )
    bare = record("bare", kind="steps")
    write(store, episodes=[full, bare])
    surveyed = store.survey("p", episodes=[full.id, "bare", "missing"]).episodes
    assert repr([surveyed.pop(full.id), surveyed]) == repr([full, {"bare": bare}])
    assert repr(store.episodes_named("p", [ODD])) == repr([full])
    assert sorted(map(repr, store.episodes_in_order("p", limit=9))) == sorted(map(repr, [full, bare]))


def test_a_record_is_replaced_whole(store):
    write(store, episodes=[record("e", name="old", rating=1.0, origin="a file")])
    write(store, episodes=[record("e", version=1)])
    assert store.episodes_in_order("p", limit=9) == [record("e", version=1)]
    assert store.episodes_named("p", ["old"]) == []


def test_records_are_found_by_their_name_and_not_by_their_id(store):
    write(store, episodes=[record("e"), record("e~1", name="e"), record("f"), record("g", name="h")])
    write(store, "q", episodes=[record("e~2", "q", name="e")])
    assert sorted(ids(store.episodes_named("p", ["e", "g", "missing"]))) == ["e", "e~1"]
    assert store.episodes_named("p", []) == store.episodes_named("nothing", ["e"]) == []


def test_pages_give_each_record_once_though_the_last_of_a_page_is_removed(store):
    names = ["caf\u00e9", "cafe\u0301", "Cafe", "cafe", "cafe ", "a/b", "_", "語" * 1024, "🙂", "\uff21"]
    write(store, episodes=[record(name) for name in names])
    write(store, "q", episodes=[record("other", "q")])
    found = []
    while page := store.episodes_in_order("p", after=found[-1] if found else None, limit=3):
        assert len(page) <= 3
        found += ids(page)
        write(store, dropped_episodes=[found[-1]])
    assert sorted(found) == sorted(names)
    assert store.episodes_in_order("nothing", limit=3) == []


def test_a_write_conflicts_only_with_changes_to_its_own_episodes(store):
    write(store, episodes=[record("e", version=1), record("f", version=1)])
    write(store, "q", episodes=[record("new", "q")])
    base = store.head("p")
    write(store, episodes=[record("f", version=2)], removing=True)
    write(store, base=base, expected_episodes={"e": 1, "new": None}, episodes=[record("e", version=3)])
    with pytest.raises(StaleError):
        write(store, base=base, expected_episodes={"e": 3, "f": 1})


def test_turns_come_by_index_with_their_messages(store):
    texts = [*said("nul \0 inside", ""), Message("agent", ODD), Message("error", "x" * 70_000)]
    texts.append(Message("result", "z"))
    write(store, inserts=chat("e", 12)[::-1] + chat("f", 1), messages={"e1": texts})
    write(store, "q", inserts=[turn("other", "q", episode="e", index=12)])
    stored = store.nodes(ids(chat("e", 12)))
    assert store.turns("p", "e") == [(stored[f"e{i}"], texts if i == 1 else []) for i in range(12)]
    assert store.messages(["e0", "e1", "missing"]) == {"e1": texts}
    assert store.turns("p", "missing") == store.turns("nothing", "e") == []
    assert store.messages([]) == {}


@pytest.mark.parametrize(
    ("last", "indexes"),
    [(0, [0]), (2, [0, 3, 4]), (4, [0, 1, 2, 3, 4]), (5, [0, 1, 2, 3, 4]), (9, [0, 1, 2, 3, 4])],
)
def test_a_window_has_the_first_turn_and_the_last_few(store, last, indexes):
    write(store, inserts=chat("e", 5), messages={f"e{i}": said(str(i)) for i in range(5)})
    window = store.turns("p", "e", last=last)
    assert [(each.index, texts) for each, texts in window] == [(i, said(str(i))) for i in indexes]


def test_messages_are_replaced_together_and_outlast_an_update_of_their_node(store):
    write(store, inserts=chat("e", 3), messages={f"e{i}": said("one", "two") for i in range(3)})
    write(store, messages={"e0": said("three"), "e1": []})
    write(store, updates=[replace(store.nodes(["e2"])["e2"], reward=1.0, version=1)])
    assert store.messages(["e0", "e1", "e2"]) == {"e0": said("three"), "e2": said("one", "two")}


@pytest.mark.parametrize("removing", [False, True])
def test_a_new_node_takes_the_place_of_a_deleted_one_and_none_of_its_messages(store, removing):
    write(store, inserts=chat("e", 2), messages={"e1": said("old")})
    old = store.nodes(["e1"])["e1"]
    write(store, deletes=[old], inserts=[turn("new", episode="e", index=1)], removing=removing)
    assert [(each.id, texts) for each, texts in store.turns("p", "e")] == [("e0", []), ("new", [])]
    write(store, inserts=[turn("e1")])
    assert store.messages(["e1"]) == {}


def test_a_chat_moves_to_another_id_while_a_new_one_takes_its_own(store):
    write(store, inserts=chat("e", 3), messages={"e0": said("kept")})
    since = store.head("p")
    write(store, updates=moved(store, "e", "e~1"), inserts=[turn("new", episode="e", index=0)])
    assert ids(store.nodes_of_episodes("p", ["e"])) == ["new"]
    assert [texts for _, texts in store.turns("p", "e~1")] == [said("kept"), [], []]
    assert [row[12] for row in store.changes("p", since).rows] == ["e~1", "e~1", "e~1", "e"]


def test_two_episodes_swap_their_ids(store):
    write(store, inserts=chat("e", 3) + chat("f", 2))
    write(store, updates=moved(store, "e", "f") + moved(store, "f", "e"))
    tails = store.survey("p", episodes=["e", "f"]).tails
    assert (tails["e"].id, tails["f"].id) == ("f1", "e2")
    assert ids(store.nodes_of_episodes("p", ["e"])) == ["f0", "f1"]


def test_a_chat_moves_to_the_id_of_one_that_the_batch_deletes(store):
    write(store, inserts=chat("e", 2) + chat("f", 2))
    write(store, deletes=store.nodes_of_episodes("p", ["e"]), updates=moved(store, "f", "e"), removing=False)
    assert [(each.id, each.episode) for each in store.nodes_in_order("p", limit=9)] == [
        ("f0", "e"),
        ("f1", "e"),
    ]


def test_a_trace_leads_to_its_latest_episode_and_goes_with_that_record(store):
    write(store, episodes=[record("e"), record("f")], traces={ODD: "e", "t": "e", "u": "e"})
    write(store, "q", episodes=[record("e", "q")], traces={"t": "e"})
    write(store, traces={"u": "f"})
    assert store.episode_of_trace("p", ODD) == "e"
    write(store, dropped_episodes=["e", "missing"])
    assert [store.episode_of_trace("p", trace) for trace in (ODD, "t", "u")] == [None, None, "f"]
    assert (store.episode_of_trace("q", "t"), store.episode_of_trace("nothing", "t")) == ("e", None)
    assert (ids(store.episodes_in_order("p", limit=9)), ids(store.episodes_in_order("q", limit=9))) == (
        ["f"],
        ["e"],
    )


def test_tombstones_are_kept_once_and_removed_by_name(store):
    stones = [Tombstone(MOST, LEAST), Tombstone(MOST, 2**53 + 1), Tombstone(MOST - 1, 0)]
    write(store, tombstones=stones)
    write(store, tombstones=stones[:1] * 2)
    write(store, "q", tombstones=stones[:1])
    assert (store.tombstones("p"), store.tombstones("p", [MOST, 5])) == (set(stones), set(stones[:2]))
    assert store.tombstones("p", []) == store.tombstones("nothing") == set()
    write(store, unforgotten=[MOST, 5])
    assert (store.tombstones("p"), store.tombstones("q")) == ({stones[2]}, {stones[0]})


def test_a_dropped_policy_takes_its_episodes_with_it(store):
    for policy in "pq":
        write(
            store,
            policy,
            inserts=[turn(policy, policy, episode="e", index=0)],
            messages={policy: said("hello")},
            episodes=[record("e", policy)],
            traces={"t": "e"},
            tombstones=[Tombstone(1, 2)],
        )
    store.drop_policy("p")
    write(store, inserts=[turn("p")])

    def held(policy):
        return [
            store.episodes_named(policy, ["e"]),
            store.messages([policy]),
            store.turns_with(policy, Term("hello")),
            store.episode_of_trace(policy, "t"),
            store.tombstones(policy),
        ]

    assert not any(held("p"))
    assert all(held("q"))
