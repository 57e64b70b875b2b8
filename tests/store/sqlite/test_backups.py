import subprocess
import sys

import pytest

from graphmem import (
    InvalidInputError,
    MemoryConfig,
    NotFoundError,
    StoreError,
    StoreUnavailableError,
    backup_store,
    export_file,
    restore_store,
    salvage_store,
)
from tests.support.files import destroy, files, nodes_in, opened, page_with, write
from tests.support.internals import core_of
from tests.support.logs import exported


@pytest.fixture
def backup(path, tmp_path):
    with opened(path) as mem:
        backup_store(mem, tmp_path / "backup.db")
        write(mem, "later")
    return tmp_path / "backup.db"


def test_a_backup_is_of_one_moment_and_restores_with_its_vectors_and_analysis(path, tmp_path):
    with opened(path) as mem:
        write(mem, "disk is full", 100)
        analysis, then = mem.policy().analyze(), exported(mem)
        report = backup_store(mem, tmp_path / "b.db", progress=lambda stage, _: write(mem, stage))
        assert mem.reward.get_policy_summary()["total"] == 103
    assert (report.policies, report.nodes) == (["default"], 101)
    assert restore_store(MemoryConfig(path=tmp_path / "new.db"), tmp_path / "b.db") == report
    with opened(tmp_path / "new.db") as mem:
        assert exported(mem) == then and mem.policy().analysis() == analysis
        assert len(core_of(mem).store.vectors("default", "state")[0]) == 101
    assert set(files(tmp_path)) == {path.name, "b.db", "new.db"}


def test_a_backup_has_no_erased_text_and_is_as_private_as_its_store(path, tmp_path):
    path.chmod(0o600)
    with opened(path) as mem:
        mem.record_reward("SECRET " * 9000, "a", 1, policy="other")
        mem.policy("other").delete()
        backup_store(mem, copy := tmp_path / "b.db")
    assert b"SECRET" not in copy.read_bytes() and copy.stat().st_mode & 0o777 == 0o600


def test_a_damaged_store_does_not_replace_a_good_backup(path, backup):
    before = backup.read_bytes()
    destroy(path, page_with(path, b"later 0"))
    with opened(path) as mem, pytest.raises(StoreError, match="damaged"):
        backup_store(mem, backup)
    assert backup.read_bytes() == before and len(files(path.parent)) == 2


def test_a_backup_replaces_an_earlier_one_but_never_a_store(path, backup, tmp_path):
    with opened(path) as mem:
        assert backup_store(mem, backup).nodes == 2
        for file, message in [(path, "itself"), (tmp_path, "folder"), (tmp_path / "no" / "b", "No such")]:
            with pytest.raises(InvalidInputError, match=message):
                backup_store(mem, file)
    with opened(backup) as mem, pytest.raises(InvalidInputError, match="no backup"):
        backup_store(mem, path)


def test_a_restore_keeps_the_former_store(path, backup):
    report = restore_store(MemoryConfig(path=path), backup)
    assert (nodes_in(path), nodes_in(report.replaced)) == (1, 2)


@pytest.mark.parametrize("page", [1, 6])
def test_a_restore_replaces_a_damaged_store(path, backup, page):
    destroy(path, page)
    restore_store(MemoryConfig(path=path), backup)
    assert nodes_in(path) == 1


def test_a_store_in_use_is_not_restored_even_if_its_user_is_idle(path, backup, tmp_path):
    with opened(path):
        with pytest.raises(StoreUnavailableError, match="in use"):
            restore_store(MemoryConfig(path=path), backup)
        # It reads the file's bytes, which must not cost this process its locks.
        salvage_store(MemoryConfig(path=path), tmp_path / "s.jsonl")
        command = [sys.executable, "-m", "graphmem", "restore", backup, "--db", path]
        assert "in use" in subprocess.run(command, capture_output=True, text=True).stderr
    assert nodes_in(path) == 2


def test_what_is_no_sound_backup_restores_nothing(path, backup, tmp_path):
    with opened(path) as mem:
        export_file(mem, export := tmp_path / "export.jsonl")
    (empty := tmp_path / "empty").touch()
    destroy(backup, page_with(backup, b"first"))
    before = files(tmp_path)
    for file in (backup, export, empty):
        with pytest.raises(StoreError, match=r"nothing was restored.*graphmem import"):
            restore_store(MemoryConfig(path=path), file)
    with pytest.raises(NotFoundError, match="no backup"):
        restore_store(MemoryConfig(path=path), tmp_path / "typo")
    assert files(tmp_path) == before
