"""The verbs `learn`, which writes lessons, and `lessons`, which lists them or passes the proven ones on."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphmem import checks
from graphmem.cli import lesson_files
from graphmem.cli.options import Json, PolicyName
from graphmem.cli.stores import StoreOrServer, require_policy
from graphmem.cli.terminal import note, print_json, print_paragraphs, progress_bar, say
from graphmem.errors import InvalidInputError, NotFoundError
from graphmem.records import figures
from graphmem.records.figures import counted
from graphmem.records.lessons import Lesson, LessonStatus, checked_status
from graphmem.workplace import current_project, project_of

if TYPE_CHECKING:
    from graphmem import Policy
    from graphmem.client.connection import Blocking
    from graphmem.client.policy import RemotePolicy

_PAGE, _SOURCES_SHOWN = 200, 3


def learn(
    place: Annotated[
        str | None,
        typer.Option(
            "--lessons", metavar="NAME", help="Write the lessons to this policy, and have advice show them."
        ),
    ] = None,
    policy: PolicyName = "default",
    as_json: Json = False,
    *,
    store: StoreOrServer,
) -> None:
    """Write lessons from fixes, from users' corrections, and from how good and bad chats differ.

    If GRAPHMEM_WRITER_URL names a language model, it words the lessons. Otherwise nothing is sent anywhere.
    """
    with store.reach(create=False) as memory:
        require_policy(memory, policy)
        learner = memory.policy(policy)
        settings = learner.configure() if place is None else learner.configure(lessons=place)
        with progress_bar() as progress:
            written = learner.learn(progress=progress)
        has_any, has_trials = (
            bool(written or learner.lessons(limit=1)),
            bool(learner.lessons("trial", limit=1)),
        )
    if as_json:
        print_json(written)
    elif written:
        _print(written)
    note(f"Wrote {counted(len(written), 'lesson')}." if written else _NOTHING_NEW[has_any])
    if has_trials and settings.lessons is None:
        note("Advice shows no lessons yet. To put them on trial, run this with --lessons experience.")


_NOTHING_NEW = {
    True: "Nothing new was learned. `graphmem lessons` lists the earlier lessons.",
    False: "No lesson was written. That takes a user's correction, an error that two chats got past in one "
    "way, or rated chats of similar tasks in which a call goes with success or failure by more than chance.",
}


def lessons(
    status: Annotated[
        str | None,
        typer.Option("--status", metavar="STATUS", help="List only this status: trial, proven or retired."),
    ] = None,
    write: Annotated[
        str | None,
        typer.Option(
            "--write",
            metavar="FILE",
            help="Put the proven lessons into a marked section of this Markdown file, such as AGENTS.md or a "
            "SKILL.md. The rest of the file is not changed.",
        ),
    ] = None,
    drop: Annotated[
        str | None,
        typer.Option("--drop", metavar="ID", help="Delete that lesson. It is not advised or learned again."),
    ] = None,
    project: Annotated[
        str | None,
        typer.Option(
            "--project",
            metavar="NAME",
            help="Leave out other projects' lessons. Default: the current repository, if it is known.",
        ),
    ] = None,
    policy: PolicyName = "default",
    as_json: Json = False,
    *,
    store: StoreOrServer,
) -> None:
    """List the lessons with their status, lift and sources, or write the proven ones into a file."""
    wanted = checked_status(status and status.strip().lower())
    if write is not None and wanted not in (None, "proven"):
        raise InvalidInputError("--write passes on only the proven lessons. Leave out --status.")
    path = None if write is None else lesson_files.checked_path(write)
    with store.reach(create=False) as memory:
        require_policy(memory, policy)
        if drop is not None:
            if all(each.id != drop for each in every_lesson(memory.policy(policy), None)):
                raise NotFoundError(
                    f"There is no lesson {checks.quoted(drop)}. `graphmem lessons` gives the ids."
                )
            memory.reward.delete(drop)
            note(f"Dropped {drop}.")
        teacher, wanted = memory.policy(policy), "proven" if path else wanted
        found, key = every_lesson(teacher, wanted), teacher.configure().project_key
        projects = {each.id: str(each.context[key]) for each in found if key in each.context}
        here = project_of(str(path.absolute().parent)) if path else current_project()
        if project is None and (store.hooks_store() or (path and here in projects.values())):
            project = here
        if path and project is None and len(names := sorted(set(projects.values()))) > 1:
            raise InvalidInputError(
                "The lessons are of several projects. Give --project one of: "
                f"{', '.join(map(checks.quoted, names[:10]))}."
            )
        found = every_lesson(teacher, wanted, to_share=True) if path else found
        found = [each for each in found if project in (None, projects.get(each.id, project))]
    if path:
        _write(path, policy, found)
    if as_json:
        print_json(found)
    elif not path:
        _print(sorted(found, key=figures.place_of_lesson))
        note(
            figures.of_lessons(found) if found else "There are no such lessons. `graphmem learn` writes some."
        )


def every_lesson(
    policy: "Policy | RemotePolicy[Blocking]", status: LessonStatus | None, *, to_share: bool = False
) -> list[Lesson]:
    found = page = policy.lessons(status, to_share=to_share, limit=_PAGE)
    while len(page) == _PAGE:
        page = policy.lessons(status, to_share=to_share, limit=_PAGE, after=page[-1].id)
        found = found + page
    return found


def _write(path: Path, policy: str, proven: list[Lesson]) -> None:
    name = checks.quoted(str(path))
    if not lesson_files.write(path, policy, sorted(proven, key=figures.place_of_lesson)):
        note(f"{name} is up to date." if proven else f"No lesson is proven yet, so {name} is left as it was.")
    else:
        note(f"Wrote {counted(len(proven), 'proven lesson')} into {name}.")


def _print(found: Sequence[Lesson]) -> None:
    for lesson in found:
        say(f"{lesson.id}  {figures.of_lesson(lesson)}")
        print_paragraphs([figures.text_of_lesson(lesson)], indent="   ")
        if sources := lesson.sources:
            more = f" and {len(sources) - _SOURCES_SHOWN:,} more" * (len(sources) > _SOURCES_SHOWN)
            print_paragraphs([f"Sources: {', '.join(sources[:_SOURCES_SHOWN])}{more}"], indent="   ")
        say()
