"""Messages and episode records in the file: their index, their erasure, and damage to them."""

import contextlib
import hashlib
import sqlite3
import sys
from dataclasses import replace

import pytest

from graphmem import MemoryConfig, StoreError
from graphmem.errors import DamagedStoreError
from graphmem.records.progress import unwatched
from graphmem.store import open_remains, rebuild_file
from graphmem.store.documents import Tombstone
from graphmem.store.episode_records import all_records
from graphmem.store.sqlite import connections, messages, migrations
from graphmem.store.terms import Term, spaced_words
from tests.support.batches import record, said, turn, write
from tests.support.files import destroy, files, page_with, root_of, rows_of, run_sql, store_at

CHATS = 150


def word(seed):
    """Words with no start in common, since the index would store that only once."""
    return hashlib.md5(str(seed).encode()).hexdigest()


def add_chats(store, numbers, policy="p"):
    write(
        store,
        policy,
        inserts=[turn(f"t{n}", policy, episode=f"e{n}", index=0) for n in numbers],
        messages={f"t{n}": said(f"{word(n)} " + "hello " * 30, f"й {word(-n - 1)}") for n in numbers},
        episodes=[record(f"e{n}", policy, size=1, origin=f"file {n} " * 20, rating=1.0) for n in numbers],
        traces={f"trace {n}": f"e{n}" for n in numbers},
        tombstones=[Tombstone(n, n) for n in numbers],
    )


@pytest.fixture
def path(tmp_path):
    with store_at(tmp_path / "a.db") as store:
        add_chats(store, range(CHATS))
    return tmp_path / "a.db"


def contents(path):
    with store_at(path) as store:
        found = store.messages([f"t{n}" for n in range(CHATS)]), list(all_records(store, "p"))
        return *found, store.tombstones("p"), store.episode_of_trace("p", "trace 7")


def failures(path):
    with contextlib.suppress(DamagedStoreError), store_at(path) as store:
        return " ".join(finding.detail for finding in store.check() if finding.status == "failure")
    return "damaged"


def losses(path):
    with open_remains(MemoryConfig(path=path)) as remains:
        for head in remains.heads():
            list(remains.nodes(head))
        return " ".join(remains.losses(remains.heads()))


def traces_of(data, *seeds):
    return [seed for seed in seeds if word(seed)[8:].encode() in data]


def tokens_of(texts):
    with migrations.blank(len(migrations.MIGRATIONS)) as db:
        db.execute("BEGIN")
        db.executemany("INSERT INTO message_index (rowid, words) VALUES (?, ?)", enumerate(texts))
        db.execute("COMMIT")
        db.execute("CREATE VIRTUAL TABLE temp.tokens USING fts5vocab (main, message_index, instance)")
        tokens = [[] for _ in texts]
        for place, token in db.execute("SELECT doc, term FROM tokens ORDER BY doc, offset"):
            tokens[place].append(token)
        return tokens


@pytest.mark.slow
def test_the_tokenizer_reads_each_usual_character_as_terms_do_and_overlooks_no_letter():
    characters = [chr(code) for code in range(sys.maxunicode + 1)]
    usual = [f"a{each}b {each}" for each in characters if messages._is_usual(each)]
    assert tokens_of(usual) == [spaced_words(text).split() for text in usual]
    assert all(messages._is_usual(spaced_words(text)) for text in usual)
    words = spaced_words(" ".join(filter(str.isalnum, characters)))
    assert len(tokens_of([words])[0]) == len(words.split())


@pytest.mark.parametrize("by_policy", [False, True])
def test_no_erased_or_replaced_word_is_in_the_closed_file_or_a_backup(path, by_policy):
    with store_at(path) as store:
        for number in range(200, 220):  # Each write adds a segment to the index.
            add_chats(store, [number], "q")
        write(store, "q", messages={"t200": said("edited")})
        write(store, "q", deletes=list(store.nodes(["t201"]).values()), removing=False)
    erased = [200, -201, 201, -202, 202, -203]
    assert traces_of(path.read_bytes(), *erased) == erased
    with store_at(path) as store:
        if by_policy:
            store.drop_policy("q")
        else:
            write(store, "q", deletes=list(store.nodes(["t202"]).values()))
        store.back_up(path.with_name("backup"), unwatched)
    assert [traces_of(data, *erased, 7) for data in files(path.parent).values()] == [[7], [7]]
    with store_at(path) as store:
        assert store.turns_with("p", Term(word(7))) == [7]


def test_an_edit_does_not_have_the_file_rewritten(path):
    with store_at(path) as store:
        write(store, deletes=store.nodes_in_order("p", limit=CHATS), removing=False)
    assert rows_of(path, "PRAGMA freelist_count") != [(0,)]


def test_the_id_of_a_request_is_not_in_the_file(path):
    with store_at(path) as store:
        write(store, request_id=word("request"))
    assert not traces_of(path.read_bytes(), "request")


def test_a_sqlite_without_fts5_is_named_and_not_taken_for_damage(tmp_path, monkeypatch):
    def refuse(db, _):
        error = sqlite3.OperationalError("no such module: fts5")
        error.sqlite_errorcode = sqlite3.SQLITE_ERROR
        raise error

    monkeypatch.setattr(migrations, "_define", refuse)
    with pytest.raises(StoreError, match="needs SQLite's FTS5") as raised:
        store_at(tmp_path / "a.db")
    assert not isinstance(raised.value, DamagedStoreError)


def test_a_check_takes_no_lock_and_can_be_repeated(path):
    with store_at(path, timeout=0.05) as store, contextlib.closing(connections.connect(path, "rw")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert [{finding.status for finding in store.check()} for _ in range(2)] == [{"ok"}] * 2


@pytest.mark.parametrize(
    "damage",
    [
        "INSERT INTO message_index (rowid, words) VALUES (9999, 'stray')",
        "DELETE FROM message_index_data WHERE id > 10",
        "UPDATE message_index_data SET block = zeroblob(length(block)) WHERE id > 10",
        "UPDATE message_index_config SET v = 99",
    ],
)
def test_an_index_that_does_not_match_is_found_kept_out_of_backups_and_rebuilt(path, damage):
    before = contents(path)
    run_sql(path, damage)
    assert "damaged" in failures(path) and not losses(path)
    with store_at(path) as store, pytest.raises(DamagedStoreError):
        store.back_up(path.with_name("backup"), unwatched)
    rebuild_file(MemoryConfig(path=path))
    assert (failures(path), contents(path)) == ("", before)
    with store_at(path) as store:
        assert store.turns_with("p", Term(word(-8))) == [7]


@pytest.mark.parametrize(
    "tree",
    ["sqlite_master", "messages", "messages_by_node", "message_index_data", "traces", "episodes_by_name"],
)
def test_a_page_that_holds_nothing_of_its_own_costs_no_message_or_record(path, tree):
    before = contents(path)
    destroy(path, 1 if tree == "sqlite_master" else root_of(path, tree))
    assert failures(path) and not losses(path)
    rebuild_file(MemoryConfig(path=path))
    assert (failures(path), contents(path)) == ("", before)


def test_the_turns_whose_messages_are_lost_are_named(path):
    destroy(path, page_with(path, f"{word(70)} hello".encode()))
    told = losses(path)
    rebuild_file(MemoryConfig(path=path))
    whole = [id for id, texts in contents(path)[0].items() if len(texts) == 2]
    assert f"messages that could not be read: {CHATS - len(whole)}." in told
    assert len(whole) > 100 and "t70" not in whole


def test_lost_records_are_told_and_made_again_from_their_nodes(path):
    destroy(path, root_of(path, "episodes"))
    assert "Records of episodes may be lost" in losses(path)
    rebuild_file(MemoryConfig(path=path))
    records = contents(path)[1]
    assert [(each.kind, each.size) for each in records] == [("chat", 1)] * CHATS
    assert CHATS - 10 < sum(each.origin is not None for each in records) < CHATS


def test_lost_tombstones_are_told(path):
    destroy(path, root_of(path, "tombstones"))
    assert "forgotten episodes" in losses(path)


def test_a_record_that_does_not_fit_its_nodes_is_found_and_mended(path):
    with store_at(path) as store:
        write(store, episodes=[replace(store.episodes_named("p", ["e7"])[0], size=5, forked_from="e6")])
    assert "no record that fits" in failures(path)
    rebuild_file(MemoryConfig(path=path))
    with store_at(path) as store:
        assert [(each.size, each.forked_from) for each in store.episodes_named("p", ["e7"])] == [(1, "e6")]


def test_erased_messages_do_not_come_back_in_a_salvage(path, tmp_path):
    with store_at(path) as store:
        write(store, messages={f"t{n}": said("edited") for n in range(CHATS)}, removing=True)
        run_sql(path, "PRAGMA wal_checkpoint(TRUNCATE)")
        (copy := tmp_path / "copy.db").write_bytes(path.read_bytes())
    assert b"hello hello" in copy.read_bytes()
    for page in (root_of(copy, "messages_by_node"), 1):
        destroy(copy, page)
        with open_remains(MemoryConfig(path=copy)) as remains:
            (head,) = remains.heads()
            assert [remains.messages(each) for each in remains.nodes(head)] == [said("edited")] * CHATS
