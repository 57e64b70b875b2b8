"""The store that the hooks use, and the files that they keep beside it and in graphmem's own folder."""

import contextlib
import json
import os
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from graphmem.hooks.seals import sealed, unsealed
from graphmem.models.fixes.notes import Note
from graphmem.whole_files import write_whole
from graphmem.workplace import local_user, notes_folder, own_folder

# Raise it whenever a note's fields, or the codes in them, change.
_NOTES_VERSION = 1


class Place(NamedTuple):
    """An embedded `store`, the `policy` in it that holds the sessions, and its embedding `model` if named."""

    store: Path
    policy: str = "default"
    model: str | None = None

    @classmethod
    def named(cls, store: str | None, policy: str | None, model: str | None) -> "Place":
        """From those options, or else from the environment."""
        given = store or os.environ.get("GRAPHMEM_DB")
        return cls(
            Path(given).expanduser().resolve() if given else default_store(),
            policy or os.environ.get("GRAPHMEM_POLICY") or "default",
            model or os.environ.get("GRAPHMEM_EMBEDDING_MODEL") or None,
        )

    @property
    def sessions(self) -> Path:
        return own_folder() / "sessions" / file_key(str(self.store), self.policy)

    def read_notes(self, project: str) -> tuple[list[Note], bool]:
        """What may be said in a project, and whether the store is still as it was when that was written."""
        with contextlib.suppress(FileNotFoundError, ValueError, TypeError):
            version, notes = unsealed((file := self._notes_file(project)).read_bytes())
            if version == _NOTES_VERSION:
                parts = (self.store, self.store.with_name(f"{self.store.name}-wal"))
                changes = [each.stat().st_mtime_ns for each in parts if each.exists()]
                return list(map(Note.read, notes)) if changes else [], max(
                    changes, default=0
                ) <= file.stat().st_mtime_ns
        return [], False

    def write_notes(self, project: str, notes: list[Note]) -> None:
        private_folder(notes_folder(self.store))
        write_whole(self._notes_file(project), sealed([_NOTES_VERSION, notes]), 0o600)

    def stamp_notes(self, project: str) -> None:
        """Mark the notes as current, once the store is closed. Closing it writes to its file."""
        with contextlib.suppress(FileNotFoundError):
            os.utime(self._notes_file(project))

    def _notes_file(self, project: str) -> Path:
        return notes_folder(self.store) / f"{file_key(self.policy, project, local_user())}.json"


def default_store() -> Path:
    return own_folder().resolve() / "sessions.db"


def remember_store(project: str, store: Path) -> None:
    """Have the command line use that store in that project."""
    private_folder(own_folder())
    write_whole(private_folder(own_folder() / "projects") / file_key(project), os.fsencode(store))


def store_of(project: str) -> Path | None:
    """The store that `init` has set up for a project, if that still exists."""
    with contextlib.suppress(OSError):
        store = Path(os.fsdecode((own_folder() / "projects" / file_key(project)).read_bytes()))
        return store if store.exists() else None
    return None


def private_folder(folder: Path) -> Path:
    """Make a folder that only its user can read, and that git ignores: a home may be a repository."""
    if not (ignoring := folder / ".gitignore").exists():
        folder.mkdir(0o700, parents=True, exist_ok=True)
        ignoring.write_text("*\n", encoding="utf-8")
    return folder


def file_key(*names: str) -> str:
    """A file's name for those texts, whatever is in them."""
    return blake2b(json.dumps(names).encode(), digest_size=12).hexdigest()
