from graphmem import Step
from tests.support.chats import reply, store, user

PREAMBLE = "You are a careful engineer.\nFollow the rules of the repository, and explain each change. " * 20
TASKS = ["Mend the parser", "Speed up the printer", "Delete the cache"]


def titles(policy, **filters):
    return [each.title for each in policy.find_episodes(**filters).episodes][::-1]


def test_a_preamble_gives_way_to_what_sets_each_episode_apart_also_in_a_list_of_one(policy):
    store(policy, *[([user(PREAMBLE + task), reply()], 1) for task in TASKS], ([user("Hi"), reply()], 1))
    expected = [f"You are a careful engineer. … {task}" for task in TASKS]
    assert titles(policy) == [*expected, "Hi"]
    assert titles(policy, text="printer") == expected[1:2]


def test_a_greeting_is_followed_by_the_request_and_a_short_shared_start_stays(policy):
    store(policy, *[([user("Hello there!"), reply("Yes?"), user(task), reply()], 1) for task in TASKS])
    assert titles(policy) == [f"Hello there! / {task}" for task in TASKS]


def test_a_planners_states_lose_their_preamble_too(policy):
    policy.record_steps(Step(PREAMBLE + task, "go", episode=task) for task in TASKS)
    assert [title.partition(" … ")[2] for title in titles(policy)] == TASKS
