from graphmem import Step


def test_statistics_count_what_a_policy_holds(mem, policy):
    policy.record_steps([Step("s", "a", 1, episode="1"), Step("t", "a", 3, episode="1"), Step("s", "b", -1)])
    found = policy.statistics()
    assert (found.total, found.states, found.episodes, found.unique_actions) == (3, 2, 1, 2)
    assert (found.min_reward, found.avg_reward, found.max_reward) == (-1, 1, 3)
    assert found.actions == mem.reward.get_action_stats()


def test_an_analysis_is_due_just_when_statistics_call_it_missing_or_outdated(mem, policy):
    for status in ("missing", "outdated"):
        policy.record_steps([Step("s", "a", 1, context={"task": 1})] * 4)
        assert policy.statistics().analysis == status
        assert policy.analyze_if_due().group_by == ("task" if status == "outdated" else None)
        assert policy.statistics().analysis == "current" and policy.analyze_if_due() is None
        policy.analyze(group_by="task")


def test_lessons_need_no_analysis(mem):
    mem.experience.write("intent", "lesson")
    lessons = mem.policy("experience")
    assert lessons.statistics().analysis is None and lessons.analyze_if_due() is None
