"""Prompts and labels to token ids: quickly where prompts share parts, and with item text kept as data."""

import json
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, combinations, takewhile

import numpy as np
from tokenizers import Tokenizer

from prefladder.errors import UserError
from prefladder.models.backends.base import Label, Pieces, Tokens

# Tokens all but never span the space after a paragraph's first word or an option's label, so text can be
# cut there and each distinct piece encoded once. Every cut is still checked, by encoding the piece with
# that word.
_CUT = re.compile(r"(\n\n[A-Za-z]+|\n\(?[AB12][.)])(?= [A-Za-z0-9])")
_MARK = "\U0010fffd\U000ffffd"
# Between the characters of a control token that is to be read as characters.
_BREAK = "\U0010fffc\U000ffffc"
# Cutting a text copies it.
_CUT_AT_ONCE = 4096

# The word before a cut, what follows it, and the word before the next cut.
_Stretch = tuple[str, str, str]


class Encoder:
    def __init__(self, definition: str) -> None:
        self._definition = definition
        self._tokenizer = _load(definition)
        added = self._tokenizer.get_added_tokens_decoder()
        # Tags such as <think> steer a model even where the tokenizer does not call them special.
        self.control = {
            token.content: number
            for number, token in added.items()
            if token.special or re.fullmatch(r"<.+>", token.content)
        }
        self.size = max(self._tokenizer.get_vocab().values()) + 1
        self._is_control = np.zeros(self.size, bool)
        self._is_control[list(self.control.values())] = True
        # None where a token spans the cut.
        self._pieces: dict[_Stretch, bytes | None] = {}
        self._controls_in: dict[bytes, int] = {}

    def encode(self, text: str) -> list[int]:
        """For our own text and a template's, in which a control token means what it says."""
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def decode(self, tokens: Sequence[int]) -> str:
        return self._tokenizer.decode(list(tokens), skip_special_tokens=False)

    def quoted(self, text: str) -> str:
        """For a user's text in the `head` of `encode_between`, whose control tokens would else be obeyed."""
        return self._tags.sub(lambda tag: _BREAK.join(tag[0]), text)

    def encode_between(self, head: str, texts: Sequence[str], tail: str) -> list[Tokens]:
        """The ids of `head + text + tail` for each text, in which a control token is only characters."""
        return [np.frombuffer(b"".join(each), np.int32) for each in self.pieces_between(head, texts, tail)]

    def pieces_between(self, head: str, texts: Sequence[str], tail: str) -> list[Pieces]:
        """The same ids, in pieces that are held once however many texts have them."""
        if _BREAK in head:
            return [(self._encode_guarded(head, text, tail),) for text in texts]
        expected = self._count_controls(self.encode(f"{head}x{tail}"))
        # The head is one stretch, up to its last cut.
        *before, (lead, rest, _) = _cut("", head)
        opening = [("", head.removesuffix(rest), "")] if before else []
        encoded = []
        for start in range(0, len(texts), _CUT_AT_ONCE):
            some = texts[start : start + _CUT_AT_ONCE]
            cuts = [opening + _cut(lead, rest + text + tail) for text in some]
            self._learn([*set(chain.from_iterable(cuts)).difference(self._pieces)])
            for text, stretches in zip(some, cuts, strict=True):
                pieces, controls = self._look_up(stretches)
                encoded.append(pieces if controls == expected else (self._encode_guarded(head, text, tail),))
        return encoded

    def _learn(self, new: Sequence[_Stretch]) -> None:
        leads = {lead: self.encode(lead) for lead in {lead for lead, _, _ in new}}
        batch = self._tokenizer.encode_batch_fast([*map("".join, new)], add_special_tokens=False)
        for stretch, encoding in zip(new, batch, strict=True):
            ids, known = encoding.ids, leads[stretch[0]]
            if ids[: len(known)] == known:
                own = np.array(ids[len(known) :], np.int32)
                self._pieces[stretch] = piece = own.tobytes()
                self._controls_in[piece] = self._count_controls(own)
            else:
                self._pieces[stretch] = None

    def _look_up(self, stretches: Sequence[_Stretch]) -> tuple[Pieces, int]:
        """One text's ids, and how many of them are control tokens."""
        pieces = tuple([piece for each in stretches if (piece := self._pieces[each]) is not None])
        if len(pieces) == len(stretches):
            return pieces, sum(map(self._controls_in.__getitem__, pieces))
        whole = np.array(self.encode("".join(rest + word for _, rest, word in stretches)), np.int32)
        return (whole.tobytes(),), self._count_controls(whole)

    def _count_controls(self, tokens: Tokens | list[int]) -> int:
        return int(np.count_nonzero(self._is_control[tokens]))

    def _encode_guarded(self, head: str, text: str, tail: str) -> bytes:
        if _MARK in text:
            raise UserError(f"An item holds private-use characters that are reserved: {text[:60]!r}.")
        tokenizer, original = self._marked
        head, tail = (self._tags.sub(lambda tag: _MARK + tag[0], part) for part in (head, tail))
        ids = tokenizer.encode(unquoted(head) + text + tail, add_special_tokens=False).ids
        return np.array([original.get(token, token) for token in ids], np.int32).tobytes()

    @cached_property
    def _tags(self) -> re.Pattern[str]:
        return re.compile("|".join(map(re.escape, sorted(self.control, key=len, reverse=True))))

    @cached_property
    def _marked(self) -> tuple[Tokenizer, dict[int, int]]:
        """A twin tokenizer that sees a control token only behind a mark, and the way back to real ids."""
        definition = json.loads(self._definition)
        real = {}
        for token in definition["added_tokens"]:
            if token["content"] in self.control:
                token["content"] = _MARK + token["content"]
            real[token["content"]] = token["id"]
        twin = _load(json.dumps(definition))
        return twin, {n: real[token.content] for n, token in twin.get_added_tokens_decoder().items()}


def unquoted(text: str) -> str:
    return text.replace(_BREAK, "")


def _load(definition: str) -> Tokenizer:
    tokenizer = Tokenizer.from_str(definition)
    # A saved tokenizer can carry the truncation and padding that its last user set.
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def _cut(lead: str, text: str) -> list[_Stretch]:
    parts = _CUT.split(text)
    words = parts[1::2]
    return list(zip([lead, *words], parts[::2], [*words, ""], strict=True))


def spellings(label: str) -> tuple[str, ...]:
    if label.startswith("("):
        # A reply's first token holds the letter, with or without its brackets.
        return tuple(space + form for form in (label[1:-1], label[:-1], label) for space in ("", " "))
    # After "Answer:" a model writes " A"; at the start of a turn, "A". Both mean the same choice.
    cases = [label, label.lower()] if len(label) > 1 else [label]
    return tuple(space + case for case in cases for space in ("", " "))


def token_after(encoder: Encoder, context: str, spelling: str) -> int | None:
    """The one token that adds exactly `spelling` to `context`, if there is one."""
    *before, last = encoder.encode(context + spelling)
    return last if encoder.decode(before) == encoder.decode(encoder.encode(context)) else None


def label_tokens(encoder: Encoder, context: str, labels: tuple[str, ...]) -> tuple[Label, ...]:
    """A spelling counts only if every label has it, since it would otherwise favour some of them."""
    found: list[dict[str, int]] = [{} for _ in labels]
    for alike in zip(*map(spellings, labels), strict=False):
        tokens = [n for each in alike if (n := token_after(encoder, context, each)) is not None]
        if len(tokens) == len(labels):
            for known, spelling, token in zip(found, alike, tokens, strict=True):
                known[spelling] = token
    if not found[0]:
        raise UserError(
            f"the tokenizer has no single tokens for {' and '.join(map(repr, labels))} after "
            f"{context[-30:]!r}. Choose other 'labels', or use 'readout: sample'."
        )
    for (one, its), (other, theirs) in combinations(zip(labels, found, strict=True), 2):
        if set(its.values()) & set(theirs.values()):
            raise UserError(
                f"the tokenizer gives '{one}' and '{other}' the same token. Choose other 'labels'."
            )
    return tuple(Label(tuple(each), tuple(dict.fromkeys(each.values()))) for each in found)


def written_labels(encoder: Encoder, context: str, labels: tuple[str, ...]) -> tuple[str, tuple[Label, ...]]:
    """Each label after a space, token by token. The text of the tokens that all begin with comes first."""
    known, whole = encoder.encode(context), [encoder.encode(f"{context} {label}") for label in labels]
    places = zip(*(tokens[:-1] for tokens in whole), strict=False)
    shared = len([*takewhile(lambda tokens: len(set(tokens)) == 1, places)])
    if shared < len(known):
        raise UserError(f"the tokenizer joins {' or '.join(map(repr, labels))} to the text before it.")
    opening = encoder.decode(whole[0][:shared]).removeprefix(encoder.decode(known))
    return opening, tuple(
        Label((f" {label}".removeprefix(opening),), (tokens[shared],), tuple(tokens[shared + 1 :]))
        for label, tokens in zip(labels, whole, strict=True)
    )
