"""A judge's free text as terms that can be counted: "1. **Memory**" and "memory." are one term."""

import re
import unicodedata

# Lists of terms are stored as text. No term holds a comma.
SEPARATOR = ", "
# Anything longer is a sentence, and not an answer to a request for a term.
_MOST_WORDS, _MOST_CHARACTERS = 8, 60
_BETWEEN = re.compile(r"[,;\n、]")
_NUMBERING = re.compile(r"^\W*\d+[.)]\s")
_CORE = re.compile(r"\w(?:.*\w)?[+#]*")


def term(reply: str | None) -> str | None:
    """The first term of a reply."""
    return next(iter(_terms(reply or "")), None)


def term_list(reply: str | None, most: int) -> str | None:
    """A reply's first few distinct terms: "" if it says "none", and None if it holds no term."""
    terms = _terms(reply or "")
    return SEPARATOR.join([each for each in terms if each != "none"][:most]) if terms else None


def split(terms: object) -> list[str]:
    """The terms of a stored list; none if it is missing."""
    return terms.split(SEPARATOR) if isinstance(terms, str) and terms else []


def _terms(reply: str) -> list[str]:
    # What comes before a colon introduces the answer, as in "Keywords: rain, roofs".
    lines = [line.split(": ")[-1] for line in unicodedata.normalize("NFKC", reply).casefold().splitlines()]
    terms = []
    for piece in _BETWEEN.split("\n".join(line for line in lines if not line.rstrip("* ").endswith(":"))):
        words = re.sub('[*_`"“”]', " ", _NUMBERING.sub("", piece)).split()
        core = _CORE.search(" ".join(words).removeprefix("and "))
        if core and len(words) <= _MOST_WORDS and len(core[0]) <= _MOST_CHARACTERS:
            terms.append(_with_marks(core))
    return list(dict.fromkeys(terms))


def _with_marks(core: re.Match[str]) -> str:
    """A word may end in a combining mark, as many do in Hindi and Thai, which `\\w` does not match."""
    end = core.end()
    while end < len(core.string) and unicodedata.category(core.string[end]).startswith("M"):
        end += 1
    return core.string[core.start() : end]
