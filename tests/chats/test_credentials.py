import pytest

from graphmem.chats.credentials import Credentials

# All made up, and put together here so that no scanner takes them for real ones.
KEY = "sk-test-" + "A1b2" * 8


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("use {} for billing", KEY),
        ("the id is {}", "AKIA" + "Q7" * 8),
        ("git clone with {}", "ghp_" + "a1B" * 12),
        ("jwt {}", "eyJhbGciOiJIUzI1NiJ9." + "eyJzdWIiOiIxIn0." + "c2lnbmF0dXJl"),
        ("My password is {}.", "hunter2"),
        ('{{"client_secret": "{}"}}', "two words"),
        ("export DB_PASSWORD={} && run", "letmein"),
        ("psql postgres://app:{}@db/shop", "s3cr3t"),
        ("curl -H 'Authorization: Bearer {}' x", "abc.def-123456"),
        ("curl -u ann:{} x", "opensesame"),
        ("mysql -u root -p{} shop", "opensesame"),
        ("deploy --token {} now", "opensesame"),
        ("key:\n{}", "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIE\nabc"),
    ],
)
def test_a_credential_is_hidden_and_the_text_around_it_stays(text, secret):
    hidden = Credentials().text(text.format(secret))
    assert hidden == text.format("[secret]") == Credentials().text(hidden)


@pytest.mark.parametrize(
    "text",
    [
        "I forgot my password, and the token expired",
        "My password is wrong",
        '{"next_page_token": "abc123", "max_tokens": 100}',
        "export API_KEY=$API_KEY",
        "find / -name mysql -print",
        "task-management-and-scheduling-2",
        "commit 3f2a9c1d8e7b6a5f4c3d2e1f0a9b8c7d6e5f4a3b",
    ],
)
def test_talk_of_credentials_is_left_alone(text):
    assert Credentials().text(text) == text


def test_a_value_that_a_field_names_is_hidden_in_prose_too():
    arguments = {"login": {"user": "ann", "Password": "made-up-pass", "pin": 4711, "remember": True}}
    credentials = Credentials(arguments)
    assert credentials.text("Try made-up-pass") == "Try [secret]"
    assert credentials.data(arguments) == {
        "login": {"user": "ann", "Password": "[secret]", "pin": "[secret]", "remember": True}
    }
