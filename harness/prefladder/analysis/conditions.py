"""Conditions, which pick out records, and contrasts, which set conditions against each other."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from prefladder.analysis import comparable
from prefladder.analysis.columns import where
from prefladder.runs.store.run import Run
from prefladder.stats.jackknife import Array

# The kinds of contrast: one condition alone; a checkpoint against its parent; an arm against its parent;
# an arm against another arm; and one system prompt against another.
SCORE, STAGE, ARM, ARMS, SYSTEM = KINDS = "score", "stage", "arm", "arms", "system"

_TRIAL = ["wording", "first", "second", "polarity", "sample"]


class Condition(NamedTuple):
    checkpoint: str
    format: str
    # The experiment's name. It stands for the system prompt, the readout and the worked examples.
    experiment: str
    # Checks narrow or adjust a condition with the rest.
    wording: str | None = None
    paraphrase: int | None = None
    held_fixed: tuple[str, ...] = ()

    @property
    def whole(self) -> "Condition":
        return Condition(self.checkpoint, self.format, self.experiment)


@dataclass(frozen=True)
class Contrast:
    """The mean over training seeds of `after` − `before`, less the same for any `rival` arm."""

    kind: str
    # A condition for each seed. A score has no `before`.
    after: tuple[Condition, ...]
    before: tuple[Condition, ...] = ()
    rival: "Contrast | None" = None
    # What tables and sentences call its ends: checkpoints or arms.
    child: str = ""
    parent: str | None = None
    # Contrasts of one kind and one family share Holm's correction.
    family: Hashable = None
    # A step of one member of an arm. The arm speaks for it.
    is_seed: bool = False
    # Of the significance level. A sweep that is looked at many times has only a part for each look.
    level_share: float = 1.0

    @classmethod
    def between(cls, before: Condition, after: Condition, kind: str = STAGE, **named: Any) -> "Contrast":
        return cls(kind, (after,), (before,), child=after.checkpoint, **named)

    @property
    def format(self) -> str:
        return self.after[0].format

    @property
    def conditions(self) -> tuple[Condition, ...]:
        own = (*self.before, *self.after, *(self.rival.conditions if self.rival else ()))
        return tuple(dict.fromkeys(own))

    @property
    def sides(self) -> tuple[tuple[Condition, ...], tuple[Condition, ...]]:
        """The two sides that a sentence compares."""
        return self.rival.after if self.rival else self.before, self.after

    @property
    def seeds(self) -> int:
        """Of two arms, the fewer."""
        return min(map(len, filter(None, self.sides)))

    @property
    def reversed(self) -> "Contrast":
        """The rival arm set against this one."""
        assert self.rival
        return replace(self.rival, kind=self.kind, rival=replace(self, rival=None), parent=self.child)

    def mapped(self, change: Callable[[Condition], Condition]) -> "Contrast":
        after, before = (tuple(map(change, side)) for side in (self.after, self.before))
        return replace(self, after=after, before=before, rival=self.rival and self.rival.mapped(change))

    def under(self, **changes: Any) -> "Contrast":
        """The same contrast with these parts of every condition replaced."""
        return self.mapped(lambda each: each._replace(**changes))

    def by_seed(self, values: Mapping[Condition, Array]) -> Array:
        """Its value for each of its own seeds, given every condition's vector."""
        own = np.array([values[each] for each in self.after])
        own = own - np.array([values[each] for each in self.before]) if self.before else own
        return own - self.rival.value(values) if self.rival else own

    def value(self, values: Mapping[Condition, Array]) -> Array:
        return np.asarray(self.by_seed(values).mean(axis=0))


class Records:
    """A run's records, looked up by condition.

    A server lists only its likeliest tokens. Where one label is missing from the list, `log_odds` holds the
    bound that the list sets, and `bound` is +1 if the true value may be higher and −1 if it may be lower.
    Leaving those answers out would drop exactly the strongest preferences.
    """

    def __init__(self, run: Run) -> None:
        self.run = run
        self.experiments: dict[str, Any] = {each.name: each for each in run.study.experiments}
        self.frame = _with_bounds(run.records)
        self.own = _with_bounds(run.own_records if len(run.own_records) else run.records[:0])
        # Given two checkpoints: why nothing may be claimed between them, or None.
        self.incomparable = cache(partial(comparable.obstacle, run))
        key = [*Condition._fields[:3], "role"]
        self._places = {
            place: (frame, rows)
            for frame in (self.frame, self.own)
            for place, rows in frame.groupby(key, sort=False).indices.items()
        }

    def has(self, condition: Condition, role: str = "item") -> bool:
        return (*condition[:3], role) in self._places

    def of(self, condition: Condition, role: str = "item", columns: list[str] | None = None) -> pd.DataFrame:
        frame, rows = self._places.get((*condition[:3], role), (self.frame, None))
        frame = frame.reindex(columns=columns) if columns else frame
        # Arrow joins all of a column's chunks to take from it. Slicing first keeps the cost to these rows.
        found = frame[:0] if rows is None else frame.iloc[rows[0] : rows[-1] + 1].iloc[rows - rows[0]]
        return where(found, wording=condition.wording) if condition.wording else found

    def shared(self, conditions: Sequence[Condition], role: str = "item") -> list[pd.DataFrame]:
        """Each condition's records of the trials that all of them have, in one order."""
        sides = [self.of(each, role) for each in conditions]
        trials = [pd.util.hash_pandas_object(each.reindex(columns=_TRIAL), index=False) for each in sides]
        common = set.intersection(*map(set, trials))
        return [
            side.loc[trial[trial.isin(common)].sort_values().index]
            for side, trial in zip(sides, trials, strict=True)
        ]

    def wordings(self, experiment: str) -> pd.Index:
        asked = (
            where(each[["experiment", "wording"]], experiment=experiment) for each in (self.frame, self.own)
        )
        return pd.Index(pd.concat(asked)["wording"].unique()).sort_values()


def _with_bounds(records: pd.DataFrame) -> pd.DataFrame:
    exact, low, high = (
        records.reindex(columns=["log_odds", "log_odds_low", "log_odds_high"]).to_numpy(float).T
    )
    bound = np.isnan(exact) * ((low > 0) * 1 - (high < 0))
    return records.assign(log_odds=np.select([bound > 0, bound < 0], [low, high], exact), bound=bound)
