import numpy as np
import pytest

from graphmem import EmbedderError
from graphmem.config import DEFAULT_MODEL
from graphmem.embedders import models

TEXTS = [
    "hi",
    "Ünïcode 日本語 🙂 and a NUL \0",
    "word " * 254,
    "word " * 254 + "cake",
    "The nightly job copied the files and wrote its report. " * 90 + "Then the disk caught fire.",
]


@pytest.fixture(autouse=True)
def forget_models():
    yield
    models._load_model.cache_clear()


def test_sentence_transformers_stands_in_with_the_same_vectors(monkeypatch):
    quick = models.OnnxMiniLM().embed_batch(TEXTS)
    models._load_model.cache_clear()
    monkeypatch.setattr(models, "OnnxMiniLM", lambda: open("/no/such/model.onnx"))  # noqa: PTH123, SIM115
    fallback = models.load_model(DEFAULT_MODEL)
    assert isinstance(fallback, models.SentenceTransformerModel)
    assert np.einsum("ij,ij->i", quick, fallback.embed_batch(TEXTS)).min() >= 0.9999


def test_a_model_that_cannot_be_had_says_what_to_do(tmp_path):
    with pytest.raises(EmbedderError, match=r"huggingface\.co.*--local-dir.*GRAPHMEM_EMBEDDING_MODEL"):
        models.load_model(str(tmp_path / "missing" / "model"))
