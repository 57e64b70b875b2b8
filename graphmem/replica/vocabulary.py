"""The words that five different users have used, which a quote may therefore show to anyone.

They are counted in a bounded sample of the steps, and in the steps that are most like the quoted one. So the
cost does not grow with the policy, and a rare name does not become common just because the policy is large.
"""

from collections.abc import Callable, Iterable
from functools import cache, cached_property
from itertools import islice

from graphmem.models.word_usage import Usages, WordSample, are_enough
from graphmem.replica.models import Models
from graphmem.replica.revision import Revision

IsCommon = Callable[[str], bool]

MOST_LIKE_STEPS = 40


class Vocabulary:
    """A policy's common words at one revision. Nothing is read until a word is asked about."""

    def __init__(self, revision: Revision, models: Models) -> None:
        self._revision, self._models = revision, models

    @cached_property
    def _sampled(self) -> tuple[Usages, bool]:
        with self._models.index(WordSample, self._revision) as sample:
            return sample.usages, sample.is_whole

    def beside(self, like: Iterable[int]) -> IsCommon:
        """A test of whether a word in lower case is common. The steps at the rows `like` count too."""

        @cache
        def near() -> Usages:
            return Usages().adding(self._revision.sources(list(islice(like, MOST_LIKE_STEPS))))

        @cache
        def is_common(word: str) -> bool:
            sampled, is_whole = self._sampled
            if sampled.is_common(word):
                return True
            more = [] if is_whole else near().speakers_of(word)
            return bool(more) and are_enough(sampled.speakers_of(word) + more)

        return is_common
