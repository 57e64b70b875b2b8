"""What the models may ask about a policy's chats."""

from typing import Protocol

from graphmem.learning.chats.situation import Situation
from graphmem.learning.chats.stored import Ratings
from graphmem.learning.chats.turns import Likeness


class ChatLog(Protocol):
    """At one revision."""

    @property
    def ratings(self) -> Ratings: ...

    def likeness(self, asked: Situation) -> Likeness: ...
