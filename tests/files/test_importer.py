import gc
import itertools
import signal
import subprocess
import sys
import tracemalloc

import pytest

from graphmem import AgentMemory, ConflictError, InvalidInputError, MemoryConfig, export_file, import_file
from graphmem.files.precheck import checked_files
from graphmem.files.readers.reader import Options
from graphmem.files.scratch import parts as staging
from tests.support.embedders import WordEmbedder
from tests.support.logs import exported, json_lines, load, read, undated
from tests.support.stores import environment

INTERLEAVED = "episode,state,action,reward,done\n1,a,go,0,no\n2,a,stay,0,no\n1,b,go,5,yes\n2,c,go,-5,yes\n"


def long_log(rows):
    lines = (f"{i % 3}-{i // 30},room {i % 17},go {i % 4},{i % 5},{1_700_000_000 + i}\n" for i in range(rows))
    return "episode,state,action,reward,timestamp\n" + "".join(lines)


def total(mem, policy="default"):
    return mem.reward.get_policy_summary(policy)["total"]


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(staging, "BATCH", 2)


def test_interleaved_episodes_are_linked_in_order_across_batches(mem, small_batches):
    report = load(mem, INTERLEAVED)
    assert (report.steps, report.episodes, report.states, report.added) == (4, 2, 3, 4)
    assert {a.action: a.value for a in mem.policy().rank_actions("a")} == {"go": 4.75, "stay": -4.75}


def test_a_done_column_alone_divides_a_log_into_episodes(mem):
    assert load(mem, "obs,action,reward,done\na,go,0,0\nb,go,2,1\nc,go,9,1\n").episodes == 2
    assert mem.policy().best_action("a").value == 1.9


def test_every_field_of_a_step_has_its_column():
    (node,) = read(
        "id,obs,state_key,action,reward,next_obs,next_state_key,done,truncated,episode,valid_actions,outcome,"
        "context,note\n"
        """7,s,k,a,2,t,j,1,1,e,"['b', 'a']",fine,"{""x"": 1}",007\n"""
    )
    assert (node.id, node.state, node.state_key, node.next_state, node.next_state_key) == (
        "7",
        "s",
        "k",
        "t",
        "j",
    )
    assert (node.terminated, node.truncated, node.episode, node.outcome) == (False, True, "e", "fine")
    assert (node.valid_actions, node.context) == (["a", "b"], {"x": 1, "note": "007"})


def test_json_values_keep_their_types_and_numbers_may_be_states():
    (node,) = read([{"obs": [0, 1.5], "action": 2, "reward": True, "taskId": 10**25, "info": {"p": 0.5}}])
    assert (node.state, node.action, node.reward) == ("[0, 1.5]", "2", 1)
    assert node.context == {"taskId": 10**25, "info": {"p": 0.5}}


def test_map_names_any_column_frees_one_and_reaches_into_json():
    row = {"Where": "s", "state": "CA", "action": "a", "id": 1, "info": {"score": 3}}
    (node,) = read([row], columns={"state": "where", "id": "", "reward": "info.score"})
    assert (node.state, node.reward, node.context["state"], node.context["id"]) == ("s", 3, "CA", 1)


@pytest.mark.parametrize(("columns", "cause"), [({"stat": "x"}, "one of state"), ({"outcome": "x"}, "'x'")])
def test_a_mistyped_map_is_refused(columns, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read(INTERLEAVED, columns=columns)


def test_a_dry_run_shows_the_columns_and_stores_nothing(mem):
    report = load(mem, "Obs,Action,Reward,Who\ns,a,1,me\n", dry_run=True)
    assert report.columns == {"Obs": "state", "Action": "action", "Reward": "reward", "Who": "context.who"}
    assert (report.added, mem.policies()) == (1, [])


def test_an_import_ends_with_an_analysis(mem):
    stages = []
    load(mem, INTERLEAVED, analyze=True, progress=lambda stage, share: stages.append(stage))
    assert mem.policy().analysis().steps == 4
    assert {"Checking", "Storing"} < set(stages)


def test_a_bad_last_row_stores_nothing(mem, small_batches):
    with pytest.raises(InvalidInputError, match=r"row 6.*--skip-bad-rows"):
        load(mem, INTERLEAVED + "3,a,go,oops,no\n")
    assert mem.policies() == []


@pytest.mark.parametrize("bad", ["1,b,go,?", "1,b,go,0,5"])
def test_skipped_rows_are_reported_and_no_transition_bridges_the_gap(mem, bad):
    log = f"episode,state,action,reward\n1,a,go,0\n{bad}\n1,c,go,0\n1,d,,0\n"
    report = load(mem, log, skip_bad_rows=True)
    assert [message[:5] for message in report.bad_rows] == ["row 3", "row 5"]
    assert (total(mem), [move.next_state for move in mem.policy().successors("a")]) == (2, [None])


def test_a_second_import_adds_only_what_the_file_has_gained(mem):
    load(mem, long_log(20))
    assert (load(mem, long_log(20)).added, load(mem, long_log(45)).already_present) == (0, 20)
    with AgentMemory(MemoryConfig(path=":memory:"), WordEmbedder()) as at_once:
        load(at_once, long_log(45))
        assert sorted(exported(mem).splitlines()) == sorted(exported(at_once).splitlines())


def test_the_recipe_for_ids_never_changes():
    assert read("state,action,reward\na,go,0\nb,go,5\n")[1].id == "746b8270ee9a10d9e198867cfa734f52"
    assert read([RUN])[0].episode == "run-0ee15b9261e6c4dd"


def test_equal_rows_stay_two_observations_and_each_policy_gets_its_own(mem):
    for policy in ("one", "two"):
        load(mem, "state,action,reward\ns,a,1\ns,a,1\n", policy=policy)
        assert total(mem, policy) == 2


def test_two_files_episodes_of_one_name_stay_apart(mem):
    load(mem, "episode,state,action,reward\n1,a,go,0\n")
    load(mem, "episode,state,action,reward\n1,b,go,0\n")
    assert [len(episode.steps()) for episode in mem.policy().episodes()] == [1, 1]


def test_an_id_that_other_content_holds_stops_the_import_before_its_first_batch(mem, small_batches):
    load(mem, "id,state,action,reward\n9,s,a,1\n")
    log = "id,state,action,reward\n1,s,a,1\n2,s,a,1\n1,s,a,1\n3,s,a,1\n9,s,b,1\n"
    with pytest.raises(InvalidInputError, match=r"row 6: the id '9'.*--map id="):
        load(mem, log)
    with pytest.raises(InvalidInputError, match="row 6: the id '2' is also an earlier row's"):
        load(mem, log.replace("9,", "2,"))
    assert total(mem) == 1
    report = load(mem, log, skip_bad_rows=True)
    assert (report.added, report.already_present, len(report.bad_rows), total(mem)) == (3, 1, 1, 4)


KILLED_HALFWAY = """
import os, signal, sys
from graphmem import AgentMemory, import_file
from graphmem.files.scratch import parts as staging
from tests.support.embedders import WordEmbedder

def die(stage, share):
    if stage == "Storing" and share >= 0.5:
        os.kill(os.getpid(), signal.SIGKILL)

staging.BATCH = 25
import_file(AgentMemory(embedder=WordEmbedder()), sys.argv[1], progress=die)
"""


def test_an_import_killed_halfway_and_run_again_equals_a_clean_one(
    config, mem, tmp_path, monkeypatch, request
):
    (path := tmp_path / "log.csv").write_text(long_log(100))
    for name, value in environment(config).items():
        monkeypatch.setenv(name, value)
    killed = subprocess.run([sys.executable, "-c", KILLED_HALFWAY, path], cwd=request.config.rootpath)
    assert killed.returncode == -signal.SIGKILL
    assert import_file(mem, path).already_present == 60
    with AgentMemory(MemoryConfig(path=":memory:"), WordEmbedder()) as clean:
        import_file(clean, path)
        assert exported(mem) == exported(clean)


def test_a_long_import_writes_growing_batches_and_stores_the_same(mem, tmp_path, monkeypatch):
    (path := tmp_path / "log.csv").write_text(long_log(200))
    with AgentMemory(MemoryConfig(path=":memory:"), WordEmbedder()) as at_once:
        import_file(at_once, path, policy="a", analyze=False)
        import_file(at_once, path, policy="b", analyze=False)
        expected = exported(at_once)
        export_file(at_once, backup := tmp_path / "backup.jsonl")
    monkeypatch.setattr(staging, "BATCH", 2)
    stored = []

    def watch(stage, share):
        if stage == "Storing":
            stored.append(total(mem, "a"))

    import_file(mem, path, policy="a", analyze=False, progress=watch)
    sizes = [after - before for before, after in itertools.pairwise(stored)]
    assert (sizes[0], sum(sizes)) == (2, 200)
    assert 10 <= max(sizes) <= 15  # Five parts, each of which may end in one more step of its episode.
    import_file(mem, backup)
    assert exported(mem) == expected


def test_the_readers_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "BATCH", 50)

    def held_at_the_end(rows):
        (path := tmp_path / "log.csv").write_text(long_log(rows))
        tracemalloc.start()
        try:
            with checked_files(path, Options()):
                gc.collect()  # It also empties Python's free lists.
                return tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()

    held_at_the_end(10)
    assert held_at_the_end(1000) < held_at_the_end(100) + 50_000


def test_an_empty_reward_is_zero_on_the_way_and_unrated_at_the_end():
    log = "episode,state,action,reward,done\n1,a,go,,no\n1,b,go,3,yes\n2,a,go,,no\n2,b,go,,yes\n"
    with pytest.raises(InvalidInputError, match=r"row 5, column 'reward'.*--reward N.*--skip-unrated"):
        read(log)
    assert [node.reward for node in read(log, reward=-1)] == [0, 3, 0, -1]
    assert [node.reward for node in read(log, skip_unrated=True)] == [0, 3, 0]


@pytest.mark.parametrize("log", ["state,action,points\ns,a,3\n", "episode,state,action,points\n1,s,a,3\n"])
def test_a_table_with_no_reward_column_is_not_read_as_zeros(log):
    with pytest.raises(InvalidInputError, match="--map reward=COLUMN"):
        read(log)
    assert read(log, reward=1)[0].reward == 1


def test_a_reward_that_only_a_later_row_of_json_has_still_counts():
    rows = [
        {"episode": 1, "state": "a", "action": "go"},
        {"episode": 1, "state": "b", "action": "go", "reward": 3},
    ]
    assert [node.reward for node in read(rows)] == [node.reward for node in read(rows, reward=9)] == [0, 3]


def test_rows_can_be_lessons(mem):
    load(
        mem,
        "task,plan,utility,episode\nfree space,delete logs,0.8,1\nrotate keys,ask,,1\n",
        kind="experience",
    )
    found = [mem.experience.retrieve(intent)[0] for intent in ("free space", "rotate keys")]
    assert [(x.experience, x.q, x.initial_q) for x in found] == [("delete logs", 0.8, 0.8), ("ask", 0.5, 0.5)]
    with pytest.raises(ConflictError, match="holds lessons"):
        load(mem, INTERLEAVED, policy="experience", dry_run=True)


CHAT = [
    {"role": "system", "content": "Be kind"},
    {"role": "user", "content": "Cancel it"},
    {"role": "assistant", "tool_calls": [{"function": {"name": "cancel", "arguments": '{"order": 3}'}}]},
    {"role": "tool", "content": "cancelled"},
    {"role": "assistant", "content": "Done"},
]
RUN = {"task_id": 7, "reward": 1, "system": "Be kind", "info": {"big": [1]}, "messages": CHAT}
UNRATED = {"task_id": 8, "messages": CHAT}


def test_a_run_is_an_episode_whose_steps_carry_its_plain_fields(mem):
    report = load(mem, [RUN, RUN | {"reward": "failure"}])
    assert (report.steps, report.episodes, report.total_reward) == (4, 2, 1)
    assert [
        (step.action, step.final_reward, step.context) for step in mem.policy().episodes()[1].steps()
    ] == [
        ("cancel", None, {"task_id": 7, "arguments": {"order": 3}}),
        ("respond", 1, {"task_id": 7, "reply": "Done"}),
    ]


def test_runs_may_come_as_a_list_as_lines_or_alone():
    expected = undated(read([RUN]))
    assert undated(read(RUN)) == undated(read({"runs": [RUN]})) == expected
    assert undated(read(json_lines([RUN, RUN])))[:2] == expected
    renamed = {{"messages": "log", "reward": "grade"}.get(key, key): value for key, value in RUN.items()}
    assert undated(read([renamed], columns={"messages": "log", "reward": "grade"})) == expected
    for bare in (CHAT, [CHAT], json_lines(CHAT)):
        assert [step.action for step in read(bare, reward=1)] == ["cancel", "respond"]


def test_an_unrated_run_is_stored_as_neither_success_nor_failure(mem):
    report = load(mem, [RUN, UNRATED])
    assert (report.unrated, report.ratings, report.added) == (1, 1, 4)
    last = mem.policy().episodes()[0].steps()[-1]
    assert (last.final_reward, last.terminated) == (None, False)
    assert [step.final_reward for step in read([RUN, UNRATED], reward=0.25)] == [None, 1, None, 0.25]


def test_rating_a_skipped_run_later_adds_that_run_alone(mem):
    assert load(mem, [UNRATED, RUN], skip_unrated=True).unrated == 1
    report = load(mem, [UNRATED | {"reward": 0}, RUN])
    assert (report.added, report.already_present) == (2, 2)


def test_a_bad_run_is_skipped_whole(mem):
    bad = RUN | {"messages": [*CHAT, {"role": "robot"}]}
    report = load(mem, [bad, RUN | {"messages": CHAT[:2]}, RUN], skip_bad_rows=True)
    assert total(mem) == 2
    assert "row 1, column 'messages': messages[5].role" in report.bad_rows[0]
    assert "no assistant turn" in report.bad_rows[1]
