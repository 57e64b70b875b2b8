from tests.support.chats import CAREFUL, HASTY, REFUND, call, reply, result, store, user

RECORD = """mutation ($chat: JSON!, $reward: Float) {
  recordChat(messages: $chat, episode: "e", reward: $reward, context: {plan: "gold"}) {
    id steps { action finalReward context } } }"""
ADVISE = 'mutation ($chat: JSON!) { advise(messages: $chat, episode: "new", validActions: ["find_order"]) }'
JUDGE = """query ($chat: JSON!) {
  judge(messages: $chat) { value usual reasons reliable similar { episode rating } } }"""


def test_a_chat_sent_again_is_stored_once_with_its_rating(api):
    api(RECORD, chat=HASTY[:2])
    episode = api(RECORD, chat=HASTY, reward=1)
    assert api(RECORD, chat=HASTY) == episode
    assert [(s["action"], s["finalReward"], s["context"]["plan"]) for s in episode["steps"]] == [
        ("send_voucher", None, "gold"),
        ("respond", 1, "gold"),
    ]


def test_advice_and_judgements_are_pythons(api, policy):
    assert (api(JUDGE, chat=HASTY), api(ADVISE, chat=[REFUND])) == (None, "")
    store(policy, *[(CAREFUL, 1), (HASTY, 0)] * 3)
    assert (
        api(ADVISE, chat=[REFUND]) == policy.advise([REFUND], episode="x", valid_actions=["find_order"]) != ""
    )
    judged = policy.judge(HASTY)
    assert api(JUDGE, chat=HASTY) == {
        **{name: getattr(judged, name) for name in ("value", "usual", "reasons", "reliable")},
        "similar": [each._asdict() for each in judged.similar],
    }
    assert api("mutation { analyzePolicy { judge { runs tasks } } }") == {"judge": {"runs": 6, "tasks": 1}}


def test_examples_are_a_setting(api, policy):
    assert api("mutation { configurePolicy(examples: NONE) { examples } }") == {"examples": "NONE"}
    assert policy.configure().examples == "none"


def test_only_what_is_stored_whole_has_a_limit(serving, policy):
    api = serving(max_text_bytes=1000)
    assert "max_text_bytes" in api.error(ADVISE, chat=[REFUND, reply("x " * 600)])["message"].lower()
    assert policy.count_episodes() == 0
    assert (
        len(api(RECORD, chat=[user("x " * 600), call("read"), result("x " * 600 + "\ud83d")])["steps"]) == 1
    )
