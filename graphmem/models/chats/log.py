"""What the models may ask about a policy's chats."""

from typing import Protocol

from graphmem.models.chats.ratings import Ratings
from graphmem.models.chats.situation import Situation
from graphmem.models.chats.turns import Likeness


class ChatLog(Protocol):
    """A policy's chats at one revision."""

    @property
    def ratings(self) -> Ratings: ...

    def likeness(self, asked: Situation) -> Likeness: ...
