"""A model and the header of its analysis as the store keeps them: NumPy's archive format."""

import io
import json
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphmem.models.chats.model import ChatModel
from graphmem.models.merits import MeritModel
from graphmem.models.model import Dump, Model
from graphmem.models.plain import PLAIN
from graphmem.models.precedents import PrecedentModel
from graphmem.models.situations.model import SituationModel

VERSION = 1
_TRAIT = "trait_"


class Archive(NamedTuple):
    """A stored analysis: its `header` as JSON, its `model`, and the chats' `traits`.

    A decoded header also has the model's facts. The traits only save a report time.
    """

    header: dict[str, Any]
    model: Model
    traits: dict[str, NDArray[Any]]


def encode(archive: Archive) -> bytes:
    dump, file = archive.model.dump(), io.BytesIO()
    text = json.dumps(archive.header | dump.facts, default=datetime.isoformat)
    parts: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8), **dump.arrays}
    parts |= {_TRAIT + name: column for name, column in archive.traits.items()}
    np.savez(file, version=VERSION, **parts)
    return file.getvalue()


def decode(stored: bytes | None) -> Archive | None:
    """The stored analysis, or `None` if it is missing, damaged or of another version.

    The next analysis replaces one that cannot be read.
    """
    if stored is None:
        return None
    try:
        with np.load(io.BytesIO(stored), allow_pickle=False) as parts:
            if parts["version"] != VERSION:
                return None
            dump = Dump(json.loads(parts["header"].tobytes()), dict(parts))
        model = _model_of_steps(dump)
        if "precedents" in dump.facts:
            model = ChatModel(model)
        traits = {n.removeprefix(_TRAIT): column for n, column in dump.arrays.items() if n.startswith(_TRAIT)}
        return Archive(dump.facts, model, traits)
    except MemoryError:
        raise
    except Exception:  # By where the damage is, zipfile and numpy raise errors of a dozen kinds.
        return None


def _model_of_steps(dump: Dump) -> Model:
    """The model of plain steps that the dump names, or else the plain model."""
    match dump.facts.get("model"):
        case "situations":
            return SituationModel.load(dump)
        case "merits":
            return MeritModel()
        case "precedents":
            return PrecedentModel()
    return PLAIN
