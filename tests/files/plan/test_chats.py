import pytest

from tests.support.chats import CAREFUL, HASTY, REFUND, actions, call, reply, result, user
from tests.support.logs import exported, load

OTHER = [user("Where is my parcel?"), reply("On its way.")]
PARTED = [*CAREFUL[:3], call("escalate"), result(), reply()]


def run(chat, id=None, **fields):
    return {"messages": chat, **fields} | ({} if id is None else {"id": id})


def stored(mem):
    return {e.id: (len(steps := e.steps()), steps[-1].final_reward) for e in mem.policy().episodes()}


def test_a_file_that_has_moved_on_adds_and_rates_only_what_is_new(mem):
    load(mem, [run(HASTY, 1, reward=1), run(CAREFUL[:3], 2, reward=1), run(OTHER, 3, reward=1)])
    first = mem.policy().episode("2").steps()[0].id
    later = [run(OTHER, 4), run(CAREFUL, 2), run(OTHER, 3, reward=0)]
    before, preview = exported(mem), load(mem, later, dry_run=True)
    assert exported(mem) == before
    report = load(mem, later)
    assert (report.added, report.already_present, report.changed, report.renamed) == (3, 2, 2, {})
    assert preview == report
    assert stored(mem) == {"1": (2, 1), "2": (3, 1), "3": (1, 0), "4": (1, None)}
    assert mem.policy().episode("2").steps()[0].id == first


def test_a_stored_run_whose_id_comes_again_gets_a_suffix_and_is_found_again(mem):
    load(mem, [run(CAREFUL, 1)])
    ((episode, id),) = load(mem, [run(OTHER, 1)]).renamed.items()
    assert (id, episode[:2]) == ("1", "1~")
    assert load(mem, [run(CAREFUL, 1, reward=1)]).renamed == {}
    assert stored(mem) == {episode: (3, 1), "1": (1, None)}


def test_requests_that_differ_only_past_their_start_are_different_runs(mem):
    for ending in "ab":
        load(mem, [run([user("x " * 200 + ending), reply("Yes")], 1)])
    assert len(stored(mem)) == 2


def test_an_edited_run_replaces_the_stored_one_from_there_and_says_so(mem):
    load(mem, [run(CAREFUL, 1)])
    assert "replace them" in load(mem, [run(PARTED, 1)]).notes[0]
    assert (stored(mem), actions(mem.policy().episode("1"))[1]) == ({"1": (3, None)}, "escalate")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (run(CAREFUL, 1, model="a"), run(PARTED, 1, model="b")),
        (run(CAREFUL, 1, trial=0), run(CAREFUL, 1, trial=1)),
        (run([reply("Hi"), *HASTY], 1), run([reply("Hi"), *OTHER], 1)),
        (run(CAREFUL), run(PARTED)),
    ],
    ids=["another model", "another trial", "the same greeting", "no id"],
)
def test_another_try_at_a_task_replaces_nothing(mem, first, second):
    for log in ([first], [second], [second, first]):
        load(mem, log)
        assert len(stored(mem)) == 1 + (log != [first])


def test_tries_that_share_an_id_in_one_file_all_stay_and_keep_their_ratings(mem):
    log = [run(CAREFUL, 1, reward=1), run(PARTED, 1, reward=0)]
    assert (load(mem, log).added, load(mem, log[::-1]).changed) == (6, 0)
    assert sorted(stored(mem).values()) == [(3, 0), (3, 1)]


def test_a_log_that_writes_a_chat_after_each_turn_stores_it_once(mem):
    log = [run(CAREFUL[:2], 1), run(CAREFUL, 1, reward=1), run(CAREFUL[:4], 1, reward=0)]
    assert (load(mem, log).added, load(mem, log).changed, stored(mem)) == (3, 0, {"1": (3, 1)})
    assert "came more than once" in load(mem, log).notes[0]


def test_runs_with_no_id_are_known_by_their_turns_and_equal_ones_stay_apart(mem):
    copies = [run(HASTY, reward=number) for number in range(20)]
    load(mem, [*copies, run(CAREFUL[:3])])
    report = load(mem, [run(OTHER), run(CAREFUL, reward=1), *copies, run(HASTY)])
    assert (report.added, report.changed, len(stored(mem))) == (5, 1, 23)


def test_a_default_reward_does_not_replace_a_stored_rating(mem):
    load(mem, [run(HASTY, 1), run(OTHER, 2)])
    mem.policy().episode("1").finish(1)
    load(mem, [run(HASTY, 1), run(OTHER, 2)], reward=0)
    assert stored(mem) == {"1": (2, 1), "2": (1, 0)}


def test_a_live_chat_and_its_log_continue_each_other(mem):
    mem.policy().record_chat(CAREFUL[:3], episode="1")
    assert load(mem, [run(CAREFUL, 1)]).added == 2
    mem.policy().record_chat([*CAREFUL, REFUND, reply()], episode="1")
    assert (load(mem, [run(CAREFUL, 1)]).changed, stored(mem)) == (0, {"1": (4, None)})


def test_an_episode_that_another_writer_begins_meanwhile_is_not_appended_to(mem):
    def meddle(stage, share):
        if (stage, share) == ("Storing", 0):
            mem.policy().record_chat(OTHER, episode="1")

    load(mem, [run(HASTY, 1)], progress=meddle)
    assert (stored(mem)["1"], sorted(stored(mem).values())) == ((2, None), [(1, None), (2, None)])


HEADER = "episode,state,action,reward,done\n"


@pytest.mark.parametrize("with_ids", [False, True])
def test_a_tables_episodes_have_their_own_ids_and_take_new_rows_and_rewards(mem, with_ids):
    def table(*rows):
        numbered = [f"{row},{row[0]}{row[2]}" for row in rows]
        return "\n".join([HEADER.strip() + ",id", *numbered]) if with_ids else HEADER + "\n".join(rows)

    load(mem, table("7,a,go,0,no", "8,a,stay,1,yes"))
    report = load(mem, table("8,a,stay,-1,yes", "7,a,go,0,no", "7,b,go,4,yes"))
    assert (report.added, report.already_present, sorted(stored(mem))) == (1, 2, ["7", "8"])
    assert {advice.action: advice.value for advice in mem.policy().rank_actions("a")} == {
        "go": 3.8,
        "stay": -1,
    }


def test_tables_that_each_count_from_1_lose_no_step_though_they_start_alike(mem):
    logs = [
        HEADER + rows for rows in ("1,a,go,0,no\n1,b,go,1,yes", "1,a,go,0,no\n1,c,go,0,yes", "1,a,go,0,yes")
    ]
    assert [load(mem, log).added for log in logs * 2] == [2, 2, 1, 0, 0, 0]
    assert sorted(stored(mem).values()) == [(1, None), (2, None), (2, None)]
