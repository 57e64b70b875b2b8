"""What the hooks keep of a running session, in a folder of its own. Several of them may run at once."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from graphmem.errors import DamagedStoreError
from graphmem.hooks import mishaps
from graphmem.hooks.events import Event, size_of
from graphmem.hooks.places import Place, file_key, private_folder
from graphmem.hooks.seals import sealed, unsealed
from graphmem.models.fixes.directives import Directive
from graphmem.models.fixes.notes import Note, directive_from
from graphmem.whole_files import write_whole
from graphmem.workplace import own_folder, project_of

_SUFFIX = ".source"


class Source(NamedTuple):
    """Where the chat of a session, or of its sub-agent `agent`, can be read. `file` holds this record.

    That is its program's `transcript`, or the `journal` of its events for as long as there is none.
    """

    file: Path
    session: str
    agent: str
    project: str
    transcript: str

    @classmethod
    def read(cls, file: Path) -> "Source | None":
        """`None` if there is no such file. A damaged one is removed, and a later event writes it again."""
        try:
            return cls(file, *unsealed(file.read_bytes()))
        except FileNotFoundError:
            return None
        except ValueError:
            file.unlink(missing_ok=True)
            _log_damage(file, "If its session is over, `graphmem init` imports any turns that are missing.")
            return None

    @classmethod
    def all_of(cls, place: Place) -> Iterator["Source"]:
        return filter(None, map(cls.read, sorted(place.sessions.glob(f"*/*{_SUFFIX}"))))

    @property
    def journal(self) -> Path:
        return self.file.with_suffix(".journal")

    @property
    def has_transcript(self) -> bool:
        return size_of(Path(self.transcript)) > 0

    @property
    def size(self) -> int:
        return size_of(Path(self.transcript) if self.has_transcript else self.journal)

    @property
    def is_stored(self) -> bool:
        stored = self.file.with_suffix(".stored")
        return not (size := self.size) or (stored.exists() and stored.read_bytes() == b"%d" % size)

    def mark_stored(self, size: int) -> None:
        write_whole(self.file.with_suffix(".stored"), b"%d" % size)


class LiveSession:
    """The folder of the session in which an `event` happened. It `is_new` if this is its first event."""

    def __init__(self, place: Place, event: Event) -> None:
        private_folder(own_folder())
        self.folder, self._agent = place.sessions / file_key(event.session), event.agent
        first = Source.read(main := self.folder / f"{file_key('')}{_SUFFIX}")
        self.is_new = first is None
        # The agent may change folders later, and the session still belongs where it began.
        self.project = first.project if first else project_of(event.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        file = self.folder / f"{file_key(event.agent)}{_SUFFIX}"
        self.source = Source(file, event.session, event.agent, self.project, event.transcript)
        for each in {self.source, self.source._replace(file=main, agent="")}:
            if not each.file.exists():
                write_whole(each.file, sealed(each[1:]))

    def unsaid(self, notes: list[Note]) -> list[Note]:
        """Those of the notes that this agent has not been given, which now count as given."""
        found = []
        for note in notes:
            with contextlib.suppress(FileExistsError):
                (self.folder / f"{file_key(self._agent, note.key)}.said").touch(exist_ok=False)
                found.append(note)
        return found

    def forget_said(self) -> None:
        """Let all be said again, since the agent has lost what it was told."""
        for file in self.folder.glob("*.said"):
            file.unlink(missing_ok=True)

    @property
    def directives(self) -> list[Directive]:
        """What the user has told the agent in this session."""
        return list(map(directive_from, read_lines(self.folder / "directives")))

    def heed(self, directives: list[Directive]) -> None:
        _append(self.folder / "directives", directives)

    def end(self) -> None:
        """Remove the texts that are no longer needed."""
        (self.folder / "directives").unlink(missing_ok=True)
        for source in filter(None, map(Source.read, self.folder.glob(f"*{_SUFFIX}"))):
            if source.is_stored:
                source.journal.unlink(missing_ok=True)

    def note(self, *messages: dict[str, Any]) -> None:
        """Keep the messages of an event, unless the program keeps a transcript."""
        if not self.source.has_transcript:
            _append(self.source.journal, list(messages))


def read_lines(file: Path) -> Iterator[Any]:
    for line in filter(None, file.read_bytes().splitlines() if file.exists() else ()):
        try:
            yield unsealed(line)
        except ValueError:  # Also where a hook that was killed has left half a line.
            _log_damage(file, "One of its lines is left out.")


def _log_damage(file: Path, consequence: str) -> None:
    mishaps.log("session", DamagedStoreError(f"{file} is damaged. {consequence}"))


def _append(file: Path, items: list[Any]) -> None:
    if items:
        with os.fdopen(os.open(file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "wb", 0) as opened:
            opened.write(b"".join(b"\n" + sealed(each) for each in items))
