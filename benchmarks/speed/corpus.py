"""Two corpora of memories, and their real embeddings, cached between runs."""

import functools
import hashlib
import json
import os
import random
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from graphmem.config import DEFAULT_MODEL
from graphmem.embedders.models import _model_file, load_model
from graphmem.embedders.protocol import Vectors

CACHE = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser() / "graphmem-benchmarks"

Corpus = Callable[..., list[str]]

TOPICS = 2000
ACTIONS = "restart escalate wait retry refund replace inspect reschedule notify cancel".split()  # noqa: SIM905

# Each domain: who reports, what about, and what is wrong with it. Words are separated by "|".
DOMAINS = [
    (
        "an engineer|the pager|a health check|the release bot|a developer|the dashboard",
        "payment service|search cluster|login page|message queue|build server|cache|load balancer|database "
        "replica|backup job|mobile app|email gateway|storage volume|certificate|scheduler|data pipeline",
        "times out|is out of memory|returns errors|keeps crashing|is very slow|lost its connection|filled "
        "the disk|rejects passwords|drops requests|failed to start|leaks threads|serves stale data",
    ),
    (
        "a customer|a buyer|the courier|a reseller|a gift recipient|the shop assistant",
        "laptop|winter jacket|coffee machine|bookshelf|bicycle|wedding ring|headset|garden hose|mattress|"
        "camera lens|board game|running shoe|vacuum cleaner|guitar|baby stroller",
        "arrived broken|was never delivered|has the wrong colour|was charged twice|is missing parts|smells "
        "odd|is too small|stopped working|was stolen|looks used|came late|costs more than listed",
    ),
    (
        "a passenger|the pilot|a travel agent|the gate crew|a tourist|a tour guide",
        "flight|night train|hotel room|rental car|ferry|suitcase|visa|boarding pass|airport shuttle|cruise|"
        "seat upgrade|museum ticket|connection|passport|ski pass",
        "was cancelled|is overbooked|is delayed by fog|went missing|has expired|shows the wrong name|was "
        "moved|cannot be found|needs a deposit|left early|was refused|is not refundable",
    ),
    (
        "the robot|a foreman|a sensor|the night guard|an inspector|a mechanic",
        "conveyor belt|forklift|gripper|battery|loading dock|freezer|pallet|welding arm|water pump|barcode "
        "scanner|crane|paint booth|air filter|boiler|drill",
        "is jammed|overheats|makes a grinding noise|is leaking oil|lost power|is out of line|vibrates|is "
        "blocked|has rusted|tripped the alarm|runs backwards|is nearly empty",
    ),
    (
        "a nurse|a patient|the pharmacist|a surgeon|a parent|the lab",
        "blood test|prescription|x-ray|appointment|insulin dose|wheelchair|referral|vaccine|allergy record|"
        "ambulance|heart monitor|bandage|insurance claim|diet plan|hearing aid",
        "is overdue|was mislabelled|is unreadable|was denied|is unavailable|needs a signature|was "
        "duplicated|is incomplete|causes pain|was sent elsewhere|looks abnormal|was forgotten",
    ),
    (
        "an accountant|the auditor|a tenant|the bank|a lawyer|a student",
        "invoice|tax return|mortgage|payroll run|contract|credit card|pension|wire transfer|budget|lease|"
        "scholarship|expense report|loan|receipt|donation",
        "does not add up|bounced|is in dispute|looks like fraud|was frozen|is past its deadline|uses the "
        "wrong currency|lacks approval|was paid twice|exceeds the limit|has a typo|was withdrawn",
    ),
]
PLACES = "Oslo|Lima|Tokyo|Cairo|Texas|Sydney|Berlin|Mumbai|Quebec|Nairobi|Seoul|Madrid|Alaska|Dublin|Hanoi"
TIMES = (
    "since Monday|after the storm|this morning|during the holidays|again|since the update|at midnight|"
    "for the third time|before the audit|last winter|after lunch|without warning"
)
SHAPES = (
    "{who} says the {what} in {place} {wrong} {time}",
    "the {what} {wrong} {time}, according to {who} in {place}",
    "{place}: {what} {wrong} {time}, reports {who}",
)


def sentences(count: int, seed: int, avoid: frozenset[str] = frozenset()) -> list[str]:
    """Distinct sentences that each tell a situation. A longer list starts with the shorter one."""
    draw = random.Random(seed)
    found: dict[str, None] = {}
    while len(found) < count:
        who, what, wrong, place, time = (
            draw.choice(words.split("|")) for words in (*draw.choice(DOMAINS), PLACES, TIMES)
        )
        sentence = draw.choice(SHAPES).format(who=who, what=what, wrong=wrong, place=place, time=time)
        if sentence not in avoid:
            found[sentence] = None
    return list(found)


def topics(count: int, seed: int, avoid: frozenset[str] = frozenset()) -> list[str]:
    """Distinct situations in many small topics: five words name the topic, and three are the text's own."""
    words, draw = _vocabulary(), random.Random(seed)
    names = [random.Random(f"topic {topic}").sample(words, 5) for topic in range(TOPICS)]
    found: dict[str, None] = {}
    while len(found) < count:
        text = "{} {} in the {} {} {}: {}, {} and {}".format(*draw.choice(names), *draw.sample(words, 3))
        if text not in avoid:
            found[text] = None
    return list(found)


CORPORA = {"sentences": sentences, "topics": topics}


@functools.cache
def _vocabulary() -> list[str]:
    """The whole words that the default model knows."""
    tokens = json.loads(Path(_model_file("tokenizer.json")).read_bytes())["model"]["vocab"]
    return sorted(token for token in tokens if re.fullmatch("[a-z]{5,}", token))


def embeddings(texts: list[str]) -> Vectors:
    """The default model's vectors. They are computed once, ten thousand to a file."""
    CACHE.mkdir(parents=True, exist_ok=True)
    parts = []
    for start in range(0, len(texts), 10_000):
        part = texts[start : start + 10_000]
        file = CACHE / f"{hashlib.sha256(repr(part).encode()).hexdigest()[:24]}.npy"
        if not file.exists():
            np.save(file, load_model(DEFAULT_MODEL).embed_batch(part))
        parts.append(np.load(file))
    return np.concatenate(parts)
