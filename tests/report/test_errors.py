from tests.support.chats import call, reply, result, store, together, user


def failing(error, *then):
    return [user("Book a table"), call("book", day="x"), result(error, is_error=True), *then, reply()]


def test_errors_that_differ_in_names_and_numbers_are_one_with_what_got_past_them(policy):
    mended = [call("sign_in"), result(), call("book", day="x"), result()]
    ids = store(
        policy,
        *[
            (failing(f"Session s{n}7 of '{name}' expired after {n} min", *mended), 1)
            for n, name in enumerate(["Ann Lee", "Bo"])
        ],
        (failing("Session 9 of 'Cy' expired after 4 min", call("weather"), result()), 0),
        *[(failing(f"There is no table in {town} today"), 0) for town in ("paris", "rome", "oslo", "bern")],
        (failing("Only this once"), 0),
    )
    towns, sessions = policy.report().errors
    assert (towns.episodes, towns.recovered, towns.fix) == (4, 0, None)
    assert (sessions.action, sessions.count, sessions.episodes, sessions.recovered) == ("book", 3, 3, 2)
    assert sessions.fix.startswith("Of those, 2 next called `sign_in`") and sessions.examples[0] in ids[:2]
    found = policy.find_episodes(having=sessions.key).episodes
    assert [(each.id, each.step) for each in found] == [(id, 0) for id in ids[2::-1]]


def test_a_call_that_later_works_got_past_it_with_no_rating(policy):
    policy.configure(examples="full")
    chat = failing(
        "Bad day", call("book", day="y"), result("Bad day", is_error=True), call("book", day="z"), result()
    )
    store(policy, (chat, None), (chat, None))
    (error,) = policy.report().errors
    assert (error.count, error.episodes, error.recovered) == (4, 2, 2)
    assert error.fix == 'Of those, 2 next called `book` again, with other arguments. Example: {"day": "z"}'


def test_among_parallel_calls_the_one_that_failed_is_named(policy):
    policy.configure(examples="full")
    chat = [user("Both"), together(call("a"), call("b")), result(), result("Error: down"), reply()]
    store(policy, (chat, 0), (chat, 0))
    assert [error.description for error in policy.report().errors] == ["`b` fails: Error: down"]
