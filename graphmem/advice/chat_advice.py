"""What an agent is told before a turn: rules, corrections, what worked and failed before, and lessons."""

import logging
from collections.abc import Collection
from typing import NamedTuple

from graphmem.advice import rule_texts
from graphmem.advice.briefing import Briefing
from graphmem.advice.past_calls import PastCalls
from graphmem.advice.unrated import Unrated
from graphmem.chats.chat import RESPOND, Chat, Turn
from graphmem.chats.commands import command_of, names_any
from graphmem.chats.parts import Call
from graphmem.chats.quotes import code, listed, quoted
from graphmem.episodes.amendments import is_held_out
from graphmem.episodes.merge import Merged, record_chat
from graphmem.episodes.sendings import Sending
from graphmem.episodes.tombstones import ForgottenError
from graphmem.lessons import selection
from graphmem.models.chats.calls import Calls
from graphmem.models.chats.outcomes.assessment import Assessment, assess
from graphmem.models.chats.situation import Situation
from graphmem.models.fixes import notes
from graphmem.models.steps import NO_EPISODE
from graphmem.notes.notebook import Notebook
from graphmem.records.question import Question, with_avoided, with_chat
from graphmem.replica.audience import Audience
from graphmem.replica.core import Core
from graphmem.replica.rules_in_force import Bans
from graphmem.replica.stored_chats import StoredChats
from graphmem.replica.stored_log import StoredLog
from graphmem.store.context_items import Items
from graphmem.store.documents import Head, Node
from graphmem.store.lesson_facts import LessonFacts
from graphmem.store.settings import require_kind
from graphmem.values import arrays

_log = logging.getLogger("graphmem")


class _Asking(NamedTuple):
    """A `chat` that asks. Its `question` avoids what is `banned`. `merged` is `None` if it is not stored."""

    log: StoredLog
    chat: Chat
    question: Question
    banned: set[str]
    audience: Audience
    merged: Merged | None

    @property
    def rated_chats(self) -> StoredChats | None:
        """The policy's chats, unless none of them is rated."""
        chats = self.log.chats()
        return chats if chats and len(chats.ratings.rated) else None

    @property
    def episode(self) -> str | None:
        """The id under which it is stored."""
        return self.merged.record.id if self.merged and not self.merged.is_waiting else None

    @property
    def pending(self) -> Turn | None:
        """Its last turn, if that has calls which have not run yet."""
        turns = self.chat.turns
        return turns[-1] if turns and turns[-1].calls and not self.chat.heard[len(turns)] else None

    @property
    def so_far(self) -> Chat:
        """The chat without its pending turn."""
        return self.chat.before(len(self.chat.turns) - 1) if self.pending else self.chat


class _Briefed(NamedTuple):
    """What rated runs like the asker's show, and the tools that are `failing` in them."""

    lines: list[str]
    failing: set[str]
    has_like_runs: bool


def advise(core: Core, sending: Sending, valid_actions: Collection[str] | None, lessons: str | None) -> str:
    """Record the chat, and give the text for the agent's prompt, which may be empty.

    `lessons` names a policy whose lessons are added, in place of the setting. An episode that is held out
    gets only the owner's rules and its user's corrections, once any chat is rated.
    """
    _head_of_lessons(core, lessons)  # A wrong name is refused before anything is stored.
    return _text(core, _asking(core, sending, valid_actions, _recorded(core, sending)), sending, lessons)


def rehearse(
    core: Core, sending: Sending, valid_actions: Collection[str] | None
) -> tuple[str, StoredLog, Assessment | None]:
    """The text that `advise` would give if it withheld nothing, with what it rests on. Nothing is stored."""
    asking = _asking(core, sending, valid_actions, None)
    text, chats = _text(core, asking, sending, None), asking.log.chats()
    if chats is None:
        return text, asking.log, None
    found = _assessed(asking, chats)[1]
    return text, asking.log, found if found.options else _assessed(asking, chats, needs_like_turns=False)[1]


def _text(core: Core, asking: _Asking, sending: Sending, lessons: str | None) -> str:
    log, merged = asking.log, asking.merged
    rules, lines = [*rule_texts.taught(log, asking.question), *_refusal(asking)], list[str]()
    unrated, chats = _unrated(core, asking), asking.rated_chats
    if not (merged and is_held_out(core, log.snapshot.head, merged.record)):
        briefed = _briefing(asking, chats, unrated) if chats else _Briefed([], set(), False)
        # Ratings say more of a tool than its errors do. Of a shell's commands they say less.
        lines = unrated.experience(of_tools=not briefed.has_like_runs)
        lines = lines if lines and asking.chat.turns else [*briefed.lines, *lines]
        if shelf := _head_of_lessons(core, lessons or log.settings.lessons):
            lines += _lessons(core, shelf, asking, sending, briefed.failing, unrated)
    elif not chats:
        lines = unrated.experience(of_tools=True)
    return notes.for_a_prompt(rules, unrated.corrections(), lines)


def _unrated(core: Core, asking: _Asking) -> Unrated:
    log, audience = asking.log, asking.audience
    own = log.names.episodes.numbers.get(asking.episode) if asking.episode else None
    notebook = Notebook(
        core, log.snapshot, audience, asker=own, banned=asking.banned, offered=asking.question.valid_actions
    )
    has_a_project = bool(audience.items.identity(audience.project_key))
    return Unrated(notebook, asking.chat, asking.pending, has_a_project=has_a_project)


def _head_of_lessons(core: Core, name: str | None) -> Head | None:
    require_kind(head := core.store.head(name) if name else None, "experience")
    return head


def _asking(
    core: Core, sending: Sending, valid_actions: Collection[str] | None, merged: Merged | None
) -> _Asking:
    log = StoredLog(core, snapshot := core.snapshot(sending.policy, valued=False))
    chat = merged.chat if merged else sending.chat
    valid = None if valid_actions is None else {*valid_actions, RESPOND}
    # The stored chat's items do not say who asks, since its id may have passed to someone else.
    question = with_chat(
        Question(chat.state(), valid_actions=valid, context=dict(sending.context) or None), chat
    )
    bans = Bans.of(snapshot.head, question.context)
    banned = bans.at(log, question) if bans else set()
    audience = Audience(snapshot.revision, snapshot.models, Items(question.context or {}), chat)
    return _Asking(
        log, chat, with_avoided(question, banned) if banned else question, banned, audience, merged
    )


def _recorded(core: Core, sending: Sending) -> Merged | None:
    """`None` for a chat that was forgotten. An error would stop an agent that only asked a question."""
    try:
        return record_chat(core, sending)
    except ForgottenError:
        _log.warning("A chat that was forgotten has asked for advice. It gets that, and is not stored.")
        return None


def _refusal(asking: _Asking) -> list[str]:
    """The rule against a call that the chat is about to make, if one is banned."""
    calls = asking.pending.calls if asking.pending and asking.banned else ()
    names, commands = {call.name for call in calls}, "\n".join(filter(None, map(command_of, calls)))
    hit = [each for each in sorted(asking.banned) if each in names or names_any(commands, [each])]
    return [f"Do not use {listed(list(map(code, hit)))}: that is banned here."] if hit else []


def _assessed(
    asking: _Asking, chats: StoredChats, *, needs_like_turns: bool = True
) -> tuple[Situation, Assessment]:
    log, chat, question, so_far = asking.log, asking.chat, asking.question, asking.so_far
    asked = Situation.of_chat(so_far)
    if asking.pending:
        question = with_chat(Question(so_far.state(), context=question.context), so_far)
    else:
        asked = asked.having_used(_stored_actions(log, chats, chat, asking.episode))
    return asked, assess(log, chats, question, asked, needs_like_turns=needs_like_turns)


def _briefing(asking: _Asking, chats: StoredChats, unrated: Unrated) -> _Briefed:
    log, chat, so_far = asking.log, asking.chat, asking.so_far
    asked, found = _assessed(asking, chats)
    like = (row for option in found.options for row in option.rows.tolist())
    past = PastCalls(
        chats, asking.audience, so_far, asked, found.habit.likeness, like, asking.banned, unrated.is_forbidden
    )
    briefing = Briefing(chats, found, past)
    lines = briefing.before(Calls.ending(chat, 1)) if asking.pending else briefing.next_step()
    names = log.names.action_names
    works = {names[each.action] for each in found.options if not each.is_failing}
    failing = {names[o.action] for o in found.options if o.recent.erred < o.recent.failed} - works
    return _Briefed(lines, failing, bool(found.options))


def _lessons(
    core: Core, head: Head, asking: _Asking, sending: Sending, failing: set[str], unrated: Unrated
) -> list[str]:
    """The lines of the lessons to show, less any that like runs or the user now speak against."""
    merged = asking.merged

    def is_usable(node: Node) -> bool:
        return not names_any(node.action, asking.banned)

    def is_outdated(node: Node) -> bool:
        facts = LessonFacts.of(node).provenance
        if not (facts and facts.is_good and facts.choice):
            return False
        name, is_command, *_ = facts.choice
        call = Call("bash", {"command": name}) if is_command else Call(name, {})
        return name in failing or unrated.is_forbidden(Turn((call,)))

    record, is_waiting = (merged.record, merged.is_waiting) if merged else (None, False)
    has_ratings, request = asking.rated_chats is not None, asking.chat.request
    asker = selection.Asker(sending, request, record, is_waiting, has_ratings, asking.audience, is_usable)
    shown = (node for node in selection.shown_lessons(core, head, asker) if not is_outdated(node))
    return [f"Lesson: {quoted(selection.without_credentials(n.action), selection.LONGEST)}" for n in shown]


def _stored_actions(log: StoredLog, chats: StoredChats, chat: Chat, episode: str | None) -> list[str]:
    """The actions of the asker's stored turns, of which its chat may have only a window.

    There are none if its chat ends otherwise than the stored one: it then asks about an earlier turn.
    """
    names, own = log.names.action_names, log.names.episodes.numbers.get(episode, NO_EPISODE)
    taken = chats.ratings.steps.log.action[chats.revision.turns_of(own)]
    if not chat.turns or not len(taken) or names[taken[-1]] != chat.turns[-1].action:
        return []
    return [names[action] for action in arrays.distinct(taken).tolist()]
