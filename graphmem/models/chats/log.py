"""What the models may ask about a policy's chats."""

from typing import Protocol

from graphmem.models.chats.calls import Calls
from graphmem.models.chats.likeness import Likeness
from graphmem.models.chats.ratings import Ratings
from graphmem.models.chats.situation import Situation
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

    def openings(self) -> Ints:
        """By episode number, the row of the first turn that had heard the user, or else of the first turn."""

    def turns_of_runs(self, episodes: Ints) -> Ints:
        """The rows of those chats' turns that count, in ascending order."""

    def calls(self, rows: Ints) -> Calls: ...
