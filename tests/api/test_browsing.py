import pytest

from graphmem import GraphmemError, Step


@pytest.fixture
def chain(policy):
    policy.record_steps(Step(f"s{n}", "go", n, episode="walk", id=f"n{n}") for n in range(4))


pytestmark = pytest.mark.usefixtures("chain")


def test_policies_are_listed_with_their_kind_and_settings(mem, policy):
    mem.experience.write("intent", "lesson")
    mem.policy("bare").configure(discount=0.5)
    listed = mem.list_policies()
    assert [(each.name, each.kind, each.written, each.settings.discount) for each in listed] == [
        ("bare", None, 0, 0.5),
        ("default", "steps", 4, 0.95),
        ("experience", "experience", 1, 0.95),
    ]
    assert policy.info() == listed[1] and mem.policy("absent").info() is None
    mem.reward.delete("n0")
    assert policy.info().revision != listed[1].revision


def test_many_nodes_and_episodes_come_in_one_call(mem, policy):
    assert mem.reward.retrieve_many(["n1", "absent", "n1"]) == {"n1": mem.reward.retrieve("n1")}
    assert policy.steps_of(["walk", "absent"]) == {"walk": policy.episode("walk").steps(), "absent": []}
    assert policy.count_episodes() == 1
    assert policy.episode("walk").exists() and not policy.episode("absent").exists()


def test_a_page_goes_on_after_a_node_that_was_deleted(mem):
    *_, (key, last) = mem.reward.page("default", limit=2).items()
    mem.reward.delete(last.id)
    assert [node.id for node in mem.reward.page("default", after=key).values()] == ["n1", "n0"]


def test_a_walk_goes_either_way_and_gives_up_past_its_bound(mem):
    def reached(**options):
        found = mem.reward.walk(["n1", "n3"], depth=2, **options)
        return found and {id: [node.id for node in nodes] for id, nodes in found.items()}

    assert reached() == {"n1": ["n2", "n3"], "n3": []}
    assert reached(backward=True, max_nodes=3) == {"n1": ["n0"], "n3": ["n2", "n1"]}
    assert reached(backward=True, max_nodes=2) is None


def test_a_patch_changes_only_the_fields_given(mem):
    mem.reward.patch("n1", outcome="done")
    patched = mem.reward.patch("n1", reward=9)
    assert (patched.state, patched.outcome, patched.reward) == ("s1", "done", 9)
    assert mem.reward.retrieve("n1") == patched


def test_a_bad_call_names_its_field_and_changes_nothing(mem, policy):
    before = policy.info()
    for field, call in [
        ("ids", lambda: mem.reward.retrieve_many("n1")),
        ("ids", lambda: mem.reward.walk([5])),
        ("max_nodes", lambda: mem.reward.walk(["n1"], max_nodes=-1)),
        ("after", lambda: mem.reward.page("default", after="n1")),
        ("episodes", lambda: policy.steps_of("walk")),
        ("id", lambda: mem.reward.patch("absent", reward=1)),
        ("reward", lambda: mem.reward.patch("n1", reward="high")),
        ("episode", lambda: mem.reward.patch("n1", episode="another")),
    ]:
        with pytest.raises(GraphmemError, match=field) as raised:
            call()
        assert raised.value.field == field
    assert policy.info() == before
