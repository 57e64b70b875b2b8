"""The calls of like runs, as much of each as one asker may see."""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphmem.advice.narrator import Teller, deed_of
from graphmem.chats.actions import Deed
from graphmem.chats.chat import Chat, Heard, Turn, tools_of
from graphmem.chats.commands import command_of, names_any
from graphmem.chats.credentials import Credentials
from graphmem.chats.parts import Call
from graphmem.models.chats.calls import COMMAND, short_hash
from graphmem.models.chats.likeness import Likeness
from graphmem.models.chats.precedents import SAME_TOPIC
from graphmem.models.chats.situation import Situation
from graphmem.models.chats.tokens import cosine, name_words, topic
from graphmem.models.negation import lacked
from graphmem.replica.audience import Audience
from graphmem.replica.stored_chats import StoredChats
from graphmem.store.turns import StoredTurn, chat_of_turns

# Two commands' errors that are this alike have one cause, whatever was run.
_SAME_ERROR = 0.9
# Those that are this alike differ in a name.
_SAME_KIND = 0.75


class PastCall(NamedTuple):
    """What a turn did, the words for the argument that matters, and a sentence with an example.

    The last two may be empty.
    """

    deed: Deed
    setting: str = ""
    example: str = ""

    @property
    def shows_its_setting(self) -> bool:
        return "{" in self.setting

    @property
    def name(self) -> str:
        together = " together" * (len(self.deed.names) > 1 and not self.deed.is_command)
        return f"{self.deed.listed}{together}{self.setting}" or "replying with no tool call"


class PastCalls:
    """Tells stored turns to the agent of a `chat`, whose situation is `asked`. `like` are its like turns.

    No command is told that has one of the `banned` actions in it, nor a turn that `is_forbidden` by the user.
    """

    def __init__(
        self,
        chats: StoredChats,
        audience: Audience,
        chat: Chat,
        asked: Situation,
        likeness: Likeness,
        like: Iterable[int],
        banned: Collection[str] = (),
        is_forbidden: Callable[[Turn], bool] = lambda turn: False,
    ) -> None:
        self._chats, self._audience, self._chat, self.asked = chats, audience, chat, asked
        self._likeness, self._is_common = likeness, audience.vocabulary.beside(like)
        self._banned, self._is_forbidden = banned, is_forbidden

    @cached_property
    def _lacking(self) -> list[list[str]]:
        return [] if self.asked.results else lacked(self.asked.user)

    def at(self, row: int, argument: int = 0) -> PastCall | None:
        """The turn at that row, with the value of the argument whose name has that hash.

        It has an example only where arguments matter: for a command, or a call that mended its own error.
        It is `None` if the turn does not bear on the asker, needs what the user has just said they do not
        have, or has been deleted by another process.
        """
        revision, steps = self._chats.revision, self._chats.ratings.steps
        follows_error = bool(self.asked.errors and self._likeness.failed(row))
        lacking = self._lacking
        if not (
            argument or follows_error or lacking or self._chats.calls(np.array([row])).written[0] == COMMAND
        ):
            tools = tools_of(revision.action_names[steps.log.action[row]])
            is_told = not self._is_forbidden(Turn(tuple(Call(name, {}) for name in tools)))
            return PastCall(Deed(tuple(map(Credentials().text, tools)))) if is_told else None

        turns = {at: StoredTurn.of(node) for at, node in revision.nodes(revision.turns_around(row)).items()}
        if row not in turns:
            return None
        mask = self._audience.mask([each.node for each in turns.values()], self._is_common)
        source, place = chat_of_turns(list(turns.values())), list(turns).index(row)
        teller = Teller(source, mask, self._audience.examples != "none", self._chat.request)
        deed, turn = teller.deed(place), source.turns[place]
        failed = source.turns[place - 1] if follows_error and place else None
        if deed.is_command and any(names_any(command_of(call) or "", self._banned) for call in turn.calls):
            return None
        if deed.is_command:
            bears = self._is_on_its_topic(row) or (failed and self._shares_the_cause(row, source, place))
            is_told = bool(bears and deed.names) and not self._is_forbidden(turn)
            return PastCall(deed, "", teller.example(place, failed)) if is_told else None
        if self._is_forbidden(turn):
            return None
        given = turn.calls[0].arguments if turn.calls and isinstance(turn.calls[0].arguments, dict) else {}
        if any(name_words(name) == each[: len(name_words(name))] for name in given for each in lacking):
            return None
        setting = next((teller.setting(place, name) for name in given if short_hash(name) == argument), "")
        is_retry = failed and turn.calls and failed.action == turn.action
        return PastCall(deed, setting, teller.example(place, failed) if is_retry else "")

    def _is_on_its_topic(self, row: int) -> bool:
        state = self._chats.revision.label(int(self._chats.ratings.steps.log.state[row]))
        return cosine(topic(self.asked.user), topic(Heard.in_state(state).user or "")) >= SAME_TOPIC

    def _shares_the_cause(self, row: int, source: Chat, place: int) -> bool:
        """Whether the error before a turn seems to have the same cause as the asker's.

        Likeness is not enough, since a shell's errors read alike whatever went wrong.
        """
        if not any(map(str.strip, self.asked.errors)):
            return False
        if self._chat.turns and deed_of(source.turns[place - 1]) == deed_of(self._chat.turns[-1]):
            return True
        seen = self._likeness.seen(row)
        if seen >= _SAME_ERROR:
            return True
        # A fix that uses a name from its error carries over to other names, as `pip install yaml` does.
        errors = Situation.of_chat(source.before(place)).errors
        names, calls = topic(" ".join(errors)) - topic(" ".join(self.asked.errors)), source.turns[place].calls
        return seen >= _SAME_KIND and any(
            name in str(call.arguments).lower() for name in names for call in calls
        )
