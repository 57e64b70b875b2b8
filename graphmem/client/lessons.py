"""Remote lessons, as `graphmem.api.lessons` describes them. Each write gets an id, so a retry counts once."""

from collections.abc import Iterable
from typing import Any

from graphmem.client.arguments import (
    with_new,
)
from graphmem.client.declarations import mutation, query
from graphmem.client.handle import Handle, Mode
from graphmem.records.lessons import Lesson


class RemoteExperience(Handle[Mode]):
    """`memory.experience` of a remote memory."""

    @mutation("writeExperience", with_new("id"))
    def write(
        self,
        intent: str,
        experience: str,
        initial_q: float = 0.5,
        *,
        id: str | None = None,
        policy: str = "experience",
        context: dict[str, Any] | None = None,
    ) -> Lesson:
        """Store a lesson. Sending it again, id and all, gives the stored one."""

    @query("experiences")
    def retrieve(
        self,
        intent: str,
        *,
        top_k_semantic: int = 10,
        top_k_q: int = 3,
        q_weight: float = 0.5,
        epsilon: float = 0.0,
        seed: int | None = None,
        policy: str = "experience",
        context: dict[str, Any] | None = None,
    ) -> list[Lesson]:
        """The `top_k_q` best lessons of the `top_k_semantic` nearest intents."""

    @mutation("feedback", with_new("request_id"))
    def feedback(
        self, ids: Iterable[str], reward: float, *, alpha: float = 0.3, request_id: str | None = None
    ) -> list[Lesson]:
        """Move each lesson's utility by `alpha` toward `reward`, and give the lessons."""

    @mutation("updateQ", with_new("request_id"))
    def update_q(
        self,
        intent: str,
        reward: float,
        *,
        alpha: float = 0.3,
        request_id: str | None = None,
        policy: str = "experience",
    ) -> list[Lesson]:
        """Give `feedback` to every lesson with exactly that intent."""
