"""Texts as numbered sets of tokens."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from graphmem.models import negation
from graphmem.models.chats.postings import Cosines, Postings
from graphmem.models.chats.tokens import hashed, tokens
from graphmem.values.arrays import Ints, Mask
from graphmem.values.parts import Parts, under, within

# The set that stands for no texts.
NONE = 0
# As Python objects, tokens and keys take many times the room that they take in the index.
_SETS_AT_ONCE, MOST_REMEMBERED = 5000, 100_000


class Sets:
    """Sets of the tokens that `tokenize` gives. Equal texts share a set while they are remembered."""

    def __init__(self, tokenize: Callable[..., Collection[int]] = tokens) -> None:
        self._tokenize, self.postings, self._numbers = tokenize, Postings(), {hash(()): NONE}
        self.postings.add([()])

    @property
    def nbytes(self) -> int:
        return self.postings.nbytes + 110 * len(self._numbers)

    def dump(self) -> Parts:
        return under("tokens", self.postings.dump())

    def load(self, parts: Parts) -> None:
        self.postings.load(within("tokens", parts))

    def number(self, items: Sequence[tuple[str, ...]]) -> list[int]:
        if len(self._numbers) > MOST_REMEMBERED:
            self._numbers = {hash(()): NONE}
        new = {key: texts for texts in items if (key := hash(texts)) not in self._numbers}
        first, waiting = len(self.postings), list(new.values())
        for start in range(0, len(waiting), _SETS_AT_ONCE):
            self.postings.add([self._tokenize(*texts) for texts in waiting[start : start + _SETS_AT_ONCE]])
        self._numbers.update(zip(new, range(first, len(self.postings)), strict=True))
        return [self._numbers[hash(texts)] for texts in items]

    def cosines(self, texts: tuple[str, ...], first: int = 0) -> Cosines:
        """The texts' cosine with each set. Those before `first` are computed only when they are read."""
        found = self.postings.cosines(self._tokenize(*texts), first)
        found.fix(NONE, not texts)
        return found

    def nearest(self, texts: tuple[str, ...], limit: int) -> Ints:
        """Up to `limit` sets that share the texts' rarest words."""
        return self.postings.nearest_by_rarest(self._tokenize(*texts), limit)


class Statements(Sets):
    """Sets of the words of texts. `denials` has, under the same numbers, the words that each text denies.

    Add to both indexes directly, since `number` knows nothing of denials.
    """

    def __init__(self) -> None:
        super().__init__()
        self.denials = Postings()
        self.denials.add([()])

    @property
    def nbytes(self) -> int:
        return super().nbytes + self.denials.nbytes

    def dump(self) -> Parts:
        return super().dump() | under("denials", self.denials.dump())

    def load(self, parts: Parts) -> None:
        super().load(parts)
        self.denials.load(within("denials", parts))

    def reversing(self, texts: tuple[str, ...]) -> Mask:
        """Which sets deny a word of those texts, or have a word that those deny."""
        if not texts:
            return np.zeros(len(self.denials), bool)
        text = "\n".join(texts)
        found = self.denials.having(hashed(negation.affirmed(text)))
        for word in negation.denied(text):
            forms = hashed([*negation.forms(word), *negation.affirmed(word)])
            found |= self.postings.having(forms) & ~self.denials.having(forms)
        return found
