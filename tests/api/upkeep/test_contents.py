"""Values that a database lets pass: after a flipped bit, or an edit by hand."""

import io

import pytest

from graphmem import (
    AgentMemory,
    InvalidInputError,
    Step,
    StoreError,
    backup_store,
    diagnose,
    restore_store,
    salvage_store,
)
from graphmem.store.documents import Batch
from tests.support.chats import CAREFUL
from tests.support.embedders import WordEmbedder
from tests.support.files import run_sql
from tests.support.internals import core_of
from tests.support.logs import exported
from tests.support.stores import driver


@pytest.fixture
def policy(policy):
    policy.record_steps([Step("disk is full", "clean", 1, id="a"), Step("fan is loud", "oil", 1, id="b")])
    return policy


def edit(config, sql, aql):
    if config.arango:
        with driver(config.arango) as db:
            db.aql.execute(aql)
    else:
        run_sql(config.path, sql)


def troubles(config, **options):
    found = diagnose(config, WordEmbedder(), **options)
    return {finding.check: finding for finding in found if finding.status == "failure"}


@pytest.mark.parametrize("value", ["context = '{'", "reward = 1e300", "valid_actions = '[1]'", "uses = 'x'"])
def test_a_value_that_cannot_be_right_is_graphmems_error_and_the_rest_is_salvaged(config, policy, value):
    changes = value.replace(" =", ":")
    edit(config, f"UPDATE nodes SET {value} WHERE id = 'a'", f"UPDATE 'a' WITH {{{changes}}} IN reward_nodes")
    with AgentMemory(config, WordEmbedder()) as mem, pytest.raises(StoreError, match="--salvage"):
        exported(mem)
    assert "--salvage" in troubles(config, repair=True)["nodes"].cure
    report = salvage_store(config, out := io.BytesIO())
    assert (report.nodes, len(report.lost)) == (1, 1) and b"fan is loud" in out.getvalue()


def test_damaged_settings_are_named_and_salvaged_as_the_defaults(config, policy):
    aql = "UPDATE 'default' WITH {settings: {discounu: '0.5'}} IN policy_heads"
    edit(config, """UPDATE policies SET settings = '{"discounu": 0.5}'""", aql)
    with AgentMemory(config, WordEmbedder()) as mem, pytest.raises(StoreError, match="settings of 'default'"):
        mem.policy().best_action("disk is full")
    report = salvage_store(config, io.BytesIO())
    assert report.nodes == 2 and "now the defaults" in report.lost[0]


@pytest.mark.parametrize(
    ("sql", "aql"),
    [
        ("DELETE FROM vectors WHERE kind = 0", "REMOVE v"),
        (
            f"UPDATE vectors SET data = x'{'ffffff7f' * 128}' WHERE kind = 0",
            "UPDATE v WITH {[CONCAT('embedding_', v.space)]: [1e30]}",
        ),
    ],
    ids=["lost", "damaged"],
)
def test_doctor_embeds_again_what_has_no_sound_vector(config, policy, sql, aql):
    edit(config, sql, f"FOR v IN state_vectors {aql} IN state_vectors")
    assert (
        policy.best_action("disk is full").action == "clean" and policy.best_action("the full disk") is None
    )
    assert "2 of 'default'" in troubles(config)["vectors"].detail
    assert troubles(config, repair=True) == troubles(config) == {}
    assert policy.best_action("the disk is full").action == "clean"


def test_doctor_mends_a_turns_damaged_vector_and_makes_none_that_no_search_has_needed(config, mem, policy):
    policy.record_chat(CAREFUL, episode="chat", reward=1)
    sql = f"UPDATE vectors SET data = x'{'ffffff7f' * 128}' WHERE kind = 0"
    aql = "UPDATE v WITH {[CONCAT('embedding_', v.space)]: [1e30]}"
    edit(config, sql, f"FOR v IN state_vectors {aql} IN state_vectors")
    assert "3 of 'default'" in troubles(config)["vectors"].detail
    assert troubles(config, repair=True) == troubles(config) == {}
    assert len(core_of(mem).store.vectors("default", "state")[0]) == 3


def test_doctor_makes_a_damaged_analysis_again(config, mem, policy):
    store = core_of(mem).store
    store.commit(Batch(policy="default", base=store.head("default"), analysis=b"PK and then nonsense"))
    if config.arango:
        edit(config, "", "FOR a IN analyses UPDATE a WITH {data: 'x'} IN analyses")
    assert troubles(config) == {} and policy.analysis() is None
    assert troubles(config, repair=True) == {} and policy.analysis().steps == 2


def test_arangodb_is_pointed_to_its_own_tools(config, mem, tmp_path):
    if not config.arango:
        pytest.skip("The embedded store has backups")
    for call in (lambda: backup_store(mem, tmp_path / "b"), lambda: restore_store(config, tmp_path / "b")):
        with pytest.raises(InvalidInputError, match="arangodump"):
            call()
