"""The upgrade of format 1 files, on the samples that the releases wrote."""

import contextlib
import gzip
import json
import os
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from graphmem import MemoryConfig, StoreError, StoreUnavailableError
from graphmem.errors import DamagedStoreError
from graphmem.records.progress import unwatched
from graphmem.store import open_remains, rebuild_file, restore
from graphmem.store.draws import draws_of
from graphmem.store.episode_records import all_records
from graphmem.store.protocol import ReadOnlyError
from graphmem.store.sqlite import custody, format_1, health, migrations
from graphmem.store.sqlite.database import Database
from graphmem.store.terms import Term
from tests.support.batches import node, write
from tests.support.files import destroy, files, root_of, rows_of, run_sql, store_at

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

SAMPLES = Path(__file__).parents[2] / "samples"
LATEST = "release_2/store"
# As format 1 keeps a request's id, a snapshot's record, and the arm and lessons of a chat that has no turn.
EXTRAS = """
    INSERT INTO requests VALUES ('my-own-request');
    INSERT INTO meta VALUES ('snapshot 1 table', 'x');
    INSERT INTO meta SELECT 'note ' || id || ' graphmem:arm:waiting', '[true, 0.5, 7]' FROM policies
        WHERE name = 'shop';
    INSERT INTO meta SELECT 'note ' || id || ' waiting', '{"lessons": ["lesson"]}' FROM policies
        WHERE name = 'shop'"""


def sample_at(path, name=LATEST):
    path.write_bytes(gzip.decompress((SAMPLES / f"{name}.db.gz").read_bytes()))
    run_sql(path, EXTRAS)
    return path


@pytest.fixture
def path(tmp_path):
    return sample_at(tmp_path / "a.db")


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(format_1, "PIECE", 25)


def comparable(nodes, messages, records):
    return [(each, messages(each)) for each in nodes], {each.id: replace(each, version=0) for each in records}


def contents(path):
    with store_at(path) as store:
        return {
            head.policy: comparable(
                store.nodes_in_order(head.policy, limit=9999),
                lambda each: store.messages([each.id]).get(each.id, []),
                all_records(store, head.policy),
            )
            for head in store.heads()
        }


def salvaged(path):
    with open_remains(MemoryConfig(path=path)) as remains:
        found = {
            head.policy: comparable(remains.nodes(head), remains.messages, remains.episodes(head))
            for head in remains.heads()
        }
        return found, remains.losses(remains.heads())


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    return contents(sample_at(tmp_path_factory.mktemp("upgraded") / "a.db"))


def stop_at(share):
    def progress(_, done):
        if done >= share:
            raise KeyboardInterrupt

    return progress


@pytest.mark.parametrize("name", ["format_1/store", "format_1/chats", "format_1/imports", LATEST])
def test_a_sample_keeps_its_heads_nodes_and_analyses_and_is_sound(tmp_path, name):
    path = sample_at(tmp_path / "a.db", name)
    kept = [
        "SELECT number, id, version, state, action, reward, final_reward, episode, created_at FROM nodes",
        "SELECT id, name, kind, settings, revision, written, removals FROM policies",
        *(f"SELECT * FROM {table}" for table in ("transitions", "vectors", "analyses", "change_log")),
    ]
    before, analyzed = (
        [rows_of(path, query) for query in kept],
        rows_of(path, "SELECT analyzed FROM policies"),
    )
    with store_at(path) as store:
        assert {finding.status for finding in store.check()} == {"ok"}
        assert [(head.analyzed,) for head in store.heads()] == analyzed
    assert [rows_of(path, query) for query in kept] == before
    assert b"graphmem:turn" not in path.read_bytes()


def test_chats_get_turns_and_messages_and_notes_become_records_and_traces(path, small_pieces):
    ((trace,),) = rows_of(path, "SELECT name FROM meta WHERE name LIKE '%graphmem:trace:%'")
    (snapshot := path.with_name("a.db-snapshot-1-table")).touch()
    with store_at(path) as store:
        records = store.survey("shop", episodes=["c0", "unrated", "waiting"], request_id="my-own-request")
        rated, unrated, waiting = map(records.episodes.get, ["c0", "unrated", "waiting"])
        assert (rated.kind, rated.size, rated.rating, rated.holdout) == ("chat", 3, 1, 0.5)
        assert (waiting.size, waiting.held_out, waiting.assigned_at) == (0, True, 7)
        assert [[shown.lesson for shown in draws_of(each)] for each in (unrated, waiting)] == [["lesson"]] * 2
        assert store.turns("shop", "c0")[0][1][0] == ("user", "My lamp came broken")
        assert len(store.turns_with("shop", Term("voucher"))) == 6
        assert store.episode_of_trace("traces", trace.rpartition(":")[2]) == "traced"
        assert {record.kind for record in all_records(store, "tickets")} == {"steps"}
        assert records.request_seen and not snapshot.exists()
    assert {name for (name,) in rows_of(path, "SELECT name FROM meta")} == {"space", "space_id", "roots"}


def test_the_checksums_of_unmasked_messages_and_the_ids_of_requests_leave_the_file(path):
    contexts = rows_of(path, "SELECT context FROM nodes WHERE context LIKE '%checksums%'")
    gone = {str(json.loads(text)["graphmem:turn"]["checksums"][0]).encode() for (text,) in contexts}
    gone |= {b"my-own-request", b"checksums"}
    assert len(gone) > 3 and all(text in path.read_bytes() for text in gone)
    contents(path)
    (data,) = files(path.parent).values()
    assert not any(text in data for text in gone)


def test_progress_rises_to_its_end_once(path, small_pieces):
    told = []
    for _ in range(2):
        with store_at(path, lambda *given: told.append(given)):
            stages, shares = zip(*told, strict=True)
    assert set(stages) == {"Upgrading the store"} and len(shares) > 10
    assert list(shares) == sorted(shares) and (shares[0], shares[-1], shares.count(1)) == (0, 1, 1)


@pytest.mark.parametrize("piece", [1, 2, 5, 14])
def test_an_upgrade_that_is_killed_inside_a_piece_goes_on_from_the_last_one(
    path, upgraded, small_pieces, piece
):
    if not (pid := os.fork()):
        advance, pieces = migrations.advance, iter(range(1, 999))

        def advance_and_die(*given):
            advance(*given)
            if next(pieces) == piece:
                os.kill(os.getpid(), signal.SIGKILL)

        migrations.advance = advance_and_die
        try:
            contents(path)
        finally:
            os._exit(0)
    assert os.waitpid(pid, 0)[1] == signal.SIGKILL
    assert salvaged(path) == (upgraded, [])
    shares = []
    with store_at(path, lambda _, share: shares.append(share)):
        assert (shares[0] > 0) == (piece > 2)
    assert contents(path) == upgraded


def test_an_earlier_release_fails_from_the_first_piece_on(path, small_pieces):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as earlier:
        # Each of its calls starts by reading a head.
        statements = ["SELECT revision, analyzed FROM policies", "SELECT 1 FROM requests"]
        assert all(earlier.execute(statement).fetchall() for statement in statements)
        with pytest.raises(KeyboardInterrupt):
            store_at(path, stop_at(0.01))
        assert earlier.execute("PRAGMA user_version").fetchone() == (2,)
        for statement in statements:
            with pytest.raises(sqlite3.OperationalError, match="no such"):
                earlier.execute(statement)


def test_all_who_open_it_at_once_get_the_whole_store(path, upgraded, small_pieces):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(contents, [path] * 3)) == [upgraded] * 3


def test_an_upgrade_that_cannot_get_its_turn_says_so(path, upgraded):
    with (
        contextlib.closing(Database(MemoryConfig(path=path))) as other,
        other.writing(),
        pytest.raises(StoreUnavailableError, match=r"being upgraded.*locked by another process"),
    ):
        store_at(path, timeout=0.05)
    assert contents(path) == upgraded


@pytest.fixture
def read_only(path, monkeypatch):
    """Permissions do not bind root, so the check of them is replaced."""
    for module in (custody, health):
        monkeypatch.setattr(module, "is_writable", lambda file: file != path.resolve())


def test_a_read_only_file_is_read_from_a_copy_and_stays_as_it_is(path, upgraded, read_only, tmp_path_factory):
    before, backup = files(path.parent), tmp_path_factory.mktemp("backups") / "b.db"
    assert contents(path) == upgraded
    with store_at(path) as store:
        with pytest.raises(ReadOnlyError, match=r"a\.db is read-only"):
            write(store, inserts=[node("new")])
        with pytest.raises(ReadOnlyError):
            store.add_vectors("shop", store.space().id, {})
        assert [finding.check for finding in store.check() if finding.status != "ok"] == ["rights"]
        store.back_up(backup, unwatched)
    assert files(path.parent) == before and contents(backup) == upgraded


def test_the_copy_of_a_read_only_file_is_not_read_once_that_has_changed(path, read_only):
    with store_at(path) as store:
        run_sql(path, "DELETE FROM nodes")
        with pytest.raises(StoreUnavailableError, match="has changed"):
            store.heads()


def test_a_backup_of_format_1_restores_and_stays_as_it_is(path, upgraded, tmp_path):
    before = path.read_bytes()
    report = restore(MemoryConfig(path=tmp_path / "new.db"), path, unwatched)
    assert (report.nodes, path.read_bytes(), set(files(tmp_path))) == (239, before, {"a.db", "new.db"})
    assert rows_of(tmp_path / "new.db", "PRAGMA user_version") == [(2,)]
    assert contents(tmp_path / "new.db") == upgraded


@pytest.mark.parametrize("tree", ["sqlite_master", "nodes", "nodes_by_episode", "analyses"])
def test_a_damaged_file_is_left_as_it_is_and_gives_its_remains_in_the_newest_layout(path, upgraded, tree):
    destroy(path, 1 if tree == "sqlite_master" else root_of(path, tree))
    before = path.read_bytes()
    with pytest.raises(DamagedStoreError):
        store_at(path)
    assert path.read_bytes() == before and salvaged(path) == (upgraded, [])
    rebuild_file(MemoryConfig(path=path))
    assert contents(path) == upgraded
    with store_at(path) as store:
        assert store.survey("shop", request_id="my-own-request").request_seen
        assert {finding.status for finding in store.check()} == {"ok", "warning"}
    assert rows_of(path, "SELECT episode FROM traces") == [("traced",)]


def test_an_upgrade_that_meets_a_damaged_node_leaves_the_others_to_salvage(path, upgraded, small_pieces):
    run_sql(path, "UPDATE nodes SET context = '{' WHERE episode = '5'")
    for _ in range(2):
        with pytest.raises(DamagedStoreError):
            store_at(path)
    found, (loss,) = salvaged(path)
    assert "'tickets' that could not be read: 1." in loss and len(found.pop("tickets")[0]) == 199
    assert found == {policy: each for policy, each in upgraded.items() if policy != "tickets"}


@pytest.mark.parametrize("is_closed", [False, True])
def test_an_upgraded_file_is_salvaged_without_its_first_page(path, upgraded, tmp_path, is_closed):
    with store_at(path) as store:
        run_sql(path, "PRAGMA wal_checkpoint(TRUNCATE)")
        if is_closed:
            store.close()
        (copy := tmp_path / "copy.db").write_bytes(path.read_bytes())
    destroy(copy, 1)
    assert salvaged(copy) == (upgraded, [])


def test_later_migrations_run_in_order_each_whole_or_not_at_all(path, monkeypatch):
    def count(db, bookmark):
        db.execute("INSERT INTO later VALUES (?)", (bookmark,))
        return None if bookmark == 2 else ((bookmark or 0) + 1, 0.5)

    later = [*migrations.MIGRATIONS, migrations.Migration(["CREATE TABLE later (x)"], count)]
    last = "INSERT INTO later VALUES ('last')"
    monkeypatch.setattr(migrations, "MIGRATIONS", [*later, migrations.Migration([last, "broken"])])
    with pytest.raises(StoreError):
        store_at(path)
    monkeypatch.setattr(migrations, "MIGRATIONS", [*later, migrations.Migration([last])])
    for _ in range(2):
        assert contents(path)
    assert rows_of(path, "SELECT x FROM later") == [(None,), (1,), (2,), ("last",)]
