"""An owner sees no parameter, flag or command, and is always told what to do."""

import ast
import re
from pathlib import Path

import pytest

import veilmine
import veilmine_common
from veilmine import InputError
from veilmine.app.wording import of_error, of_note

LAYERS = ("io", "sales", "mining", "protocol", "rules", "hiding", "groups")


def messages_of_the_library():
    """The text of each error that is raised with a literal, with X for what is filled in."""
    folders = [Path(veilmine.__file__).parent / each for each in LAYERS]
    for folder in (*folders, Path(veilmine_common.__file__).parent / "protocol"):
        for node in (
            n for path in folder.rglob("*.py") for n in ast.walk(ast.parse(path.read_bytes()))
        ):
            match node:
                case ast.Call(ast.Name(name), [text, *_]) if name.endswith("Error"):
                    parts = text.values if isinstance(text, ast.JoinedStr) else [text]
                    yield "".join(p.value if isinstance(p, ast.Constant) else "X" for p in parts)


def test_no_message_of_the_library_stays_technical():
    messages = [text for text in messages_of_the_library() if "`" in text]
    assert len(messages) > 60
    for text in messages:
        worded = of_error(InputError(text), {}).text
        assert not re.search(r"`|\w_\w|\b[a-z]+=|--[a-z]|veilmine[ -]", worded), text
        assert ". " in worded, text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            '`item=` "Pest" matches no item. Did you mean "Pesto"?',
            'The product "Pest" matches no item. Did you mean "Pesto"?',
        ),
        (
            "The members ask for different thresholds (a: `min_support='1%'`; b: "
            "`min_support='2%'`), so nothing was counted. Agree on them.",
            "The members ask for different settings (a: in 1% of baskets; b: in 2% of baskets), so "
            "nothing was counted. Agree on them.",
        ),
        (
            "/a/b/x is not all UTF-8 text. Name its encoding, as in `encoding='cp1252'`.",
            "May. `thresholds`.csv has letters that could not be read. If the names look wrong, "
            "choose the file's alphabet under “Change how it is read”.",
        ),
        ('No item is called "Dr. thresholds". Ask.', 'No item is called "Dr. thresholds". Ask.'),
    ],
)
def test_causes_stay_and_names_are_not_reworded(text, expected):
    assert of_error(InputError(text), {"/a/b/x": "May. `thresholds`.csv"}).text == expected


def test_advice_to_add_a_value_becomes_an_answer():
    note = of_note(
        "Used no dates. They read either way. If the day comes first, add `date_order='dmy'`; "
        "if the month does, add `date_order='mdy'`. If not, add `private_folder='x'`.",
        {},
    )
    assert "date_order" not in note.text
    assert note.answers == (
        ("The day comes first", {"date_order": "dmy"}),
        ("The month does", {"date_order": "mdy"}),
    )


def test_a_fault_of_the_program_shows_none_of_its_insides():
    assert "secret" not in of_error(KeyError("secret"), {}).text
