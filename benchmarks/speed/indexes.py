"""The embedded store's vector index beside libraries': python -m benchmarks.speed.indexes

Each search follows an embedding, as in use, so its caches are cold.
"""

from collections.abc import Callable

import numpy as np

from benchmarks.speed import corpus
from benchmarks.speed.measure import Timing, seconds
from benchmarks.speed.peers import embed
from benchmarks.speed.workload import recall
from graphmem import PolicySettings
from graphmem.embedders.protocol import Vectors
from graphmem.store.sqlite.index import VectorIndex

SIZE, QUESTIONS = 100_000, 100

Search = Callable[[Vectors, int], np.ndarray]


def own(vectors: Vectors) -> Search:
    index = VectorIndex(vectors.shape[1])
    index.add(labels := list(range(len(vectors))), labels, vectors)
    index.dump()  # Makes its sketch.
    return lambda query, limit: index.nearest(query, limit, PolicySettings().min_similarity)[0]


def usearch_hnsw(vectors: Vectors) -> Search:
    from usearch.index import Index

    index = Index(ndim=vectors.shape[1], metric="cos")
    index.add(np.arange(len(vectors)), vectors)
    return lambda query, limit: index.search(query, limit).keys


def faiss_ivf(vectors: Vectors) -> Search:
    import faiss

    index = faiss.index_factory(vectors.shape[1], "IVF1024,SQ8", faiss.METRIC_INNER_PRODUCT)
    index.train(vectors[::2])
    index.add(vectors)
    index.nprobe = 64
    return lambda query, limit: index.search(query[None], limit + 2)[1][0]


def main() -> None:
    print("| Corpus | Index | Building | 20 nearest | Recall | 200 nearest | Recall |\n" + "|---" * 7 + "|")
    for name, make in corpus.CORPORA.items():
        texts = make(SIZE, 0)
        vectors, queries = corpus.embeddings(texts), corpus.embeddings(make(QUESTIONS, 1, frozenset(texts)))
        for build in (own, usearch_hnsw, faiss_ivf):
            print(
                f"| {name} | {build.__name__} | {' | '.join(_figures(build, vectors, queries))} |", flush=True
            )


def _figures(build: Callable[[Vectors], Search], vectors: Vectors, queries: Vectors) -> list[str]:
    built: list[Search] = []
    figures = [str(Timing([seconds(lambda: built.append(build(vectors)))]))]
    for limit in (20, 200):
        found, taken = [], []
        for query in queries:
            embed("Any question clears the caches.")
            taken.append(seconds(lambda *asked, found=found: found.append(built[0](*asked)), query, limit))
        figures += [f"{1000 * np.mean(taken):.2f} ms", f"{recall(found, vectors, queries, limit):.3f}"]
    return figures


if __name__ == "__main__":
    main()
