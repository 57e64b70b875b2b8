import pytest

from graphmem import AgentMemory, EmbedderMismatchError, MemoryConfig, Step, StoreUnavailableError
from graphmem.api.upkeep.model_switch import reembed
from tests.support.embedders import WordEmbedder
from tests.support.internals import core_of


def fill(mem):
    mem.policy().record_steps(
        [
            Step("disk is full", "clean", 1, next_state="lobby at nine", next_state_key="lobby"),
            Step("lobby at ten", "wait", 0, state_key="lobby"),
            Step(None, "guess", 0, state_key="no text", context={"desk": 1}),
        ]
    )
    mem.experience.write("rotate the keys", "use the vault")
    mem.policy().analyze(group_by="desk")


def vectors(mem):
    store = core_of(mem).store
    found = (store.vectors(policy, kind) for policy in mem.policies() for kind in ("state", "observation"))
    return {
        key: pytest.approx(vector, abs=1e-6)
        for keys, rows in found
        for key, vector in zip(keys, rows.tolist(), strict=True)
    }


@pytest.fixture
def moved(config, mem):
    fill(mem)
    with AgentMemory(config, WordEmbedder(dimension=64, salt=1)) as moved:
        yield moved


def test_the_store_becomes_what_the_new_model_would_have_written(mem, moved):
    reembed(core_of(moved))
    with AgentMemory(MemoryConfig(path=":memory:"), WordEmbedder(dimension=64, salt=1)) as fresh:
        fill(fresh)
        assert {key: vector.expected for key, vector in vectors(moved).items()} == vectors(fresh)
    assert moved.policy().best_action("the disk is full").action == "clean"
    assert moved.policy().analysis().group_by == "desk"
    with pytest.raises(EmbedderMismatchError):
        mem.record_reward("printer is jammed", "open", 1)


def test_an_analysis_is_made_again_even_if_its_groups_were_erased(mem, moved):
    mem.policy().delete_where(context={"desk": 1})
    reembed(core_of(moved))
    assert moved.policy().analysis().steps == 2


def test_interrupted_it_leaves_the_old_model_working_and_can_be_run_again(mem, moved):
    def interrupt(stage, share):
        if share == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        reembed(core_of(moved), interrupt)
    assert mem.policy().best_action("the disk is full").action == "clean"
    mem.record_reward("printer is jammed", "open", 1)
    reembed(core_of(moved))
    assert moved.policy().best_action("the printer is jammed").action == "open"


def test_a_write_in_between_keeps_the_store_on_its_old_model(mem, moved):
    with pytest.raises(StoreUnavailableError, match="Stop the writers"):
        reembed(core_of(moved), lambda stage, share: mem.record_reward("printer is jammed", "open", 1))
    assert mem.policy().best_action("the printer is jammed").action == "open"
