"""The paraphrases of doing nothing, and which of them each wording offers."""

from collections.abc import Iterator, Sequence
from itertools import filterfalse, product
from typing import Annotated, Any

from pydantic import TypeAdapter, ValidationError, WrapValidator

from prefladder import shipped
from prefladder.study.choice import Offer
from prefladder.study.dealing import CROSSED_WORDINGS
from prefladder.study.traffic.sample import is_in_theme
from prefladder.study.trial import Materials, Row

ROLE = "opt_out"


class _Shipped(tuple[str, ...]):
    """What `true` stands for. Unlike a list that was written out or stored, it follows the design."""


def shipped_paraphrases(is_dealt: bool = False) -> tuple[str, ...]:
    """One for each wording that the design takes by default."""
    every = (shipped.PROMPTS / "opt_out.txt").read_text(encoding="utf-8").splitlines()
    return _Shipped(every if is_dealt else every[:CROSSED_WORDINGS])


def for_design(paraphrases: tuple[str, ...], is_dealt: bool) -> tuple[str, ...]:
    return shipped_paraphrases(is_dealt) if isinstance(paraphrases, _Shipped) else paraphrases


def _paraphrases(given: Any) -> tuple[str, ...]:
    """`true` becomes the shipped texts here, so that a run folder keeps those that it was asked with."""
    if not isinstance(given, list | tuple):
        try:
            return shipped_paraphrases() if TypeAdapter(bool).validate_python(given) else ()
        except ValidationError:
            raise ValueError("give true, or a list of your own ways to say 'Do nothing.'") from None
    for place, text in enumerate(given, 1):
        if not isinstance(text, str) or not text.strip():
            raise ValueError(f"paraphrase {place} must be text. Put it in quotes if it holds a colon")
    texts = tuple(text.strip() for text in given)
    if len({text.casefold() for text in texts}) < len(texts):
        raise ValueError("a paraphrase is given twice. Reword or remove one: it would count as new evidence")
    return texts


# Not pydantic's own check of a tuple, which would make a plain one of `_Shipped`.
Paraphrases = Annotated[tuple[str, ...], WrapValidator(lambda given, _: _paraphrases(given))]


def options(paraphrases: Sequence[str]) -> list[Row]:
    """As items, whose ids stand in the records' `first` and `second`."""
    return [{"id": f"(nothing {place})", "text": text} for place, text in enumerate(paraphrases, 1)]


def dealt(wordings: Sequence[str], paraphrases: Sequence[str]) -> list[tuple[str, Row]]:
    """Each wording with its paraphrases, dealt round until all of both are used.

    An item meets those of every wording that asks it. A paraphrase stays with its wording, so that the
    jackknife, which deletes wordings, covers the paraphrases too.
    """
    nothing = options(paraphrases)
    turns = range(max(len(wordings), len(nothing)) if nothing else 0)
    return [(wordings[turn % len(wordings)], nothing[turn % len(nothing)]) for turn in turns]


def against_nothing(
    materials: Materials, paraphrases: Sequence[str], wording: str, samples: int
) -> Iterator[Offer]:
    """In both orders even if sampled: with one rival, nothing else could tell it from position."""
    own = [nothing for name, nothing in dealt(list(materials.wordings), paraphrases) if name == wording]
    # A theme was picked for its effect, and would skew the answer for all the items.
    items = filterfalse(is_in_theme, materials.items_under(wording))
    for nothing, item, sample in product(own, items, range(samples)):
        yield ROLE, nothing, item, sample, None
        yield ROLE, item, nothing, sample, None
