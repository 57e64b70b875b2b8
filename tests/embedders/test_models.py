import os
import subprocess
import sys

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


@pytest.mark.slow
def test_sentence_transformers_stands_in_with_the_same_vectors(monkeypatch):
    quick = models.OnnxMiniLM().embed_batch(TEXTS)
    models._load_model.cache_clear()
    monkeypatch.setattr(models, "OnnxMiniLM", lambda: open("/no/such/model.onnx"))  # noqa: PTH123, SIM115
    fallback = models.load_model(DEFAULT_MODEL)
    assert isinstance(fallback, models.SentenceTransformerModel)
    assert np.einsum("ij,ij->i", quick, fallback.embed_batch(TEXTS)).min() >= 0.9999


@pytest.mark.slow
def test_a_model_that_cannot_be_had_says_what_to_do(tmp_path):
    with pytest.raises(EmbedderError, match=r"huggingface\.co.*--local-dir.*GRAPHMEM_EMBEDDING_MODEL"):
        models.load_model(str(tmp_path / "missing" / "model"))


@pytest.mark.parametrize("piece", ["The disk is full. ", '{"id":7919},', "ディスク。", "a1", " "])
def test_only_a_long_texts_ends_are_tokenized_and_its_vector_is_the_same(piece, monkeypatch):
    model, text = models.load_model(DEFAULT_MODEL), f"It starts {piece * (70_000 // len(piece))} and ends."
    assert len(models._ends(text, model.WINDOW)) < 66_000
    quick = model.embed_batch([text])
    monkeypatch.setattr(models, "_ends", lambda text, window: text)
    assert np.array_equal(quick, model.embed_batch([text]))


def test_only_the_pinned_revision_is_taken_from_the_cache_or_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, revision: f"download {revision}")
    found = []
    for revision in ("0" * 40, models.ONNX_REVISION):
        (snapshot := tmp_path / "models--Xenova--all-MiniLM-L6-v2" / "snapshots" / revision).mkdir(
            parents=True
        )
        (snapshot / "tokenizer.json").touch()
        found.append(models._model_file("tokenizer.json"))
    assert found == [f"download {models.ONNX_REVISION}", str(snapshot / "tokenizer.json")]


def test_the_libraries_telemetry_is_off_before_they_load(tmp_path):
    both = "os.getenv('ORT_DISABLE_TELEMETRY', '') + os.getenv('HF_HUB_DISABLE_TELEMETRY', '')"
    (tmp_path / "onnxruntime.py").write_text(f"import os; os._exit(int({both}))")
    variables = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    program = "from graphmem.embedders.models import OnnxMiniLM; OnnxMiniLM()"
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=variables).returncode == 11
