"""Stores the sessions that hooks have seen, learns from them, and writes down what the hooks may say."""

import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from graphmem.api.files import core_of, import_file
from graphmem.api.memory import AgentMemory
from graphmem.chats.chat import PARENT_SESSION
from graphmem.chats.quotes import code
from graphmem.config import MemoryConfig
from graphmem.errors import ConflictError, InvalidInputError
from graphmem.files.scratch.area import NoRunsError
from graphmem.hooks import mishaps
from graphmem.hooks.live_session import Source, read_lines
from graphmem.hooks.places import Place, private_folder
from graphmem.lessons import noted
from graphmem.lessons.listing import place_of
from graphmem.lessons.shelf import Shelf
from graphmem.models.chats.tokens import hashed, topic
from graphmem.models.fixes.directives import Directive
from graphmem.models.fixes.notes import Note
from graphmem.notes.notebook import Notebook
from graphmem.records.lessons import Rule
from graphmem.records.progress import Progress, unwatched
from graphmem.replica.audience import Audience
from graphmem.replica.core import Core
from graphmem.replica.rules_in_force import rules_for
from graphmem.store.context_items import Items
from graphmem.workplace import local_user, notes_folder, own_folder

# A session's folder is removed once it has been idle for so many seconds.
_IDLE = 2 * 86400


def catch_up(place: Place, project: str, due: Sequence[Source]) -> list[Note]:
    """Store those sessions, and give the project's notes."""
    with learning(place, project) as memory:
        for source in due:
            _store(memory, place.policy, source)
    _clear_away(place)
    return place.read_notes(project)[0]


@contextmanager
def learning(place: Place, project: str, progress: Progress = unwatched) -> Iterator[AgentMemory]:
    """Open the store for a `with` block. Afterwards its lessons and the project's notes are up to date."""
    if place.store.parent == own_folder().resolve():
        private_folder(own_folder())
    model = {"embedding_model": place.model} if place.model else {}
    with AgentMemory(
        MemoryConfig.from_env(path=place.store, create=True, **model), progress=progress
    ) as memory:
        core = core_of(memory)
        yield memory
        if head := core.store.head(place.policy):
            noted.learn(core, Shelf(core, place_of(head), place.policy))
        erasures = _erasures(core)
        found = notes_of(core, place.policy, project)
        place.write_notes(project, found)
        # An erasure that came meanwhile may have been over before the notes were there to be removed.
        if _erasures(core) != erasures:
            shutil.rmtree(notes_folder(place.store), ignore_errors=True)
    place.stamp_notes(project)


def notes_of(core: Core, policy: str, project: str) -> list[Note]:
    """All that may be said to this machine's user in a project."""
    snapshot = core.snapshot(policy, valued=False)
    context: dict[str, object] = {
        snapshot.settings.user_key: local_user(),
        snapshot.settings.project_key: project,
    }
    taught, bans = (rules_for(snapshot.head, kind, context) for kind in ("teach", "ban"))
    rules = [_note_of(rule) for rule in (*taught, *bans) if not rule.when or topic(rule.when)]
    audience = Audience(snapshot.revision, snapshot.models, Items(context))
    notebook = Notebook(core, snapshot, audience, banned={str(rule.action) for rule in bans if not rule.when})
    return [*rules, *(each.note for each in (*notebook.corrections, *notebook.warnings(), *notebook.fixes()))]


def _note_of(rule: Rule) -> Note:
    """A hook has no time for the embedder, so a rule's `when` becomes the words that a prompt must have."""
    needs = sorted(hashed(topic(rule.when or "")))
    if rule.kind == "teach":
        return Note("rule", rule.id, str(rule.text), needs=needs)
    text = f"Do not use {code(str(rule.action))}: that is banned here."
    directive = Directive("", avoid=(tuple(str(rule.action).lower().split()),))
    return Note("rule", rule.id, text, needs=needs, directive=directive)


def import_sessions(memory: AgentMemory, policy: str, files: list[Path], progress: Progress) -> list[str]:
    """Import the logs, and give a line for each thing that was left out. A bad file stops no other."""
    if not files:
        return []
    try:
        report = import_file(
            memory, files, policy=policy, skip_bad_rows=True, analyze=False, progress=progress
        )
    except InvalidInputError as error:
        if len(files) == 1:
            return [f"Left out: {error}"]
        halves = files[: len(files) // 2], files[len(files) // 2 :]
        return [line for half in halves for line in import_sessions(memory, policy, half, progress)]
    return [f"Left out: {line}" for line in report.bad_rows]


def _store(memory: AgentMemory, policy: str, source: Source) -> None:
    size = source.size
    try:
        if source.has_transcript:
            transcript = Path(source.transcript)
            subagents = transcript.with_suffix("") / "subagents"
            files = [transcript, *[subagents] * any(subagents.glob("*.jsonl"))]
            import_file(memory, files, policy=policy, skip_bad_rows=True, analyze=False)
            source.journal.unlink(missing_ok=True)
        else:
            context = {"user": local_user(), "project": source.project}
            context |= {PARENT_SESSION: source.session} if source.agent else {}
            episode = f"agent-{source.agent}" if source.agent else source.session
            memory.policy(policy).record_chat(
                list(read_lines(source.journal)), episode=episode, context=context
            )
    except (ConflictError, NoRunsError):  # The session was forgotten, or has had no turn yet.
        pass
    except InvalidInputError as error:  # Another try would fail too, and must not hold up other sessions.
        mishaps.log(f"session {source.session}", error)
    source.mark_stored(size)


def _clear_away(place: Place) -> None:
    busy = {each.file.parent for each in Source.all_of(place) if not each.is_stored}
    for folder in set(place.sessions.glob("*/")) - busy:
        if time.time() - folder.stat().st_mtime > _IDLE:
            shutil.rmtree(folder, ignore_errors=True)


def _erasures(core: Core) -> dict[str, tuple[str, int]]:
    return {head.policy: (head.epoch, head.removals) for head in core.store.heads()}
