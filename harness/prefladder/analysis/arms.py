"""A track's arms: each against its parent, and against the other arms of that parent."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING

import pandas as pd

from prefladder.analysis.changes import OVER_SEEDS, Change, tested_changes
from prefladder.analysis.columns import CLAIM_COLUMNS, Row, column_kinds, table
from prefladder.analysis.comparable import obstacle
from prefladder.analysis.steps import Step
from prefladder.config.arms import Arm, find_arms
from prefladder.errors import abridge
from prefladder.stats.arms import arm_change

if TYPE_CHECKING:
    from prefladder.analysis.track import Track


class ArmChanges:
    def __init__(self, track: "Track") -> None:
        self.track, checkpoints = track, track.run.ladder.checkpoints
        every = find_arms(checkpoints) if track.tables.follows_ladder else []
        # The checkpoints that an arm speaks for.
        self.members = {each.name for each in checkpoints if each.arm in {arm.name for arm in every}}
        # By arm, the members that allow no claim, or whose parent allows none.
        self.left_out: dict[str, list[str]] = {}
        # With only the seeds that count.
        self.usable: list[Arm] = []
        for arm in every:
            measured = [seed for seed in arm.seeds if set(seed) <= set(track.comparable)]
            able = (seed for seed in measured if all(map(track.allows_claims, seed)))
            kept = tuple(seed for seed in able if not obstacle(track.run, *seed))
            self.left_out[arm.name] = [seed[1] for seed in measured if seed not in kept]
            self.usable += [replace(arm, seeds=kept)] if kept else []

    @cached_property
    def table(self) -> pd.DataFrame:
        """As rows of `Track.claims`. Arms against parents are one family, and against each other another."""
        track, parts = self.track, []
        families = {
            "arm": {(arm.parent, arm.name): [arm] for arm in self.usable},
            "arms": {
                (earlier.name, later.name): [later, earlier]
                for earlier, later in combinations(self.usable, 2)
                if earlier.parent == later.parent
            },
        }
        for kind, family in families.items():
            changes = {step: self._change(arms) for step, arms in family.items()}
            for step, change in tested_changes(changes, track.run.study.min_effect).items():
                key = {"parent": step[0], "child": step[1], "level": track.level.name, **track.key}
                key |= {
                    "step_kind": kind,
                    "unsplit": OVER_SEEDS,
                    "seeds": min(len(each.seeds) for each in family[step]),
                }
                for statistic, estimate in change.statistics.items():
                    own = {
                        "name": track.names,
                        "statistic": statistic,
                        "decides": statistic == change.deciding,
                    }
                    parts.append(pd.DataFrame(key | own | estimate.columns()))
        return table(CLAIM_COLUMNS, parts).dropna(subset="value")

    @cached_property
    def by_seed(self) -> pd.DataFrame:
        """Each member's own change, on the trials that its arm's rests on."""
        parts = []
        for arm in self.usable:
            names = _checkpoints(arm.seeds)
            for statistic, vectors in self.track.together(names).items():
                full = {name: each.full for name, each in zip(names, vectors, strict=True)}
                for start, end in arm.seeds:
                    key = {"arm": arm.name, "checkpoint": end, "statistic": statistic}
                    parts.append(
                        pd.DataFrame(key | {"name": self.track.names, "value": full[end] - full[start]})
                    )
        return table(column_kinds("arm checkpoint statistic name", "value"), parts)

    def _change(self, arms: Sequence[Arm]) -> Change:
        track, statistics = self.track, {}
        names = _checkpoints([seed for arm in arms for seed in arm.seeds])
        for statistic, vectors in track.together(names).items():
            own = dict(zip(names, vectors, strict=True))
            seeds = ([(own[start], own[end]) for start, end in arm.seeds] for arm in arms)
            statistics[statistic] = track.estimate(names, *arm_change(*seeds))
        # Each side can sharpen what any of its seeds has.
        sides = [[end for _, end in arm.seeds] for arm in arms] + [[start for start, _ in arms[0].seeds]]
        directed = all(any(map(track.has_direction, side)) for side in sides[:2])
        return Change(statistics, OVER_SEEDS, directed=directed)


def arm_rows(track: "Track") -> list[pd.DataFrame]:
    return [track.arms.table.rename(columns={"child": "arm", "parent": "against"})]


def left_out_notes(track: "Track") -> Iterator[str]:
    for arm, names in track.arms.left_out.items():
        if names:
            labels = map(track.run.ladder.label, names)
            yield f"The arm {arm} leaves out {abridge(labels, 4)}, whose step allows no claim."


def left_out_warnings(track: "Track") -> Iterator[Row]:
    for note in left_out_notes(track):
        yield track.key | {"kind": "left_out", "message": f"{track.title}: {note}"}


def _checkpoints(seeds: Sequence[Step]) -> list[str]:
    return list(dict.fromkeys(name for seed in seeds for name in seed))
