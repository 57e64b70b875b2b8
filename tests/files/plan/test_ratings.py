import pytest

from graphmem import InvalidInputError
from tests.support import spans
from tests.support.chats import CAREFUL, HASTY
from tests.support.formats import parquet, workbook
from tests.support.logs import exported, json_lines, load, stream

RUNS = [{"id": "run-a", "messages": CAREFUL}, {"id": 7, "messages": HASTY}]
RATINGS = {
    "plain": "id,reward\nrun-a,0.5\n7,0\n",
    "from Excel": "Ratings;\n\nConversation ID;Score;Note\n RUN-A ;0,5;fine\n;;\n7,0;Failure;\n".encode(
        "utf-16"
    ),
    "a database's": "id,session_id,user_id,rating\n7,run-a,1,0.5\n8,7,1,0\n9,7,2,0\n10,7,3,\n",
    "any name for the id": "Ticket\tStars\nrun-a\t.5\n7\t0\n",
    "a JSON object": {"run-a": 0.5, "7": 0},
    "a JSON object of objects": {"run-a": {"score": 0.5}, "7": {"score": False}},
    "JSON Lines": json_lines([{"episode": "run-a", "reward": 0.5}, {"episode": 7, "reward": 0}]),
    "a workbook": workbook(rated=[["id", "reward"], ["run-a", 0.5], [7, 0]]),
    "Parquet": parquet([{"id": "run-a", "reward": 0.5}, {"id": "7", "reward": 0.0}]),
}


def ratings(mem):
    return {episode.id: episode.steps()[-1].final_reward for episode in mem.policy().episodes()}


def rate(mem, table, log=None, **options):
    return load(mem, log, rewards=stream(table), **options)


@pytest.mark.parametrize("name", RATINGS)
@pytest.mark.parametrize("is_alone", [False, True], ids=["with its log", "alone"])
def test_ratings_are_joined_as_people_save_them(mem, name, is_alone):
    if is_alone:
        load(mem, RUNS, reward=9)
    report = rate(mem, RATINGS[name], None if is_alone else RUNS)
    assert (ratings(mem), report.ratings, report.unmatched) == ({"run-a": 0.5, "7": 0}, 2, [])


def test_ids_that_match_nothing_are_named_and_a_dry_run_changes_nothing(mem):
    load(mem, RUNS)
    before, report = exported(mem), rate(mem, "id,reward\n7,1\nlost,1\n", dry_run=True)
    assert (report.changed, report.unmatched, exported(mem)) == (1, ["lost"], before)


def test_they_come_before_the_logs_own_and_before_both_options(mem):
    log, table = (
        [RUNS[0] | {"reward": 1}, RUNS[1], {"id": "c", "messages": HASTY}],
        "id,reward\nrun-a,0\n7,3\n",
    )
    assert rate(mem, table, log, skip_unrated=True).unrated == 1
    assert ratings(mem) == {"run-a": 0, "7": 3}
    rate(mem, table, log, reward=-1)
    assert ratings(mem) == {"run-a": 0, "7": 3, "c": -1}


def test_the_id_is_that_of_the_imported_run_though_another_held_it(mem):
    load(mem, [{"id": 7, "messages": CAREFUL, "reward": 0}])
    (suffixed,) = rate(mem, "id,reward\n7,1\n", RUNS[1:]).renamed
    assert ratings(mem) == {"7": 1, suffixed: 0}


@pytest.mark.parametrize("is_alone", [False, True])
def test_a_traces_id_or_a_runs_fields_name_it_too(mem, is_alone):
    tries = [{"task_id": 3, "trial": trial, "messages": HASTY} for trial in (0, 1)]
    for log, table in [
        (tries, "task_id,trial,reward\n3,1,5\n"),
        (spans.request(spans.traced(session="s")), f"trace_id,reward\n{spans.trace_id(1).upper()},6\n"),
    ]:
        if is_alone:
            load(mem, log)
        rate(mem, table, None if is_alone else log)
    assert list(ratings(mem).values()) == [6, 5, None]
    with pytest.raises(InvalidInputError, match="row 2: '3' fits 2 episodes"):
        rate(mem, "task_id,reward\n3,1\n")


def test_swe_benchs_report_is_a_table_of_ratings(mem):
    rate(mem, {"total_instances": 2, "resolved_ids": ["run-a"], "unresolved_ids": ["7"]}, RUNS)
    assert ratings(mem) == {"run-a": 1, "7": 0}


@pytest.mark.parametrize(
    "log", ["episode,state,action\n1,a,go\n1,b,go\n", "id,episode,state,action\nx,1,a,go\ny,1,b,go\n"]
)
def test_a_tables_episodes_get_theirs_as_a_late_reward(mem, log):
    for rating in (2, 4):
        rate(mem, f"episode,reward\n1,{rating}\n", log)
        assert (ratings(mem), mem.policy().best_action("a").value) == ({"1": rating}, 0.95 * rating)


def test_the_rating_reaches_the_lessons_that_the_chat_was_shown(mem):
    mem.experience.write(HASTY[0]["content"], "Look up the order first")
    mem.policy().advise(HASTY, episode="7", lessons="experience")
    rate(mem, "id,reward\n7,1\n")
    assert mem.experience.retrieve(HASTY[0]["content"])[0].q > 0.5


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("id,reward\n7,1\n7,0\n", "row 3: '7' has another rating in --rewards, row 2"),
        ("id,reward\n7,great\n", "--rewards, row 2, column 'reward': 'great'"),
        ("id,reward\n,1\n", "needs an id"),
        ("id,csat\n7,1\n", "--map rating=COLUMN"),
        ("run-a,1\n7,0\n", "needs a header"),
        ("id,reward\n", "no ratings"),
    ],
)
def test_bad_ratings_are_named_and_nothing_is_stored(mem, table, cause):
    with pytest.raises(InvalidInputError, match=cause):
        rate(mem, table, RUNS)
    assert mem.policies() == []


def test_map_names_their_columns(mem):
    rate(mem, "who,what,csat\nme,7,4\n", RUNS, columns={"rating": "csat", "rating_id": "what"})
    assert ratings(mem) == {"run-a": None, "7": 4}
