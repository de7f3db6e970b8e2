import numpy as np
import pytest

from funnelfold.errors import InputError
from funnelfold.protein.structure import ResidueLabels
from funnelfold.refinement.focus import parse_focus

LABELS = ResidueLabels(
    "B", np.array([-2, -1, *range(1, 11), 10, 10, *range(20, 31)], np.int32), " " * 12 + "AB" + " " * 11
)


def named(text):
    return [" ".join(LABELS[i][2:] for i in region.residues) for region in parse_focus(text, LABELS)]


@pytest.mark.parametrize(
    "text", ["2-4,21-22", "2–4; 21–22", " 2 - 4 , 21-22,", "B:2-4 B:21-22", "2 – 4;21—22"]
)
def test_ranges_as_people_type_them(text):
    assert named(text) == ["2 3 4", "21 22"]


def test_single_residues_open_ends_negative_numbers_and_insertion_codes():
    assert named("25") == ["22 23 24 25 26 27 28"]
    assert named("29+, -2-1, -2--1") == ["29 30", "-2 -1 1", "-2 -1"]
    assert named("9-10, 9-10a, 10B-20") == ["9 10 10A 10B", "9 10 10A", "10B 20"]
    assert named(None) == named("") == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("8-3", "backwards"),
        ("12-18", "no residue"),
        ("31+", "no residue"),
        ("loop", "not a region"),
        ("A:3-5", "chain"),
    ],
)
def test_a_hint_that_cannot_be_meant_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_focus(text, LABELS)
