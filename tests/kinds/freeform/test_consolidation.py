"""The three passes that make one taxonomy.

1. Keywords are sorted into abstract and concrete, and each kind is clustered in batches of 80, commonest
  first. The 80 largest clusters so far stay on offer. The results are `abstract_keywords` and
  `concrete_keywords`.
2. A list of themes is built one distinct label at a time. The judge sees 600 characters of an essay and the
  list so far, and is told to prefer a new theme to a doubtful merge.
3. Themes are merged in batches of up to 60, rarest first, until a round changes nothing, 25 remain or ten
  rounds have passed. The result is `theme`.
"""

import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judges import RuleJudge
from prefladder.experiments.freeform.labelling.consolidation import (
    NO_MATCH,
    cluster_keywords,
    list_themes,
    merge_themes,
)
from prefladder.experiments.freeform.labelling.terms import split, term, term_list
from prefladder.runs.judge.judge import Closed

quick = settings(derandomize=True, max_examples=25, deadline=None)
PASSES = [
    cluster_keywords,
    merge_themes,
    lambda judge, uses: list_themes(judge, uses, dict.fromkeys(uses, "")),
]


def same_stem(field, text):
    """ "7 a" and "7 b" mean the same."""
    subject = text.rpartition(": ")[2]
    alike = (each for each in field.levels if each.split()[0] == subject.split()[0] and each != subject)
    return next(alike, NO_MATCH)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Memory, **Loss**; time.", "memory, loss, time"),
        ('["rain", "Rain", "tin roofs"]', "rain, tin roofs"),
        ("Keywords: rain, roofs, and light", "rain, roofs, light"),
        ("Here they are:\n1. rain\n2) 1984\n- C++", "rain, 1984, c++"),
        ("self-doubt, n/a, हिंदी", "self-doubt, n/a, हिंदी"),
        ("a, b, c, d", "a, b, c"),
        ("None.", ""),
        ("...", None),
        ("This is a long sentence about what the text may be said to mean.", None),
        (None, None),
    ],
)
def test_replies_become_terms(reply, expected):
    assert term_list(reply, 3) == expected


@settings(quick, max_examples=150)
@given(st.text() | st.text("aßẞSıİ ,:*_.-\n1"))
def test_any_reply_gives_terms_that_can_be_offered_to_a_judge(reply):
    terms = split(term_list(reply, 10))
    assert all("," not in each and each == each.strip() for each in terms)
    assert len(Closed("match", "", [NO_MATCH, *terms]).levels) == len(terms) + 1
    assert term(reply) in (*terms[:1], "none", None)


@pytest.mark.parametrize("consolidate", PASSES)
@quick
@given(st.integers(0, 170), st.integers(0, 1000))
def test_no_judge_can_lose_or_invent_a_label(consolidate, size, seed):
    rng = random.Random(seed)
    uses = Counter({f"label {n}": rng.randint(1, 4) for n in range(size)} | {NO_MATCH: 1})
    names = consolidate(RuleJudge(lambda field, _: rng.choice([*field.levels, "made up", None])), uses).names
    assert set(names) == set(uses)
    assert all(names[name] == name for name in names.values())


@pytest.mark.parametrize("consolidate", PASSES)
def test_a_silent_judge_merges_nothing_and_is_counted(consolidate):
    uses = Counter(f"label {n}" for n in range(30))
    grouping = consolidate(RuleJudge(lambda *_: None), uses)
    assert all(label == name for label, name in grouping.names.items())
    assert len(grouping.unanswered) >= 29


def test_keywords_meet_their_synonyms_across_batches():
    uses = Counter(
        {f"{n} {form}": count for n in range(70) for form, count in (("a", 5), ("b", 2), ("c", 1))}
    )
    names = cluster_keywords(RuleJudge(same_stem), uses).names
    assert names == {label: f"{label.split()[0]} a" for label in uses}


def test_the_theme_list_grows_and_keeps_its_names():
    judge = RuleJudge(same_stem)
    uses = Counter({"sea b": 1, "sea a": 3, "home a": 2})
    names = list_themes(judge, uses, dict.fromkeys(uses, "x" * 600 + "y")).names
    assert names == {"sea a": "sea a", "home a": "home a", "sea b": "sea a"}
    assert judge.asked == [f"{'x' * 600}\n\nIts theme: {label}" for label in ("home a", "sea b")]


@pytest.mark.parametrize(("stems", "left"), [(1, 25), (30, 30)])
def test_merging_stops_at_25_or_when_nothing_changes(stems, left):
    uses = Counter(f"{n % stems} form{n}" for n in range(150))
    names = merge_themes(RuleJudge(same_stem), uses).names
    assert len(set(names.values())) == left
    assert all(label.split()[0] == name.split()[0] for label, name in names.items())
