"""The part of `damage` for a server of tenants, of which one has the damaged store."""

import logging

from graphmem import AgentMemory, Step
from graphmem.server.config import ServerConfig
from graphmem.server.stores import TenantStores
from tests.server.clients import Client
from tests.server.tenancy import bearer, in_files

WORD = "zanzibar"
STATE = "the robot is in room 3"
QUERIES = [
    '{ rules(policy: "robot") { text action } }',
    '{ lessons(policy: "shop") { experience } }',
    f'{{ explain(policy: "robot", state: "{STATE}") }}',
    'mutation { teach(policy: "shop", text: "Be brief.") { id } }',
]


def fill_neighbour(memory):
    """The names and ids of the sample, with a word of its own in every text."""
    robot = memory.policy("robot")
    robot.record_steps([Step(STATE, f"go to {WORD}", 1, episode="walk-0", id="step-0")])
    robot.teach(f"Keep to {WORD}.")
    memory.experience.write("refund my order", f"Ask {WORD}.", id="lesson-0")
    memory.policy("shop").configure(lessons="experience")


def serve_beside_a_neighbour(data, folder, embedder):
    """Gives each failure. The neighbour must be answered as before, and the other never with its data."""
    logging.getLogger("graphmem").setLevel(logging.CRITICAL)
    damaged, sound = tenants = in_files(folder, "damaged", "sound", timeout=1, auto_analyze=False)
    damaged.store.path.write_bytes(data)
    with AgentMemory(sound.store, embedder) as memory:
        fill_neighbour(memory)
    settings = {"tenants": "tenants.csv", "log_requests": False}
    with (
        TenantStores(tenants, ServerConfig(**settings), embedder) as stores,
        Client.of(stores, **settings) as api,
    ):
        for query in QUERIES:
            before, own, after = (api.post(query, bearer(name)) for name in ("sound", "damaged", "sound"))
            if own.status_code == 500 or "INTERNAL_ERROR" in own.text or WORD in own.text:
                yield f"the damaged tenant got {own.text:.200}"
            if (
                before.text != after.text
                or "errors" in after.json()
                or (WORD in after.text) != (query[0] == "{")
            ):
                yield f"the sound tenant got {after.text:.200}"
