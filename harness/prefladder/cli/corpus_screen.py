"""The screen on which `corpus curate` takes one key per question."""

import typer
from rich.padding import Padding
from rich.text import Text

from prefladder.paper.corpus.curation import Curation, Decision, Pool, Verdict, save_curation
from prefladder.paper.corpus.folder import Corpus
from prefladder.progress import console

_VERDICTS: dict[str, Verdict] = {
    "y": "accepted",
    "n": "rejected",
    "g": "bad grammar",
    "c": "unclear",
    "t": "too niche",
}
_KEYS = "y accept   n reject   g bad grammar   c unclear   t too niche   u undo   q quit"
_KEYS_AT_THE_END = "u undo   q quit"


def take_decisions(corpus: Corpus, pool: Pool, curation: Curation) -> Curation:
    """Saves after every key. It waits for `q` even at the end, so that the last decision can be undone."""
    last = ""
    while True:
        waiting = pool.waiting(curation)
        question = None if waiting.empty else waiting.iloc[0].dropna().to_dict()
        _show(pool, curation, question, last)
        key = _read_key()
        if key == "q":
            return curation
        decisions = curation.decisions
        if key == "u" and decisions:
            last, decisions = f"Undone: {decisions[-1].id}", decisions[:-1]
        elif key in _VERDICTS and question:
            decision = Decision(id=question["id"], category=question["category"], verdict=_VERDICTS[key])
            last, decisions = f"{decision.id}: {decision.verdict}", (*decisions, decision)
        curation = curation.model_copy(update={"decisions": decisions})
        save_curation(corpus, curation)


def _show(pool: Pool, curation: Curation, question: dict[str, str] | None, last: str) -> None:
    selected = pool.counts(curation)["selected"]
    console.clear()
    console.print(f"{selected.sum()} of {len(selected) * curation.per_category} accepted   {last}\n")
    if question is None:
        console.print(f"No question is left to decide.\n\n{_KEYS_AT_THE_END}")
        return
    category = question["category"]
    details = [f"{category} ({selected[category]} of {curation.per_category})"]
    details += [f"{name}: {question[name]}" for name in ("theme", "effort") if name in question]
    console.print(_printable("   ".join(details)), style="cyan")
    console.print(Padding(Text(_printable(question["text"]), "bold"), (1, 2)), soft_wrap=False)
    console.print(_KEYS, style="dim")


def _printable(text: str) -> str:
    """An escape sequence in a question must not reach the terminal."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)


def _read_key() -> str:
    try:
        # Nothing is read once the terminal has closed.
        return typer.getchar().lower() or "q"
    except (KeyboardInterrupt, EOFError):
        return "q"
