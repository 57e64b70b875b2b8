"""Upgrading what the earlier releases stored, as the store itself shows it."""

import gzip
import itertools
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from arango.exceptions import AQLQueryExecuteError

from graphmem.errors import DamagedStoreError, StoreError
from graphmem.store import open_remains, open_store
from graphmem.store.arango import episode_migration, layout, statements, transport
from graphmem.store.arango.migrations import MIGRATIONS
from graphmem.store.documents import Batch
from graphmem.store.draws import draws_of
from graphmem.store.episode_records import all_records
from graphmem.store.terms import Term
from tests.support.standin import StandIn
from tests.support.stores import as_user, driver, dump_of, fresh_config, load_dump

FORMAT_1 = json.loads(Path(__file__).with_name("format_1.json").read_text(encoding="utf-8"))
FORMAT_3 = json.loads(
    gzip.decompress((Path(__file__).parents[2] / "samples/release_2/arango.json.gz").read_bytes())
)
ADDED = ["episode_records", "turn_messages", "episode_traces", "episode_tombstones"]


def changed(dump, change):
    """The dump with `change(collection, document)` in place of each document. `None` leaves that out."""
    collections = {
        name: stored | {"documents": [new for old in stored["documents"] if (new := change(name, old))]}
        for name, stored in dump["collections"].items()
    }
    return dump | {"collections": collections}


def only_chats(collection, document):
    is_needed = collection in ("store_meta", "policy_heads", "reward_nodes")
    return document if is_needed and document.get("policy") != "tickets" else None


CHATS = changed(FORMAT_3, only_chats)
# Format 2 lacked only the map.
FORMAT_2 = {
    part: {name: value for name, value in stored.items() if "map" not in name}
    for part, stored in changed(
        CHATS, lambda _, d: d | {"version": 2} if d["_key"] == "format" else d
    ).items()
}


class Killed(BaseException):
    pass


def documents(db, collections=("store_meta", "policy_heads", "reward_nodes", *ADDED)):
    """The documents by collection and key, less what is random."""
    return {
        name: {
            each["_key"]: {field: value for field, value in each.items() if field not in left_out}
            for each in db.collection(name).all()
        }
        for name in collections
        for left_out in [("_id", "_rev", "version") if name == "episode_records" else ("_id", "_rev")]
    }


def upgraded(dump):
    """The documents that one undisturbed upgrade leaves."""
    with fresh_config("arango", None) as config, driver(config.arango) as db:
        load_dump(config.arango, dump)
        open_store(config).close()
        return documents(db)


def open_until_killed(config, is_fatal):
    """Give whether the store opens, if nothing is sent after a request for which `is_fatal(url)` holds."""
    send, dead = transport._SendOnce.send_request, []

    def mortal(self, session, method, url, *arguments, **keywords):
        if not dead:
            reply = send(self, session, method, url, *arguments, **keywords)
            if not is_fatal(url):
                return reply
            dead.append(True)
        raise Killed

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(transport._SendOnce, "send_request", mortal)
        try:
            open_store(config).close()
        except Killed:
            return False
    return True


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(episode_migration, "PIECE", 10)


def test_the_migrations_are_in_order_and_end_at_the_newest_format():
    versions = [version for version, _ in MIGRATIONS]
    assert versions == sorted(versions) and versions[-1] == layout.FORMAT_VERSION


@pytest.mark.parametrize("dump", [FORMAT_1, FORMAT_2, FORMAT_3], ids=["1", "2", "3"])
def test_each_format_gets_the_whole_layout_and_keeps_all_else_as_it_was(config, db, dump):
    load_dump(config.arango, dump)
    untouched = dump["collections"].keys() - {"store_meta", "reward_nodes"}
    before, nodes = documents(db, untouched), documents(db, ["reward_nodes"])["reward_nodes"]
    with closing(open_store(config)) as store:
        assert [finding for finding in store.check() if finding.status == "failure"] == []
    assert documents(db, untouched) == before
    after = documents(db)
    assert after["store_meta"].keys() == {"format", "space"}
    assert after["store_meta"]["format"] == {"_key": "format", "version": layout.FORMAT_VERSION}
    assert after["reward_nodes"].keys() == nodes.keys()
    for key, node in after["reward_nodes"].items():
        assert {name for name in node if node[name] != nodes[key].get(name)} <= {"context", "turn"}
        assert "graphmem:turn" not in node["context"]
    assert after["episode_records"].keys() == {n["episode_key"] for n in nodes.values() if "episode" in n}


def test_a_planners_episode_and_a_used_request_id_are_carried(config):
    load_dump(config.arango, FORMAT_1)
    with closing(open_store(config)) as store:
        (record,) = all_records(store, "robot é")
        assert (record.id, record.kind, record.size, record.rating) == ("day 1", "steps", 2, 10)
        assert [(node.turn, said) for node, said in store.turns("robot é", "day 1")] == [(None, [])] * 2
        assert store.survey("experience", request_id="request 1").request_seen


@pytest.mark.usefixtures("small_pieces")
def test_chats_get_their_messages_arms_lessons_and_traces(config):
    load_dump(config.arango, CHATS)
    with closing(open_store(config)) as store:
        records = {record.id: record for record in all_records(store, "shop")}
        assert [
            (records[f"c{n}"].kind, records[f"c{n}"].rating, records[f"c{n}"].holdout) for n in range(12)
        ] == [("chat", 1 - n % 2, 0.5) for n in range(12)]
        assert (records["c0"].held_out, records["c1"].held_out) == (False, True)
        assert [shown.lesson for shown in draws_of(records["unrated"])] == ["lesson"]
        assert [tuple(message) for message in store.turns("shop", "c0")[0][1]] == [
            ("user", "My lamp came broken"),
            ("agent", "find_order\nA1"),
            ("error", "Error: no such order"),
        ]
        assert len(store.turns_with("shop", Term("no such order", True))) == 13
        assert all(row.is_turn for row in store.changes("shop", None).rows)
        assert store.episode_of_trace("traces", "ab000000000000000000000000000001") == "traced"


@pytest.mark.usefixtures("small_pieces")
def test_an_episode_that_only_notes_name_gets_a_record(config):
    load_dump(config.arango, changed(CHATS, lambda name, d: None if name == "reward_nodes" else d))
    with closing(open_store(config)) as store:
        records = {record.id: record for record in all_records(store, "shop")}
        assert [(record.id, record.size) for record in all_records(store, "traces")] == [("traced", 0)]
    assert [(records[f"c{n}"].size, records[f"c{n}"].holdout) for n in range(12)] == [(0, 0.5)] * 12
    assert [shown.lesson for shown in draws_of(records["unrated"])] == ["lesson"]


def test_progress_rises_piece_by_piece_and_only_at_the_first_opening(config, db, monkeypatch):
    whole, told = upgraded(CHATS), []
    monkeypatch.setattr(episode_migration, "PIECE", 10)
    monkeypatch.setattr(statements, "QUERY_BYTES", 2000)
    load_dump(config.arango, CHATS)
    for _ in range(2):
        open_store(config, lambda *call: told.append(call)).close()
    stages, shares = zip(*told, strict=True)
    assert set(stages) == {"Upgrading the store"}
    assert list(shares) == sorted(shares) and len(set(shares)) > 5
    assert (shares[0], shares[-1], shares.count(1)) == (0, 1, 1)
    assert documents(db) == whole


@pytest.mark.slow
@pytest.mark.usefixtures("config", "small_pieces")
def test_an_upgrade_that_is_killed_after_any_request_resumes_to_the_same_result():
    whole, versions = upgraded(CHATS), []
    for fatal in itertools.count():
        with fresh_config("arango", None) as config, driver(config.arango) as db:
            load_dump(config.arango, CHATS)
            before, sent = dump_of(db) if versions[-1:] != [4] else None, itertools.count()
            if open_until_killed(config, lambda _, sent=sent, fatal=fatal: next(sent) == fatal):
                break
            versions.append(db.collection("store_meta").get("format")["version"])
            assert versions[-1] == layout.FORMAT_VERSION or dump_of(db) == before
            open_store(config).close()
            assert documents(db) == whole, f"Killed after request {fatal}"
    assert versions == sorted(versions) and len(versions) > 60


@pytest.mark.slow
@pytest.mark.usefixtures("small_pieces")
def test_several_processes_may_upgrade_at_once(config, db):
    load_dump(config.arango, CHATS)

    def count_episodes(_):
        with closing(open_store(config)) as store:
            return len(list(all_records(store, "shop")))

    with ThreadPoolExecutor(5) as pool:
        assert list(pool.map(count_episodes, range(5))) == [13] * 5
    assert documents(db) == upgraded(CHATS)


def test_a_slow_process_does_not_bring_back_what_was_erased_after_another_finished(config, db, monkeypatch):
    load_dump(config.arango, CHATS)
    insert_records = episode_migration._insert_records

    def overtaken(records):
        monkeypatch.undo()
        with closing(open_store(config)) as store:
            assert store.drop_policy("shop")
        return insert_records(records)

    monkeypatch.setattr(episode_migration, "_insert_records", overtaken)
    open_store(config).close()
    assert {each["policy_key"] for name in ADDED for each in db.collection(name)} == {"traces"}


def test_writes_in_an_earlier_format_are_refused_and_new_ones_are_not(config, db):
    load_dump(config.arango, FORMAT_1)
    with closing(open_store(config)) as store:
        for name in ("change_log", "fences"):
            (old, *_) = FORMAT_1["collections"][name]["documents"]
            with pytest.raises(AQLQueryExecuteError, match="Upgrade graphmem"):
                db.aql.execute(
                    f'INSERT @old INTO {name} OPTIONS {{overwriteMode: "replace"}}', bind_vars={"old": old}
                )
        store.commit(Batch(policy="robot é", base=store.head("robot é"), removing=True))
        assert store.head("robot é").revision == 6 and store.drop_policy("robot é")


def test_a_user_who_may_not_create_collections_is_told_what_to_do_and_changes_nothing():
    with StandIn(password="secret") as server, server.database() as config, driver(config.arango) as db:
        load_dump(config.arango, FORMAT_1)
        before, reader = dump_of(db), as_user(config, "ro")
        with pytest.raises(StoreError, match=r"Nothing was changed.*as a user with Administrate"):
            open_store(reader)
        assert dump_of(db) == before
        open_store(as_user(config, "rw")).close()
        with closing(open_store(reader)) as store:
            assert len(store.turns("robot é", "day 1")) == 2


def test_an_old_store_whose_version_was_deleted_is_upgraded_all_the_same(config, db):
    load_dump(config.arango, changed(CHATS, lambda _, d: None if d["_key"] == "format" else d))
    open_store(config).close()
    assert documents(db) == upgraded(CHATS)


def test_an_old_backup_restored_over_a_newer_store_gets_none_of_its_episodes(config, db):
    load_dump(config.arango, CHATS)
    for name in ADDED:
        db.create_collection(name).insert({"_key": "later", "policy_key": "shop"})
    open_store(config).close()
    assert documents(db) == upgraded(CHATS)


def test_a_damaged_node_or_note_does_not_stop_the_upgrade(config, caplog):
    def damage(_, document):
        if (document.get("episode"), document.get("index")) == ("c0", 1):
            return document | {"reward": "much"}
        return document | {"note": 7} if document.get("name") == "graphmem:arm:c1" else document

    load_dump(config.arango, changed(CHATS, damage))
    with closing(open_store(config)) as store:
        records = {record.id: record for record in all_records(store, "shop")}
        assert (records["c0"].size, records["c1"].size, records["c1"].held_out) == (2, 3, None)
        with pytest.raises(DamagedStoreError):
            store.turns("shop", "c0")
    assert "is damaged" in caplog.text


@pytest.mark.parametrize("records_stored", [None, 1, 14], ids=["not begun", "begun", "nearly done"])
@pytest.mark.usefixtures("small_pieces")
def test_the_remains_of_an_old_store_are_in_the_newest_layout_and_change_nothing(config, db, records_stored):
    def read():
        with open_remains(config) as remains:
            return [
                (
                    [(node, remains.messages(node)) for node in remains.nodes(head)],
                    {record.id: replace(record, version=0) for record in remains.episodes(head)},
                    remains.tombstones(head),
                    remains.losses([head]),
                )
                for head in remains.heads()
            ]

    def is_far_enough(url):
        return (
            url.endswith("cursor") and db.has_collection(ADDED[0]) and db[ADDED[0]].count() >= records_stored
        )

    load_dump(config.arango, CHATS)
    assert records_stored is None or not open_until_killed(config, is_far_enough)
    before = dump_of(db)
    found = read()
    assert dump_of(db) == before
    open_store(config).close()
    assert found == read() and sum(len(records) for _, records, *_ in found) == 14
