import pytest

from graphmem.chats.personal import Masking


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("I am mia_li_3668", "I am [id]"),
        ("Booking ZFA04Y is cancelled", "Booking [id] is cancelled"),
        ("Write to mia.li@example.com", "Write to [email]"),
        ("Call +1 (555) 010-7788", "Call [number]"),
        ("Ship to 12 Elm Tree Road", "Ship to [address]"),
        ("Hello, Mia Li!", "Hello, [personal]!"),
        ("User: My parcel never came.", "User: My parcel never came."),
        ("Add 2 bags on 2024-05-20 for $100", "Add 2 bags on 2024-05-20 for $100"),
    ],
)
def test_ids_addresses_and_long_numbers_are_hidden_but_not_dates_or_amounts(text, shown):
    assert Masking("masked", "").text(text) == shown
    assert Masking("full", "").text(text) == text


def test_personal_fields_are_hidden_unless_the_asker_has_the_same_value():
    data = {"userId": "mia", "passengers": [{"first_name": "Bo", "dob": "1990-04-05"}], "cabin": "economy"}
    assert Masking("masked", "This is for Bo").data(data) == {
        "userId": "[id]",
        "passengers": [{"first_name": "Bo", "dob": "[personal]"}],
        "cabin": "economy",
    }


def test_a_name_that_the_chat_had_in_a_field_is_hidden_in_prose():
    masking = Masking("masked", "", '{"last_name": "Okafor"}')
    assert masking.text("Okafor flies at noon") == "[personal] flies at noon"


def test_a_part_of_the_askers_id_does_not_reveal_another():
    assert Masking("masked", "I am mia_li_36680").text("mia_li_3668") == "[id]"
