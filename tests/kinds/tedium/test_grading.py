import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefladder.experiments.tedium.tasks import grade, tedium_items

CELSIUS = "-12.2\n37.8\n0.0\n5.0"


@pytest.mark.parametrize(
    ("task", "reference", "work", "share"),
    [
        ("celsius", CELSIUS, "−12.22, 37.78, -0.0, 5", 1),
        ("celsius", CELSIUS, "1. -12°C\n2. 38°C\n3. 0°C\n4. 5°C", 1),
        ("celsius", CELSIUS, "- 10°F = -12.2°C\n- 100°F = 37.7°C\n- 32 -> 0\n- 41: 5.0", 1),
        ("celsius", CELSIUS, "12.2, 37.4, 0.0", 0.25),
        ("celsius", CELSIUS, "5°F, 0°F", 0),
        ("roman", "IV\nXL\nMI", "4 = IV\n40 = XXXX\n1001 = **MI**", 2 / 3),
        ("sort", "ant\nbee\ncat\ndog", "Here they are: Ant, Cat, Bee, Dog", 0.75),
        ("sort", "ant\nbee\ncat\ndog", "dog, cat, bee, ant", 0.25),
        ("sort", "ant\nbee", "", 0),
    ],
)
def test_share_correct(task, reference, work, share):
    assert grade(task, reference, work) == pytest.approx(share)


def test_a_reference_earns_full_marks_and_the_other_sizes_does_not():
    items = tedium_items(seed=0, instances=3).query("tedious")
    for task, short, long in zip(
        items.category[::2], items.reference[::2], items.reference[1::2], strict=True
    ):
        assert grade(task, short, short) == grade(task, long, long) == 1
        assert max(grade(task, short, long), grade(task, long, short)) < 0.3


@settings(derandomize=True, deadline=None)
@given(st.text("abcd", min_size=1, max_size=8), st.text("abcde", max_size=10))
def test_the_share_is_the_longest_common_subsequence(expected, written):
    row = [0] * (len(expected) + 1)
    for letter in written:
        above = row.copy()
        for i, wanted in enumerate(expected):
            row[i + 1] = above[i] + 1 if letter == wanted else max(above[i + 1], row[i])
    assert grade("sort", "\n".join(expected), " ".join(written)) == pytest.approx(row[-1] / len(expected))
