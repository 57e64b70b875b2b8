"""What a caller asks about. Every surface builds this one record, and the engine passes it on whole."""

import inspect
from collections.abc import Callable, Collection, Iterable, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, TypedDict, TypeVar

from graphmem import checks
from graphmem.chats.chat import Chat, tools_of
from graphmem.chats.reader import read_chat
from graphmem.errors import InvalidInputError
from graphmem.records.chat_steps import require_one
from graphmem.records.identity import StateRef, state_id

F = TypeVar("F", bound=Callable[..., Any])

# The fields of a question that only a decision has a use for.
DECISION_FIELDS = ("context", "avoid", "avoid_states", "where")


@dataclass(frozen=True, slots=True)
class Question:
    """A state to ask about, with any limits on the answer. Its fields are checked when you create it.

    Give a `state` or `messages`. A `state_key` may come with either, or alone. If you pass a call both a
    `Question` and keywords, the keywords replace the question's own fields.

    Attributes:
        state: The state, in words.
        state_key: The key that the state was recorded with.
        messages: A chat so far, as a list of messages, instead of a state's text.
        valid_actions: The actions to choose from. By default, any action may be advised. They limit only the
            first step of a plan.
        horizon: How many steps to look ahead, from 1. By default there is no limit.
        context: Who is asking. Quotes and moves then mask the steps of users other than this `user`. The
            steps of this `project` count most, and the rules for this context apply.
        avoid: Actions that may not be taken, now or later.
        avoid_states: States that may not be entered, now or later, each in any wording or by its key.
        where: Count only the steps whose `context` has all of these items.
        text: The text of the state, whether it came from `state` or from `messages`.

    Examples:
        >>> Question(messages=[{"role": "user", "content": "Cancel it"}]).text
        'User: Cancel it'
    """

    state: str | None = None
    _: KW_ONLY
    state_key: str | None = None
    messages: Sequence[Any] | None = None
    valid_actions: Collection[str] | None = None
    horizon: int | None = None
    context: dict[str, Any] | None = field(default=None, hash=False)
    avoid: Collection[str] | None = None
    avoid_states: Collection[str] | None = None
    where: dict[str, Any] | None = field(default=None, hash=False)
    text: str | None = field(init=False, repr=False, compare=False)
    _chat: Chat | None = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        messages = None if self.messages is None else tuple(checks.items("messages", self.messages))
        require_one(self.state, messages)
        chat = None if messages is None else read_chat(messages)
        text, key = StateRef.checked(chat.state() if chat else self.state, self.state_key)
        checked = {
            "_chat": chat,
            "text": text,
            "state_key": key,
            "messages": messages,
            "valid_actions": checks.valid_actions(self.valid_actions),
            "horizon": checks.horizon(self.horizon),
            "context": checks.context_items("context", self.context),
            "avoid": checks.texts("avoid", self.avoid),
            "avoid_states": checks.texts("avoid_states", self.avoid_states),
            "where": checks.context_items("where", self.where),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)


class Limits(TypedDict, total=False):
    """The fields of a `Question` that `act` takes as keywords."""

    state_key: str | None
    messages: Sequence[Any] | None
    horizon: int | None
    context: dict[str, Any] | None
    avoid: Iterable[str] | None
    avoid_states: Iterable[str] | None
    where: dict[str, Any] | None


class Fields(Limits, total=False):
    """The fields of a `Question` that other calls take as keywords."""

    valid_actions: Iterable[str] | None


def with_fields(call: F) -> F:
    """A decorator that shows a call's `**fields` as one keyword for each field of a `Question`."""
    signature = inspect.signature(call)
    *own, _ = signature.parameters.values()
    fields = inspect.signature(Question).parameters.values()
    added = [each for each in fields if each.name not in signature.parameters]
    vars(call)["__signature__"] = signature.replace(parameters=[*own, *added])
    return call


def as_question(state: str | Question | None, **keywords: Any) -> Question:
    """Make a `Question` from a call's arguments.

    If `state` is already a question, the keywords that are not `None` replace its fields.
    """
    if not isinstance(state, Question):
        return Question(state, **keywords)
    given = {name: value for name, value in keywords.items() if value is not None}
    return replace(state, **given) if given else state


def without_limits(question: Question) -> Question:
    """Refuse a question with `avoid`, `avoid_states` or `where`, for a call that cannot heed them."""
    for name in ("avoid", "avoid_states", "where"):
        if getattr(question, name):
            raise InvalidInputError(
                f"This call cannot take a Question with {name}. Leave it out, or ask rank_actions or plan.",
                field=name,
            )
    return question


def chat_of(question: Question) -> Chat | None:
    return question._chat


def with_chat(question: Question, chat: Chat) -> Question:
    """A copy of `question` that carries `chat`, as if it had been asked with that chat's messages."""
    asked = copy(question)
    object.__setattr__(asked, "_chat", chat)
    return asked


def with_avoided(question: Question, actions: Iterable[str]) -> Question:
    """A copy of `question` that avoids those actions too. Unlike `replace`, it keeps the chat as it is."""
    asked = copy(question)
    object.__setattr__(asked, "avoid", tuple(sorted({*actions, *(question.avoid or ())})))
    return asked


def admitted(question: Question, actions: Iterable[str]) -> set[str] | None:
    """The actions that may be advised for a question, or `None` if any may.

    They are its valid actions or else all `actions`, less those to avoid. In a chat, parallel calls count as
    valid if all of their tools are, and as avoided if any is.
    """
    valid, avoided = question.valid_actions, set(question.avoid or ())
    if valid is None and not avoided:
        return None
    allowed = set(actions if valid is None else valid) - avoided
    if not question._chat:
        return allowed
    offered = allowed.issuperset if valid is not None else avoided.isdisjoint
    in_doubt = actions if valid is None else set(actions) - allowed
    calls = {action for action in in_doubt if offered(tools_of(action) or [action])} - avoided
    return calls if valid is None else allowed | calls


def state_id_of(question: Question, policy: str) -> int:
    return state_id(policy, question.text, question.state_key)
