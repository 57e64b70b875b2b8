"""The embedding models that are loaded by name.

A text that is longer than a model's window gets the mean of the vectors of its first and last windows.
"""

import functools
import logging
import os
import threading
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from graphmem.config import DEFAULT_MODEL
from graphmem.embedders.protocol import Embedder, Vectors, unit
from graphmem.errors import EmbedderError

LONG_TEXT_METHOD = "mean of first and last windows"
# A repository's main branch may come to hold other weights, which would not match the stored vectors.
ONNX_REPOSITORY, ONNX_REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
DEFAULT_REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"

# So many times a window's tokens are more characters than any wording takes to fill it.
_CHARACTERS_PER_TOKEN = 128

_log = logging.getLogger(__name__)
_loading = threading.Lock()


class OnnxMiniLM:
    """The default model, run with ONNX Runtime. With torch it would take ten times as long to start.

    Its 8-bit form is twice as quick, but gives a text another vector in each batch (cosines down to 0.985).
    """

    WINDOW = 254  # Of 256 tokens, two mark the start and the end.
    TOKENS_PER_BATCH = 1024

    def __init__(self) -> None:
        _switch_telemetry_off()
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()  # Where the program has loaded it already.
        self._tokenizer = Tokenizer.from_file(_model_file("tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # Threads that spin while they wait double the cost on a machine that has other work.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            _model_file("onnx/model.onnx"), options, providers=["CPUExecutionProvider"]
        )

    def embed_batch(self, texts: list[str], /) -> Vectors:
        windows, owners = [], []
        for owner, text in enumerate(texts):
            start, *tokens, end = self._tokenizer.encode(_ends(text, self.WINDOW)).ids
            parts = [tokens[: self.WINDOW], tokens[-self.WINDOW :]] if len(tokens) > self.WINDOW else [tokens]
            windows += [[start, *part, end] for part in parts]
            owners += [owner] * len(parts)
        sums = np.zeros((len(texts), 384), np.float32)
        longest_first = sorted(range(len(windows)), key=lambda i: -len(windows[i]))
        done = 0
        while done < len(windows):
            batch = longest_first[done : done + self.TOKENS_PER_BATCH // len(windows[longest_first[done]])]
            np.add.at(sums, [owners[i] for i in batch], self._embed_windows([windows[i] for i in batch]))
            done += len(batch)
        return unit(sums)

    def _embed_windows(self, windows: list[list[int]]) -> Vectors:
        tokens = np.zeros((len(windows), len(windows[0])), np.int64)
        mask = np.zeros_like(tokens)
        for row, window in enumerate(windows):
            tokens[row, : len(window)] = window
            mask[row, : len(window)] = 1
        inputs = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}
        hidden = self._session.run(None, inputs)[0]
        return unit(np.einsum("btd,bt->bd", hidden, mask.astype(np.float32)))


class SentenceTransformerModel:
    """Any sentence-transformers model, by name or folder, on a GPU if there is one."""

    def __init__(self, name: str) -> None:
        if find_spec("sentence_transformers") is None:
            raise EmbedderError(
                f"The embedding model {name!r} needs sentence-transformers, which is not installed. "
                "Run: pip install sentence-transformers"
            )
        _switch_telemetry_off()
        try:
            from sentence_transformers import SentenceTransformer

            revision = DEFAULT_REVISION if is_default(name) else None
            try:
                # Else each start would ask the hub, and take whatever it has by then.
                self._model = SentenceTransformer(name, revision=revision, local_files_only=True)
            except Exception:
                self._model = SentenceTransformer(name, revision=revision)
        except Exception as error:
            raise EmbedderError(
                f"The embedding model {name!r} could not be loaded. Check its name, and that huggingface.co "
                "can be reached. To work offline, run `hf download MODEL --local-dir FOLDER` on a connected "
                "machine, copy the folder, and set GRAPHMEM_EMBEDDING_MODEL (or `embedding_model`) "
                f"to it. The cause: {type(error).__name__}: {error}"
            ) from error
        self._lock = threading.Lock()  # The tokenizer's truncation side is shared.

    def embed_batch(self, texts: list[str], /) -> Vectors:
        if callable(self._model.tokenizer):  # Static word embeddings have no window, and another tokenizer.
            texts = [_ends(text, self._model.max_seq_length) for text in texts]
        with self._lock:
            vectors = self._encode(texts)
            if long := [row for row, text in enumerate(texts) if self._is_long(text)]:
                self._model.tokenizer.truncation_side = "left"
                try:
                    vectors[long] += self._encode([texts[row] for row in long])
                finally:
                    self._model.tokenizer.truncation_side = "right"
        return unit(vectors)

    def _is_long(self, text: str) -> bool:
        tokenizer, window = self._model.tokenizer, self._model.max_seq_length
        return callable(tokenizer) and len(tokenizer(text, verbose=False)["input_ids"]) > window

    def _encode(self, texts: list[str]) -> Vectors:
        return unit(self._model.encode(texts, show_progress_bar=False))


def is_default(name: str) -> bool:
    return name in (DEFAULT_MODEL, DEFAULT_MODEL.partition("/")[2])


def load_model(name: str) -> Embedder:
    """The model of that name, loaded once for each process."""
    with _loading:
        return _load_model(name)


@functools.lru_cache(maxsize=2)
def _load_model(name: str) -> Embedder:
    if is_default(name):
        try:
            return OnnxMiniLM()
        except Exception as error:
            if find_spec("sentence_transformers") is None:
                raise EmbedderError(
                    "The default embedding model could not be loaded. Check that huggingface.co can be "
                    f"reached. To work offline, run `hf download {ONNX_REPOSITORY} tokenizer.json "
                    f"onnx/model.onnx --revision {ONNX_REVISION}` on a connected machine, and copy its "
                    "Hugging Face cache. "
                    f"The cause: {type(error).__name__}: {error}"
                ) from error
            _log.warning("The ONNX model is not to be had (%s); trying sentence-transformers.", error)
    return SentenceTransformerModel(name)


def _switch_telemetry_off() -> None:
    """Turn off the telemetry of ONNX Runtime and Hugging Face. Call this before importing either.

    The hub's library would otherwise call home even for a cached model.
    """
    for variable in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"):
        os.environ.setdefault(variable, "1")


def _ends(text: str, window: int) -> str:
    """Cut the middle out of a long text, and keep enough to fill its first and last windows.

    This saves memory, since a tokenizer needs some 300 bytes for each character.
    """
    reach = window * _CHARACTERS_PER_TOKEN
    return text if len(text) <= 2 * reach else text[:reach] + text[-reach:]


def _model_file(name: str) -> str:
    # Importing the hub's own look-up takes as long as loading the model. This is its documented layout.
    from huggingface_hub.constants import HF_HUB_CACHE

    cached = Path(
        HF_HUB_CACHE, f"models--{ONNX_REPOSITORY.replace('/', '--')}", "snapshots", ONNX_REVISION, name
    )
    if cached.is_file():
        return str(cached)
    from huggingface_hub import hf_hub_download

    return hf_hub_download(ONNX_REPOSITORY, name, revision=ONNX_REVISION)
