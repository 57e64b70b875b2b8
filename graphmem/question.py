"""What a caller asks about. Every surface builds this one record, and the engine passes it on whole."""

from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from graphmem import checks
from graphmem.chats.messages import state_text
from graphmem.identity import StateRef, state_id


@dataclass(frozen=True, slots=True)
class Question:
    """A situation to ask about. It is checked when it is made.

    The situation is a `state` in words, or the `messages` of a chat so far; `text` is what either comes to.
    A `state_key` may stand beside them, or alone. `valid_actions` are those to choose from there. `horizon`
    looks that many steps ahead; without it, values are backed up to convergence.

    >>> Question(messages=[{"role": "user", "content": "Cancel it"}]).text
    'User: Cancel it'
    """

    state: str | None = None
    _: KW_ONLY
    state_key: str | None = None
    messages: Sequence[Any] | None = None
    valid_actions: Collection[str] | None = None
    horizon: int | None = None
    text: str | None = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        messages = None if self.messages is None else tuple(checks.items("messages", self.messages))
        text, key = StateRef.checked(state_text(self.state, messages), self.state_key)
        checked = {
            "text": text,
            "state_key": key,
            "messages": messages,
            "valid_actions": checks.valid_actions(self.valid_actions),
            "horizon": checks.horizon(self.horizon),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)


def as_question(state: str | Question | None, **keywords: Any) -> Question:
    """From a call's arguments. Beside a whole question, the keywords that are given replace its own."""
    if not isinstance(state, Question):
        return Question(state, **keywords)
    given = {name: value for name, value in keywords.items() if value is not None}
    return replace(state, **given) if given else state


def state_id_of(question: Question, policy: str) -> int:
    return state_id(policy, question.text, question.state_key)
