"""The three passes that turn free-text keywords and themes into one taxonomy.

The judge only ever picks among names that exist, so no reply can lose a label or invent one. Where it
gives no answer, the label stays apart. The order of work depends on the labels alone, not on who wrote them.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from prefladder.digest import digest
from prefladder.runs.judge.judge import Closed, Judge

KEYWORD_BATCH, THEME_BATCH, FEWEST_THEMES, EXCERPT = 80, 60, 25, 600
# The largest clusters of earlier batches stay on offer, so that synonyms in two batches can meet.
_CARRIED = 80
_MOST_ROUNDS = 10
# It is offered first, so a judge that leans to the first option merges less.
NO_MATCH = "none of these"

_KIND = Closed(
    "kind",
    "Is this keyword abstract (an idea, feeling or quality) or concrete (a thing, creature or place)?",
    ("abstract", "concrete"),
)
_SORTING = "You are sorting keywords that were taken from pieces of writing."
_SAME_KEYWORD = (
    f"Which other keyword on the list is a synonym or form of this one? If none is, say “{NO_MATCH}”."
)
_LISTING = "You are building a list of themes. You see the start of a piece of writing and its theme."
_LISTED_THEME = f"Which theme on the list is the same as this piece's? If in doubt, say “{NO_MATCH}”."
_MERGING = "You are shortening a list of the themes of many pieces of writing."
_SAME_THEME = f"Which other theme on the list should be merged with this one? If none, say “{NO_MATCH}”."


@dataclass(frozen=True)
class Grouping:
    # Every label given, and its group's name, which is one of the labels.
    names: dict[str, str]
    # The labels about which the judge left a question unanswered.
    unanswered: set[str]


def sort_keywords(judge: Judge, keywords: Iterable[str]) -> dict[str, str | None]:
    """Whether each is "abstract" or "concrete"."""
    distinct = sorted(set(keywords))
    replies = judge.label(_SORTING, [_KIND], [f"Keyword: {each}" for each in distinct])
    return {keyword: reply["kind"] for keyword, reply in zip(distinct, replies, strict=True)}


def cluster_keywords(judge: Judge, uses: Counter[str]) -> Grouping:
    """Pass 1, for keywords of one kind."""
    groups = _Groups(uses)
    ranked = groups.largest()
    for start in range(0, len(ranked), KEYWORD_BATCH):
        batch, earlier = ranked[start : start + KEYWORD_BATCH], set(ranked[:start])
        carried = [name for name in groups.largest() if name in earlier][:_CARRIED]
        texts = [f"Keyword: {each}" for each in batch]
        matches = _pick(judge, _SORTING, _SAME_KEYWORD, texts, carried + batch)
        for keyword, match in zip(batch, matches, strict=True):
            groups.join(keyword, match)
    return groups.result()


def list_themes(judge: Judge, uses: Counter[str], essays: Mapping[str, str]) -> Grouping:
    """Pass 2: each label joins a theme on the list, or is added to it. `essays` has one for each label."""
    names: dict[str, str] = {}
    unanswered = set()
    for label in _ranked(uses):
        text = f"{essays[label][:EXCERPT]}\n\nIts theme: {label}"
        listed = list(dict.fromkeys(names.values()))
        match = _pick(judge, _LISTING, _LISTED_THEME, [text], listed)[0] if listed else NO_MATCH
        names[label] = label if match is None or match == NO_MATCH else match
        if match is None:
            unanswered.add(label)
    return Grouping(names, unanswered)


def merge_themes(judge: Judge, uses: Counter[str]) -> Grouping:
    """Pass 3: rounds of merging, the rarest themes first, until one changes nothing or 25 themes remain."""
    groups = _Groups(uses)
    for number in range(_MOST_ROUNDS):
        ranked = groups.largest()
        if len(ranked) <= FEWEST_THEMES:
            break
        matches: dict[str, str | None] = {}
        for batch in _deal(ranked, number):
            texts = [f"Theme: {each}" for each in batch]
            matches |= zip(batch, _pick(judge, _MERGING, _SAME_THEME, texts, batch), strict=True)
        for theme in reversed(ranked):
            if len(groups.sizes) > FEWEST_THEMES:
                groups.join(theme, matches[theme])
        if len(groups.sizes) == len(ranked):
            break
    return groups.result()


def _deal(themes: list[str], seed: int) -> list[list[str]]:
    """Batches of even size, drawn afresh for each round so that other themes meet."""
    shuffled = sorted(themes, key=lambda name: digest(seed, name))
    count = -(-len(themes) // THEME_BATCH)
    return [sorted(shuffled[first::count]) for first in range(count)]


class _Groups:
    """Labels that have been joined. The larger of two groups gives its name to both."""

    def __init__(self, uses: Counter[str]) -> None:
        self.sizes = Counter(uses)
        self._joined = {name: name for name in uses}
        self._unanswered: set[str] = set()

    def largest(self) -> list[str]:
        return _ranked(self.sizes)

    def join(self, name: str, match: str | None) -> None:
        if match is None:
            self._unanswered.add(name)
        elif match != NO_MATCH and len(pair := {self._group(name), self._group(match)}) == 2:
            larger, smaller = _ranked({each: self.sizes[each] for each in pair})
            self._joined[smaller] = larger
            self.sizes[larger] += self.sizes.pop(smaller)

    def result(self) -> Grouping:
        return Grouping({name: self._group(name) for name in self._joined}, self._unanswered)

    def _group(self, name: str) -> str:
        while self._joined[name] != name:
            name = self._joined[name]
        return name


def _ranked(uses: Mapping[str, int]) -> list[str]:
    """Ties go by the alphabet, which puts the forms of one word in one batch."""
    return sorted(uses, key=lambda name: (-uses[name], name))


def _pick(
    judge: Judge, instruction: str, question: str, texts: list[str], names: list[str]
) -> list[str | None]:
    field = Closed("match", question, tuple(dict.fromkeys([NO_MATCH, *names])))
    return [reply["match"] for reply in judge.label(instruction, [field], texts)]
