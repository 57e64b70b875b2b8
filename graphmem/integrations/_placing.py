"""Where advice goes in a model's request, so that the provider's cache of the last request still counts.

It goes at the end. Most providers reuse any common start of two requests, so the last turn's advice can go.
Others reuse only a whole earlier request, so for them each advice stays where it was in later requests.
"""

import re
import threading
from collections.abc import Callable, Sequence
from typing import Any

_CACHES_WHOLE_REQUESTS = re.compile(r"claude|anthropic|amazon\.nova|gpt-(5\.[6-9]|[6-9])", re.IGNORECASE)
_EPISODES = 1000


class Placer:
    def __init__(self, keep_advice: bool | None) -> None:
        self._keep_advice, self._lock = keep_advice, threading.Lock()
        # For each episode and place: the hash of the message before it, and the advice.
        self._shown: dict[str, dict[int, tuple[int, str]]] = {}

    def placed(
        self,
        messages: Sequence[Any],
        advice: str,
        as_message: Callable[[str], Any],
        *,
        episode: str,
        model: object,
    ) -> list[Any]:
        """A new list, for one request."""
        shown = {len(messages): advice} if advice else {}
        if messages and self._keeps(model):
            shown = self._remembered(episode, messages, advice)
        placed = list(messages)
        for place in sorted(shown, reverse=True):
            placed.insert(place, as_message(shown[place]))
        return placed

    def _keeps(self, model: object) -> bool:
        names = (getattr(model, attribute, model) for attribute in ("model", "model_name", "model_id"))
        is_such = any(isinstance(name, str) and _CACHES_WHOLE_REQUESTS.search(name) for name in names)
        return is_such if self._keep_advice is None else self._keep_advice

    def _remembered(self, episode: str, messages: Sequence[Any], advice: str) -> dict[int, str]:
        """After an edit of the history, old advice could part a call from its result, so it goes."""
        with self._lock:
            earlier = self._shown.pop(episode, {})
            shown = self._shown[episode] = {
                place: (before, text)
                for place, (before, text) in earlier.items()
                if place < len(messages) and hash(repr(messages[place - 1])) == before
            }
            if advice:
                shown[len(messages)] = hash(repr(messages[-1])), advice
            if len(self._shown) > _EPISODES:
                del self._shown[next(iter(self._shown))]
        return {place: text for place, (_, text) in shown.items()}
