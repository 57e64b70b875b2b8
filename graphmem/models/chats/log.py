"""What the models may ask about a policy's chats."""

from typing import Protocol

from graphmem.models.chats.ratings import Ratings
from graphmem.models.chats.situation import Situation
from graphmem.models.chats.turns import Likeness
from graphmem.values.arrays import Ints


class Turns(Protocol):
    """The steps that precedents are sought among, at one revision."""

    @property
    def ratings(self) -> Ratings: ...

    def likeness(self, asked: Situation) -> Likeness: ...


class ChatLog(Turns, Protocol):
    """A policy's chats at one revision."""

    def requests_in(self, states: Ints) -> Ints:
        """The rows with one of those states that open a chat, or are its first to have heard the user."""
