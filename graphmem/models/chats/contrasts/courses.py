"""A run's course: the stages that it reached, and the choices that it made after them."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from graphmem.chats.actions import Deed
from graphmem.chats.chat import Chat, Heard, Turn
from graphmem.chats.parts import Call
from graphmem.chats.results import calls_made, did_not_run, is_error
from graphmem.chats.words import has_word
from graphmem.models.chats.tokens import topic, words
from graphmem.models.chats.traits import CHIEFLY, uses_of
from graphmem.models.index import Changed, Index, Rows
from graphmem.values.arrays import Ints

StageKind = Literal["start", "project", "answer", "result", "error", "word"]

BEFORE_ALL = -1
_MOST_WORDS, _MOST_STAGES, _MOST_ARGUMENTS = 24, 300, 8
_LONGEST_VALUE, _REMEMBERED = 30, 4000
# A stage or a choice with more to it must tell that much more, in nats, to be preferred to a plainer one.
_COST_OF_STAGE = {"start": 0, "answer": 1, "result": 0.5, "error": 0.5, "project": 1, "word": 1.5}
_COST_OF_VALUE = 0.25
# A script's grammar, which only marks a longer command.
_KEYWORD = re.compile(r"(?:if|then|elif|else|fi|for|while|until|do|done|case|esac)(?: |$)")


class Stage(NamedTuple):
    """A point in a run: its start, or its start in a project; the user's first answer; or a tool's result.

    `detail` is the project's identity, or a word of the result.
    """

    kind: StageKind = "start"
    tool: str = ""
    detail: str = ""


class Choice(NamedTuple):
    """A call of a tool or a program, perhaps with one value of a short argument."""

    tool: str
    is_command: bool = False
    argument: str = ""
    value: str = ""


def code_of(named: Stage | Choice) -> int:
    """The checksum that stands for a stage or a choice."""
    return crc32("\0".join(map(str, named)).encode())


def stages_of(chat: Chat, project: str | None) -> dict[Stage, int]:
    """The turn at which the chat first reached each of its stages."""
    found = {Stage(): BEFORE_ALL} | ({Stage("project", detail=project): BEFORE_ALL} if project else {})
    for place, (turn, heard) in enumerate(zip(chat.turns, chat.heard[1:], strict=True)):
        for stage in _stages_after(turn, heard) if len(found) < _MOST_STAGES else ():
            found.setdefault(stage, place)
    return found


def choices_of(chat: Chat) -> dict[Choice, list[int]]:
    """The turns at which the chat made each of its choices."""
    found: dict[Choice, list[int]] = {}
    told, latest = chat.request.lower(), ""
    for place, (turn, heard) in enumerate(zip(chat.turns, chat.heard, strict=False)):
        news = [heard.user or "", *(each.text for each in heard.results if not is_error(each))]
        latest = "\n".join([latest, *news]).lower()[-_REMEMBERED:]
        made = Turn(calls_made(turn, chat.heard[place + 1]))
        for choice in dict.fromkeys(_choices_in(made, f"{told}\n{latest}")):
            found.setdefault(choice, []).append(place)
    return found


def _stages_after(turn: Turn, heard: Heard) -> Iterator[Stage]:
    if not turn.calls and heard.user:
        yield Stage("answer")
    if len(turn.calls) != len(heard.results):
        return
    for call, result in zip(turn.calls, heard.results, strict=True):
        if did_not_run(result):
            continue
        tool = _chief(call).action
        if is_error(result):
            yield Stage("error", tool)
            continue
        yield Stage("result", tool)
        telling = (word for word in dict.fromkeys(words(result.text)) if len(word) > 2 and topic(word))
        yield from (Stage("word", tool, word) for word in islice(telling, _MOST_WORDS))


def _chief(call: Call) -> Deed:
    return next(deed for deed, how in uses_of(Turn((call,))) if how == CHIEFLY)


def _choices_in(turn: Turn, heard: str) -> Iterator[Choice]:
    for call in turn.calls:
        deeds = [deed for deed, _ in uses_of(Turn((call,)))]
        choices = (Choice(deed.action, deed.is_command) for deed in deeds)
        yield from (each for each in choices if not (each.is_command and _KEYWORD.match(each.tool)))
        arguments = call.arguments if isinstance(call.arguments, dict) and not deeds[0].is_command else {}
        for name, value in islice(arguments.items(), _MOST_ARGUMENTS):
            text = str(value).lower() if isinstance(value, bool) else str(value)
            # A value that the agent copied from the user or from a result was no choice of its own.
            is_short = isinstance(value, str | int) and 0 < len(text) <= _LONGEST_VALUE
            if is_short and (isinstance(value, bool) or not has_word(heard, text.lower())):
                yield Choice(call.name, False, name, text)


class Marks(NamedTuple):
    """A run's stages or choices: for each its checksum, its turn, and what it costs to name it."""

    codes: NDArray[np.uint32]
    turns: NDArray[np.int32]
    costs: NDArray[np.float16]


class Course(NamedTuple):
    """A run's `stages`, each with its first turn, and its `choices`, each with its last. It holds no text."""

    stages: Marks
    choices: Marks
    # For each stage of a word, the checksum of its tool's result. Any other stage has 0.
    results: NDArray[np.uint32]
    length: int

    @classmethod
    def of(cls, chat: Chat, project: str | None) -> "Course":
        stages, choices = stages_of(chat, project), choices_of(chat)
        return cls(
            _marks([(code_of(each), at, _COST_OF_STAGE[each.kind]) for each, at in stages.items()]),
            _marks([(code_of(c), at[-1], _COST_OF_VALUE * bool(c.value)) for c, at in choices.items()]),
            np.array([code_of(Stage("result", s.tool)) * (s.kind == "word") for s in stages], np.uint32),
            len(chat.turns),
        )


def _marks(rows: list[tuple[int, int, float]]) -> Marks:
    codes, turns, costs = np.array(rows).reshape(-1, 3).T
    return Marks(codes.astype(np.uint32), turns.astype(np.int32), costs.astype(np.float16))


class CourseIndex(Index):
    """The courses of chats, each read when it is first asked for, and again after it has changed."""

    def __init__(self) -> None:
        self._courses: dict[int, Course] = {}
        self._project_key = ""

    @property
    def nbytes(self) -> int:
        return sum(900 + 10 * len(each.stages.codes) for each in self._courses.values())

    def update(self, rows: Rows, changed: Changed) -> None:
        is_same_key = self._project_key == rows.settings.project_key
        self._project_key = rows.settings.project_key
        for episode in changed.episodes.tolist() if is_same_key else list(self._courses):
            self._courses.pop(episode, None)

    def of(self, episodes: Ints, rows: Rows) -> dict[int, Course]:
        """The courses of those chats, less any that another process has deleted."""
        lacking = np.array([each for each in episodes.tolist() if each not in self._courses], np.int64)
        for stored in rows.chats(lacking):
            self._courses[stored.episode] = Course.of(stored.chat, stored.project)
        return {each: self._courses[each] for each in episodes.tolist() if each in self._courses}
