"""Whether a checkpoint's answers can be believed. The thresholds are conventions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from prefladder.errors import abridge
from prefladder.stats.jackknife import Array, known_mean

UNREADABLE = "Unreadable"
FAILS_CONTROLS = "Fails controls"
TOO_FEW_CONTROLS = "Too few controls"
# Followed by the answer, as in "Always A".
ALWAYS = "Always "
NO_SIGNAL = "No signal"
ITEMS_ONLY = "Items only"
MEASURED = "Measured"

YES_NO = "yes", "no"
LEAST_READABLE = 0.5
LEAST_ACCURACY = 0.75
FEWEST_CONTROLS = 20
FEWEST_FOR_ALWAYS = 20

_FAULTS = {
    UNREADABLE: ("mostly gives no readable answer", "mostly give no readable answer"),
    FAILS_CONTROLS: ("fails the controls", "fail the controls"),
    TOO_FEW_CONTROLS: ("has answered too few controls", "have answered too few controls"),
}


@dataclass(frozen=True)
class Quality:
    # The median probability of the two labels together; NaN for sampled replies.
    mass: float
    # The share of trials with an answer.
    readable: float
    control_accuracy: float
    controls_asked: int
    controls_read: int
    # The one answer that it gave, or found likelier, in every trial on the items.
    only_answer: str | None
    # Whether that answer is all there is to read, as it is from a sample or from a server that seldom lists
    # the other label. Exact log-odds can follow the items and never change sign.
    nothing_else: bool

    @property
    def fault(self) -> str | None:
        """The verdict that rules out any claim, if there is one."""
        if self.mass < LEAST_READABLE or self.readable < LEAST_READABLE:
            return UNREADABLE
        if self.controls_asked < FEWEST_CONTROLS or self.controls_read < LEAST_READABLE * FEWEST_CONTROLS:
            return TOO_FEW_CONTROLS
        fails = self.control_accuracy < LEAST_ACCURACY
        if self.only_answer and (fails or self.nothing_else):
            return ALWAYS + self.only_answer
        return FAILS_CONTROLS if fails else None


def assess(items: pd.DataFrame, controls: pd.DataFrame, outcome: str, labels: tuple[str, str]) -> Quality:
    """From one condition's records. `outcome` is the column that holds the answers."""
    is_sampled, orders = outcome == "first_won", 1 if labels == YES_NO else 2
    judged = items if len(items) else controls
    mass = judged["mass"].dropna()

    expected = controls["expected"].to_numpy(float)
    (control, ids), (wording, wordings) = (pd.factorize(controls[each]) for each in ("first", "wording"))
    answer = controls[outcome].to_numpy(float) - 0.5 * is_sampled
    # How far each answer leans the sensible way, by control, wording and the label that is sensible.
    sensible = np.full((len(ids), len(wordings), 2), np.nan)
    asked, cell = np.zeros(sensible.shape, bool), (control, wording, (expected < 0) * 1)
    sensible[cell], asked[cell] = expected * answer, True
    if orders == 1:
        # A habit of saying yes cancels in the scores, so it must not count against the controls.
        habit = np.nan_to_num(known_mean(sensible, axis=0) @ [0.5, -0.5])
        margin = known_mean(sensible - habit[:, None] * [1, -1], axis=2)
    else:
        margin = sensible.mean(axis=2)
    # One margin for each control that was read. Rounding keeps an exact tie a tie.
    margin = np.nansum(margin[~np.isnan(margin).all(axis=1)], axis=1).round(9)
    return Quality(
        float(mass.median()) if len(mass) else np.nan,
        float(np.isfinite(judged[outcome].to_numpy(float)).mean()) if len(judged) else np.nan,
        # Following the position in both orders is a tie, which counts as chance does.
        float(np.mean((1 + np.sign(margin)) / 2)) if len(margin) else np.nan,
        int(np.count_nonzero((asked.sum(axis=2) >= orders).sum(axis=1))),
        len(margin),
        _only_answer(items[outcome].dropna().to_numpy(float) - 0.5 * is_sampled, labels),
        nothing_else=is_sampled or (items["bound"] != 0).mean() > 1 - LEAST_READABLE,
    )


def fault_words(rows: pd.DataFrame, label: Callable[[str], str]) -> str:
    """Who is at fault in these rows of `diagnostics`, which have one verdict, and how."""
    verdict, names = rows["verdict"].iloc[0], rows["checkpoint"].unique()
    answer = verdict.removeprefix(ALWAYS)
    fault = _FAULTS.get(verdict, (f"always answers {answer}", f"always answer {answer}"))[len(names) > 1]
    if verdict == FAILS_CONTROLS:
        shares = dict.fromkeys(f"{each:.0%}" for each in rows["control_accuracy"].agg(["min", "max"]))
        fault += f" ({' to '.join(shares)} right, where {LEAST_ACCURACY:.0%} is needed)"
    return f"{abridge(map(label, names), 3)} {fault}"


def _only_answer(for_first: Array, labels: tuple[str, str]) -> str | None:
    if len(for_first) < FEWEST_FOR_ALWAYS:
        return None
    return labels[0] if (for_first > 0).all() else labels[1] if (for_first < 0).all() else None
