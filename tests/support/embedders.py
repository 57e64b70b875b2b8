import functools
import re
import zlib

import numpy as np


@functools.lru_cache(maxsize=100_000)
def _word_vector(word, dimension, salt):
    return np.random.default_rng([zlib.crc32(word.encode()), salt]).normal(size=dimension)


class WordEmbedder:
    """The sum of a random vector for each word. Another `salt` makes another model."""

    def __init__(self, dimension=128, salt=0):
        self.dimension, self.salt = dimension, salt
        self.texts = []

    def embed_batch(self, texts):
        self.texts += texts
        return [
            sum(_word_vector(word, self.dimension, self.salt) for word in re.findall(r"\w+", text) or [text])
            for text in texts
        ]
