"""`graphmem hook`: reads one event, and answers with context for the agent, or with nothing.

Around a call it reads only the notes that were written after the last reply, and loads neither NumPy nor the
store. That is what makes it quick, whatever the store holds.
"""

import json
import sys
from collections.abc import Sequence

from graphmem.chats.results import is_error
from graphmem.errors import InvalidInputError
from graphmem.hooks import events, mishaps
from graphmem.hooks.events import Event
from graphmem.hooks.live_session import LiveSession, Source
from graphmem.hooks.places import Place, file_key
from graphmem.models.chats.tokens import hashed, topic
from graphmem.models.fixes import notes
from graphmem.models.fixes.directives import directives_in
from graphmem.models.fixes.failures import failure_of
from graphmem.models.fixes.notes import Note
from graphmem.models.fixes.operations import operations_of

_OPTIONS = ("--db", "--policy", "--embedding-model")
_CALLS = (events.BEFORE, events.AFTER, events.FAILED)
_ANSWERED = (events.PROMPT, events.SUBAGENT, *_CALLS)
# Both programs cut a longer text.
_LONGEST = 9000


def run(arguments: Sequence[str]) -> None:
    """Answer the event on standard input. Nothing is raised, since an exit code can block a call."""
    name = "hook"
    try:
        event = Event.read(sys.stdin.buffer.read(events.LARGEST + 1))
        name = event.name
        if context := answer(_place(arguments), event):
            print(
                json.dumps({"hookSpecificOutput": {"hookEventName": name, "additionalContext": context}}),
                flush=True,
            )
    except SystemExit:  # The program has ended its hook. What was not stored is stored by a later one.
        pass
    except BaseException as error:
        mishaps.log(name, error)


def answer(place: Place, event: Event) -> str:
    """The context to add, which may be empty."""
    if event.name not in (*_ANSWERED, events.START, events.STOP, events.END):
        return ""
    session = LiveSession(place, event)
    if event.name == events.STOP and (reply := event.fields.get("last_assistant_message")):
        session.note({"role": "assistant", "content": str(reply)})
    if event.name == events.START and event.fields.get("source") in ("compact", "clear"):
        session.forget_said()
    known = _in_force(_notes(place, session, event), session, event)
    if event.name == events.END:
        session.end()
    return _text(session.unsaid(_fitting(_chosen(event, session, known)))) if event.name in _ANSWERED else ""


def _notes(place: Place, session: LiveSession, event: Event) -> list[Note]:
    """The project's notes. They are brought up to date at a session's start and after each reply."""
    known, is_current = place.read_notes(session.project)
    is_lost = event.name == events.PROMPT and not (known or is_current)
    if not (session.is_new or is_lost or event.name in (events.START, events.STOP, events.END)):
        return known
    due = [each for each in Source.all_of(place) if not each.is_stored]
    if event.name not in (events.STOP, events.END):
        due = [each for each in due if each.session != event.session]
    if event.name in _ANSWERED:  # The agent waits for the answer, and around a call it may not wait.
        due = [each for each in due if each.project == session.project and event.name not in _CALLS]
    if not due and (is_current or not place.store.exists()):
        return known
    try:
        from graphmem.hooks.recorder import catch_up

        return catch_up(place, session.project, due)
    except Exception as error:
        mishaps.log(event.name, error)
        return known


def _in_force(known: list[Note], session: LiveSession, event: Event) -> list[Note]:
    """The notes without the rules whose `when` no prompt of this session has met.

    No fix is advised that a ban in force forbids.
    """
    scoped = [note for note in known if note.kind == "rule" and note.needs]
    asked = set(hashed(topic(event.typed))) if scoped and event.name == events.PROMPT else set()
    for rule in scoped:
        mark = session.folder / f"{file_key(rule.key)}.holds"
        if asked.issuperset(rule.needs):
            mark.touch()
        if not mark.exists():
            known = [note for note in known if note != rule]
        else:
            known = [n for n in known if not any(notes.forbids_command(rule.directive, c) for c in n.advised)]
    return known


def _chosen(event: Event, session: LiveSession, known: list[Note]) -> list[Note]:
    if event.name == events.PROMPT:
        if not (typed := event.typed):
            return []
        session.note({"role": "user", "content": typed})
        session.heed(directives_in(typed))
        told = session.directives
        fresh = [note for note in known if not any(each.text == note.directive.text != "" for each in told)]
        return notes.at_a_prompt(notes.heeding(fresh, told), typed)
    if event.name == events.SUBAGENT:
        return notes.at_a_prompt(notes.heeding(known, session.directives), "")
    call = event.call
    if event.name == events.BEFORE:
        return notes.heeding(notes.before(known, operations_of(call)), session.directives)
    if (result := event.result) is None:
        return []
    session.note(
        {
            "role": "assistant",
            "tool_calls": [{"id": call.id, "name": call.name, "arguments": call.arguments}],
        },
        {"role": "tool", "tool_call_id": call.id, "content": result.text, "is_error": is_error(result)},
    )
    failure = failure_of(operations_of(call), result)
    return notes.heeding(notes.after(known, failure), session.directives) if failure else []


def _fitting(chosen: list[Note]) -> list[Note]:
    while len(_text(chosen).encode()) > _LONGEST:
        chosen = chosen[:-1]
    return chosen


def _text(chosen: list[Note]) -> str:
    def lines(*kinds: str) -> list[str]:
        return [note.text for note in chosen if note.kind in kinds]

    return notes.for_a_prompt(lines("rule"), lines("correction"), lines("warning", "fix"))


def _place(arguments: Sequence[str]) -> Place:
    words = [
        word
        for argument in arguments
        for word in (argument.split("=", 1) if argument[:2] == "--" else [argument])
    ]
    given = dict(zip(words[::2], words[1::2], strict=False))
    if len(words) % 2 or not given.keys() <= set(_OPTIONS):
        raise InvalidInputError(f"`graphmem hook` takes only {', '.join(_OPTIONS)}, each with a value.")
    return Place.named(*(given.get(name) for name in _OPTIONS))
