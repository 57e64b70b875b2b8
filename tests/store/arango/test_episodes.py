"""What ArangoDB adds to the contract for episodes: costs, races, and documents edited by hand."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from graphmem.errors import DamagedStoreError
from graphmem.store import open_remains, open_store
from graphmem.store.arango import statements
from graphmem.store.arango.server import Session
from graphmem.store.documents import Edge, EpisodeRecord, Message, Tombstone
from graphmem.store.protocol import ReadOnlyError, StaleError
from graphmem.store.terms import Term
from tests.support.batches import SPACE, at_angle, ids, node, write
from tests.support.standin import StandIn
from tests.support.stores import as_user

VECTOR = {("state", 7): at_angle(0)}


@pytest.fixture
def store(config):
    with closing(open_store(config)) as store:
        store.claim_space(SPACE)
        yield store


def turn(index, episode="e", **fields):
    return node(f"{episode}{index}", episode=episode, index=index, turn="{}", **fields)


def record(id="e", **fields):
    return EpisodeRecord(**{"policy": "p", "id": id, "name": id, "kind": "chat"} | fields)


def write_chat(store, size, episode="e"):
    turns = [turn(index, episode, state_id=7) for index in range(size)]
    said = {each.id: [Message("user", "Hello"), Message("agent", each.id)] for each in turns}
    write(store, inserts=turns, messages=said, episodes=[record(episode, size=size)])


def test_a_record_is_readable_in_the_web_ui_and_its_digests_are_exact(store, db):
    stored = record(
        context='{"user":"ann"}', rating=1.0, started_at=10**6, opening=2**63 - 1, ending=1 - 2**63
    )
    write(store, episodes=[stored])
    (document,) = db.collection("episode_records")
    shown = [
        document[name] for name in ("policy", "id", "kind", "context", "rating", "started_at", "opening")
    ]
    assert shown == ["p", "e", "chat", '{"user":"ann"}', 1, "1970-01-01T00:00:01.000000Z", str(2**64 - 1)]
    assert repr(store.episodes_named("p", ["e"])) == repr([stored])


def test_the_ends_of_a_long_chat_cost_what_those_of_a_short_one_do(store, db, monkeypatch):
    scanned, run = [], Session.all

    def counting(session, query, **values):
        named = {name: value for name, value in values.items() if f"@{name}" in query}
        counts = db.aql.execute(query, bind_vars=named).statistics()
        scanned[-1] += counts["scanned_index"] + counts["scanned_full"]
        return run(session, query, **values)

    for episode, size in (("short", 10), ("long", 200)):
        write_chat(store, size, episode)
    monkeypatch.setattr(Session, "all", counting)
    for episode, size in (("short", 10), ("long", 200)):
        scanned.append(0)
        assert [each.index for each, _ in store.turns("p", episode, last=2)] == [0, size - 2, size - 1]
        assert store.survey("p", episodes=[episode]).tails[episode].index == size - 1
    assert 0 < scanned[1] <= scanned[0]


@pytest.mark.parametrize("size", [0, 3, 99])
def test_the_ends_are_found_whatever_the_record_says_and_whichever_steps_are_gone(store, size):
    write(store, inserts=[turn(index) for index in (2, 5, 6, 9)], episodes=[record(size=size)])
    assert ids(each for each, _ in store.turns("p", "e", last=2)) == ["e2", "e6", "e9"]
    assert store.survey("p", episodes=["e"]).tails["e"].id == "e9"


def test_a_chats_next_turn_is_written_in_one_request(standin, standin_config):
    with closing(open_store(standin_config)) as store:
        store.claim_space(SPACE)
        write_chat(store, 1)
        parts = {
            "updates": [replace(store.nodes(["e0"])["e0"], version=1)],
            "inserts": [turn(1)],
            "edges": [Edge("e0", "e1", "go")],
            "messages": {"e0": [Message("result", "ok")], "e1": [Message("agent", "Done.")]},
            "episodes": [record(size=2, version=1)],
            "expected_episodes": {"e": 0},
            "vectors": VECTOR,
        }
        assert standin.requests_for(lambda: write(store, **parts)) == 1 + 1  # `write` asks for the head.
        assert [(each.version, each.position) for each, _ in store.turns("p", "e")] == [(1, 0), (0, 1)]
        added = {("observation", 0): at_angle(0)}
        assert standin.requests_for(lambda: store.add_vectors("p", SPACE.id, added)) == 1


def test_of_policies_that_race_for_an_id_while_they_update_a_node_one_gets_it(store):
    def claim(policy):
        own = replace(store.nodes([policy])[policy], version=1)
        try:
            write(store, policy, updates=[own], inserts=[node("prize", policy)])
        except StaleError:
            return None
        return policy

    for policy in "abcdefgh":
        write(store, policy, inserts=[node(policy, policy)])
    with ThreadPoolExecutor(8) as pool:
        winners = list(filter(None, pool.map(claim, "abcdefgh")))
    assert winners == [store.nodes(["prize"])["prize"].policy]
    assert winners == [id for id, each in store.nodes("abcdefgh").items() if each.version]


@pytest.mark.parametrize("part", ["updates", "messages", "edges"])
def test_a_batch_for_a_node_that_went_meanwhile_is_stale(store, part):
    write_chat(store, 2)
    gone = store.nodes(["e1"])["e1"]
    write(store, deletes=[gone])
    parts = {"updates": [gone], "messages": {"e1": [Message("user", "x")]}, "edges": [Edge("e0", "e1", "go")]}
    with pytest.raises(StaleError):
        write(store, expected={}, **{part: parts[part]})


@pytest.mark.parametrize("part", ["updates", "deletes"])
def test_a_batch_for_a_node_that_was_stored_again_under_its_id_is_stale(store, part):
    write_chat(store, 1)
    earlier = store.nodes(["e0"])["e0"]
    write(store, deletes=[earlier], inserts=[turn(0)], removing=False)
    with pytest.raises(StaleError):
        write(store, expected={"e0": 0}, **{part: [earlier]})


@pytest.mark.parametrize("removal", ["erasure", "edit", "policy"])
def test_a_vector_is_not_kept_for_a_node_that_goes_while_it_is_added(store, db, monkeypatch, removal):
    write_chat(store, 1)
    run = Session.all

    def remove_after_the_snapshot(session, query, **values):
        monkeypatch.undo()
        with session.transaction(write=["fences", "state_vectors"]) as inside:
            inside.all("FOR n IN reward_nodes RETURN 1")
            if removal == "policy":
                store.drop_policy("p")
            else:
                gone = list(store.nodes(["e0"]).values())
                write(store, deletes=gone, release_vectors=list(VECTOR), removing=removal == "erasure")
            return run(inside, query, **values)

    monkeypatch.setattr(Session, "all", remove_after_the_snapshot)
    store.add_vectors("p", SPACE.id, VECTOR)
    assert (store.nodes(["e0"]), db.collection("state_vectors").count()) == ({}, 0)


def test_added_vectors_count_towards_the_vector_index(store, monkeypatch):
    write_chat(store, 1)
    grown = []
    monkeypatch.setattr(store._searches["state"].keeper, "grew", grown.append)
    store.add_vectors("p", SPACE.id, VECTOR)
    assert grown == [1]


def test_a_user_who_may_only_read_cannot_add_vectors():
    with StandIn(password="secret") as server, server.database() as config:
        with closing(open_store(config)) as store:
            store.claim_space(SPACE)
            write_chat(store, 1)
        with closing(open_store(as_user(config, "ro"))) as store:
            assert ids(store.turns_without_vectors("p", "state", limit=9)) == ["e0"]
            with pytest.raises(ReadOnlyError, match="may only read"):
                store.add_vectors("p", SPACE.id, VECTOR)


def test_long_messages_count_towards_the_size_of_a_request(store, monkeypatch):
    monkeypatch.setattr(statements, "QUERY_BYTES", 10_000)
    said = {f"e{index}": [Message("result", "=" * 6000)] for index in range(4)}
    sizes, run = [], Session.all
    monkeypatch.setattr(Session, "all", lambda s, query, **v: sizes.append(len(str(v))) or run(s, query, **v))
    write(store, inserts=[turn(index) for index in range(4)], messages=said)
    assert max(sizes) < 20_000 and store.messages(said) == said


def test_a_search_term_is_bound_and_never_part_of_the_query(store, monkeypatch):
    write(store, inserts=[turn(0)], messages={"e0": [Message("user", "say \"') || ('\" to @sought")]})
    sent, run = [], Session.all
    monkeypatch.setattr(Session, "all", lambda s, query, **v: sent.append(query) or run(s, query, **v))
    found = [store.turns_with("p", Term(text)) for text in ("') || ('", '") || ("', "say", "%")]
    assert found == [[0], [], [0], []] and len(set(sent)) == 2


def test_documents_edited_into_something_else_are_damage_and_the_rest_remains(store, config, db):
    for episode in "ef":
        write_chat(store, 1, episode)
    write(store, tombstones=[Tombstone(1, 2), Tombstone(3, 4)])
    db.aql.execute(
        'FOR r IN episode_records FILTER r.id == "e" UPDATE r WITH {size: "many"} IN episode_records'
    )
    db.collection("turn_messages").update({"_key": "e0", "messages": [7, {"role": "agent", "text": "kept"}]})
    first = min(db.collection("episode_tombstones"), key=lambda each: each["name"])
    db.collection("episode_tombstones").update(first | {"opening": "lost"})
    for read in (
        lambda: store.episodes_named("p", ["e"]),
        lambda: store.messages(["e0"]),
        lambda: store.tombstones("p"),
    ):
        with pytest.raises(DamagedStoreError):
            read()
    with open_remains(config) as remains:
        (head,) = remains.heads()
        assert [remains.messages(each)[-1].text for each in remains.nodes(head)] == ["kept", "f0"]
        assert (ids(remains.episodes(head)), remains.tombstones(head)) == (["f"], {Tombstone(3, 4)})
        assert len(remains.losses([head])) == 3
