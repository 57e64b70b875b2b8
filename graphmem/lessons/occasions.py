"""When a learned lesson applies: in words for a reader, and as a vector for retrieval."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from graphmem.chats.masks import GAP
from graphmem.chats.quotes import listed
from graphmem.chats.words import words_in
from graphmem.embedders.protocol import Vectors
from graphmem.lessons.rated_runs import RatedRuns, ReadRun
from graphmem.models.chats.contrasts.groups import cosines_to_the_rest
from graphmem.models.chats.tokens import stem, topic
from graphmem.values.arrays import Ints

_QUOTE, _MOST_KEYWORDS, _OTHERS_SAMPLED = 110, 4, 400
_MOST_WEIGHED = 24
# One request stands for a group whose requests are this alike, if this share of its words may be shown.
_ALIKE, _READABLE = 0.8, 0.65
# A keyword is in this share of the group's requests, and this many times as often as in others.
_TYPICAL, _TELLING = 0.25, 1.5
# Its cosine with their mean is at least this.
_MEANINGFUL = 0.25
# The least cosine at which a lesson applies lies between these shares of its own requests' lower ones.
_WIDEST, _NARROWEST = 0.6, 0.85


class Occasion(NamedTuple):
    """`intent` is a masked request or a few of its words, and `phrase` starts a sentence with it.

    Both are empty if nothing may be shown.
    """

    intent: str = ""
    phrase: str = ""


class _Keyword(NamedTuple):
    word: str
    merit: float
    is_shown: bool


def aim_of(rated: RatedRuns, runs: Ints) -> tuple[Vectors, float]:
    """The mean of those runs' requests, and the least cosine with it of a request of their kind.

    A masked request may have too few words left to be found by.
    """
    vectors = rated.vectors(runs)
    mean = vectors.sum(axis=0) / max(float(np.linalg.norm(vectors.sum(axis=0))), 1e-9)
    low = float(np.quantile(cosines_to_the_rest(vectors), 0.1)) if len(runs) > 1 else 1.0
    others = np.sort((rated.searched_vectors @ mean)[~np.isin(rated.searched, runs)])[::-1]
    nearest = float(others[len(runs) // 10]) if len(others) > len(runs) // 10 else -1.0
    return mean, round(min(max((low + nearest) / 2, _WIDEST * low), _NARROWEST * low), 2)


def occasion_of(rated: RatedRuns, runs: Ints, read: Mapping[int, ReadRun]) -> Occasion:
    """What the requests of those runs have in common. It quotes only from those that were `read`."""
    cosines = cosines_to_the_rest(rated.vectors(runs)) if len(runs) > 1 else np.ones(1)
    typical = [run for run in runs[np.argsort(-cosines.round(3), kind="stable")].tolist() if run in read]
    quotes = (quote_of(read[run]) for run in typical) if np.median(cosines) >= _ALIKE else iter(())
    if quote := next(filter(None, quotes), ""):
        return Occasion(quote, f"For a request like “{quote}”")
    if keywords := _keywords(rated, runs, [read[run] for run in typical]):
        return Occasion(", ".join(keywords), f"For a request about {listed([f'“{w}”' for w in keywords])}")
    return Occasion()


def quote_of(run: ReadRun) -> str:
    """The start of the run's request, or nothing if too little of that may be shown."""
    request = " ".join(run.mask.credentials.text(run.chat.request).split())
    start = request if len(request) <= _QUOTE else request[:_QUOTE].rpartition(" ")[0] or request[:_QUOTE]
    shown = run.mask.text(start).replace("“", "'").replace("”", "'")
    if not topic(shown) or len(topic(shown)) < _READABLE * len(topic(start)):
        return ""
    return shown if start == request or shown.endswith(GAP) else f"{shown} {GAP}"


def _keywords(rated: RatedRuns, runs: Ints, read: list[ReadRun]) -> list[str]:
    """The words that set those runs' requests apart from others, in the order in which one has them."""
    others = np.setdiff1d(rated.searched, runs)
    others = others[:: len(others) // _OTHERS_SAMPLED + 1]
    inside, outside = (
        Counter(word for run in some.tolist() for word in topic(rated.request(run)))
        for some in (runs, others)
    )
    found: dict[str, _Keyword] = {}
    for chat, mask in read:
        for word in words_in(mask.credentials.text(chat.request)):
            own, other = inside[stem(word)] / len(runs), outside[stem(word)] / max(len(others), 1)
            is_telling = own >= max(_TYPICAL, _TELLING * other) and word.isalpha() and len(word) > 2
            if is_telling and topic(word) and stem(word) not in found:
                found[stem(word)] = _Keyword(word, own - other, mask.text(word) == word)
    weighed = sorted(found.values(), key=lambda each: -each.merit)[:_MOST_WEIGHED]
    if not weighed:
        return []
    # Only those that carry the requests' meaning count. Where those are hidden, the rest would mislead.
    mean = rated.vectors(runs).mean(axis=0)
    cosines = (rated.word_vectors([each.word for each in weighed]) @ mean / np.linalg.norm(mean)).round(3)
    order = np.argsort(-cosines, kind="stable").tolist()
    best = [
        weighed[at]
        for at in order
        if cosines[at] >= max(cosines.max() / 2, _MEANINGFUL) and weighed[at].is_shown
    ]
    return [each.word for each in found.values() if each in best[:_MOST_KEYWORDS]]
