"""The verbs for coding agents: `init`, which installs the hooks, and `hook`, which they call."""

import difflib
import shutil
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphmem import checks
from graphmem.cli.lessons import every_lesson
from graphmem.cli.options import PolicyName, flag
from graphmem.cli.stores import EmbeddingModel
from graphmem.cli.terminal import note, print_paragraphs, progress_bar, say
from graphmem.errors import InvalidInputError
from graphmem.records.figures import counted
from graphmem.workplace import current_project, own_folder, project_of

if TYPE_CHECKING:
    from graphmem.hooks.places import Place
    from graphmem.hooks.programs import Program
    from graphmem.hooks.settings import Change

_SHOWN = 8

HooksDb = Annotated[
    str | None,
    typer.Option(
        "--db", metavar="PATH", help="The store's file. Default: GRAPHMEM_DB, or ~/.graphmem/sessions.db."
    ),
]


def init(
    name: Annotated[str, typer.Argument(metavar="PROGRAM", help="claude-code or codex.")],
    undo: Annotated[bool, flag("--undo", help="Remove the hooks. The store is kept.")] = False,
    dry_run: Annotated[bool, flag("--dry-run", help="Show the change without making it.")] = False,
    db: HooksDb = None,
    policy: PolicyName = "default",
    embedding_model: EmbeddingModel = None,
) -> None:
    """Give a coding agent a memory: add the hooks to its settings, and import this project's sessions."""
    from graphmem.hooks import settings
    from graphmem.hooks.places import Place
    from graphmem.hooks.programs import PROGRAMS

    if (program := PROGRAMS.get(name.strip().lower())) is None:
        raise checks.invalid("PROGRAM", " or ".join(PROGRAMS), name)
    place = Place.named(db, checks.name("--policy", policy), embedding_model)
    change = settings.removing(program) if undo else settings.adding(program, place)
    if not undo:
        _require_outside_git(place.store)
    if not dry_run:
        change.make()
    _show(change, program, settings.command_for(place), undo=undo, dry_run=dry_run)
    if not (undo or dry_run):
        _learn(program, place, current_project())
        say()
        say(f"{program.next_step} `graphmem init {name} --undo` takes the hooks out.")


def hook(db: HooksDb = None, policy: PolicyName = "default", embedding_model: EmbeddingModel = None) -> None:
    """Answer a hook event of Claude Code or Codex on standard input. It only adds context, and exits 0."""
    from graphmem.hooks.command import run

    given = {"--db": db, "--policy": policy, "--embedding-model": embedding_model}
    run([word for option, value in given.items() if value for word in (option, value)])


def _require_outside_git(store: Path) -> None:
    """Refuse a store that git would commit. graphmem's own folder tells git to ignore it."""
    if not store.parent.is_dir() and store.parent != own_folder().resolve():
        raise InvalidInputError(f"The store's folder {checks.quoted(str(store.parent))} does not exist.")
    if store.parent == own_folder().resolve() or not (Path(project_of(str(store.parent))) / ".git").exists():
        return
    asking = (["git", "check-ignore", "-q", "--", store.name + end] for end in ("", "-wal"))
    if shutil.which("git") and any(subprocess.call(each, cwd=store.parent) == 1 for each in asking):
        raise InvalidInputError(
            f"git would commit the store {checks.quoted(str(store))} with your sessions. Leave out --db and "
            f"GRAPHMEM_DB, or add {checks.quoted(store.name + '*')} to .gitignore."
        )


def _show(change: "Change", program: "Program", command: str, *, undo: bool, dry_run: bool) -> None:
    if change.after == change.before:
        say(f"{change.file} has {'no hooks of graphmem' if undo else 'the hooks already'}.")
        return
    if dry_run:
        old, new = (
            (each or b"").decode(errors="replace").splitlines() for each in (change.before, change.after)
        )
        for line in difflib.unified_diff(old, new, str(change.file), str(change.file), n=0, lineterm=""):
            say(line)
    elif undo:
        say(f"Took the hooks out of {change.file}. The store stays.")
    else:
        say(f"Added hooks to {change.file}, for all of your projects:")
        say(f"  events   {', '.join(each.event for each in program.hooks)}")
        say(f"  command  {command}")


def _learn(program: "Program", place: "Place", project: str) -> None:
    from graphmem.hooks import places, recorder

    sessions = program.sessions_in(program.folder, project)
    with progress_bar() as progress, recorder.learning(place, project, progress) as memory:
        left_out = recorder.import_sessions(memory, place.policy, sessions, progress)
        (policy := memory.policy(place.policy)).learn(progress=progress)
        key = policy.configure().project_key
        found = policy.find_episodes(context={key: project}, limit=1).total
        learned = [each for each in every_lesson(policy, "proven") if each.context.get(key) == project]
    places.remember_store(project, place.store)
    for line in left_out:
        note(line)
    say()
    say(f"{place.store} has {counted(found, 'session')} of {project}.")
    if not learned:
        say("Nothing is learned yet. A correction takes one session, a fix two, and a warning three.")
        return
    say("It has learned:")
    for each in learned[:_SHOWN]:
        print_paragraphs([f"- {each.experience}"], indent="  ")
    if len(learned) > _SHOWN:
        say(f"  And {len(learned) - _SHOWN:,} more, which `graphmem lessons` lists.")
