import json

import pytest

from tests.compatibility.interface import PINNED, ROOT, broken, current, exported, still_serves


def test_every_pinned_name_and_argument_still_works():
    assert broken(json.loads(PINNED.read_text()), current()) == []


def test_every_public_name_is_pinned_and_in_the_manual():
    assert json.loads(PINNED.read_text()) == current(), "python -m tests.compatibility.interface"
    page = (ROOT / "docs" / "api.md").read_text()
    assert [name for _, name in exported() if f"`{name}`" not in page] == []


@pytest.mark.parametrize(
    ("new", "serves"),
    [
        ("a= b= d= * c= e=", True),
        ("a b= c=", True),
        ("b= a * c=", False),
        ("a b * c=", False),
        ("a * b= c=", False),
        ("a b=", False),
        ("a b= * c= d", False),
    ],
)
def test_a_break_is_noticed(new, serves):
    assert still_serves("a b= * c=", new) == serves
