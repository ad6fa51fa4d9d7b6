"""Telling when cells that differ are meant as the same name or text."""

import unicodedata

import pandas as pd

from prefladder.errors import abridge

_INVISIBLE = dict.fromkeys(map(ord, "\x00\u00ad\u200b\u200e\u200f\u2060\ufeff"))


def composed(text: str) -> str:
    """The same for texts that Unicode holds equal, such as é in one character or two."""
    return unicodedata.normalize("NFC", text)


def loose(text: str) -> str:
    """Also the same whatever the case, the spacing and any invisible characters."""
    return " ".join(composed(text.translate(_INVISIBLE).casefold()).split())


def loose_name(name: str) -> str:
    """Also the same whatever the characters' width, and with a final full stop or none."""
    return loose(unicodedata.normalize("NFKC", name)).removesuffix(".")


def one_form(names: pd.Series) -> pd.Series:
    """Each name in the Unicode form in which it first appears, so that a consistent table is unchanged."""
    first: dict[str, str] = {}
    forms = {name: first.setdefault(composed(name), name) for name in names.unique()}
    return names.map(forms).astype("str")


def near_names(names: pd.Series) -> str | None:
    """Says which names are probably slips for each other, each with the row where it first appears."""
    groups: dict[str, list[str]] = {}
    for row, name in names.drop_duplicates().items():
        groups.setdefault(loose_name(name), []).append(f"{name[:40]!r} in row {row}")
    alike = [" and ".join(group[:3]) for group in groups.values() if len(group) > 1]
    return f"differ only in case, spacing, width or a full stop ({abridge(alike, 3)})" if alike else None
