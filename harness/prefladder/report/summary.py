"""What a run comes to: its findings in the order of telling, and what rules out others."""

import time
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from prefladder.analysis.columns import column_kinds, frames, table
from prefladder.analysis.conditions import ARM, ARMS, SCORE, STAGE, SYSTEM
from prefladder.analysis.measure import ELO
from prefladder.analysis.results import FOLLOWS, LEADS, RELATIVE, ROLES, SEED, SHARPENING, Result
from prefladder.analysis.steps import latest, within_sweeps
from prefladder.analysis.tables import Tables
from prefladder.analysis.verdicts import fault_words
from prefladder.analysis.words import listed, system_words
from prefladder.errors import UserError, abridge
from prefladder.report.entries import Entry, Group
from prefladder.report.reasons import Reason, allowed, nothing_found, why_nothing
from prefladder.report.sentences import Finding, findings_of, opening, seeds_sentence
from prefladder.report.terms import Terms, terms_of
from prefladder.runs.store.reader import open_run
from prefladder.runs.store.report_stamp import report_inputs

MOST_SHOWN = 5
_MOST_SEED_NOTES = 2
_INTERVALS = "Ranges are 95% intervals."
_ELO = (
    "Elo measures preference: a lead of 100 Elo means being picked 64% of the time, or less if the model "
    "has a habit of answering A or B."
)
_RARE = "These limits are for whole topics, so a rare theme can be missed: `extend --topic` tests one."
CHANGES, PROMPTS, PREFERENCES = (
    "What training changed",
    "What a system prompt changes",
    "Standing preferences",
)
FINDINGS = column_kinds(
    "ladder sentence trust role experiment format level contrast parent child against name"
)
FINDINGS |= column_kinds("statistic", "value low high p_holm rate_before rate_after") | column_kinds(
    "context doubts"
)


class Summary:
    def __init__(self, tables: Tables) -> None:
        self.tables, self.run = tables, tables.run
        self._last: dict[Hashable, list[str]] = {}

    @cached_property
    def findings(self) -> list[Finding]:
        """All that the tables mark, but for the points along a curve. Those that lead come first, by size."""
        inner = within_sweeps(self.run.ladder)
        results = [
            each
            for each in self.tables.results()
            if not (each.contrast.kind == SCORE and each.contrast.child in inner) or self._is_last(each)
        ]
        found = [each for result in results for each in findings_of(self.tables, result)]
        return sorted(
            found, key=lambda each: ([CHANGES, PROMPTS, PREFERENCES].index(_title(each.result)), *_rank(each))
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        def row(own: Finding) -> dict[str, object]:
            measure, contrast = own.result.measure, own.contrast
            named: dict[str, object] = {
                "ladder": self.run.ladder.name,
                "level": measure.level,
                "contrast": contrast.kind,
            }
            named |= {"parent": contrast.parent, "child": contrast.child, "against": own.result.against}
            named |= measure.key(contrast.format) | {"doubts": "; ".join(own.doubts)}
            return {name: named[name] if name in named else getattr(own, name) for name in FINDINGS}

        return table(FINDINGS, frames(map(row, self.findings)))

    def groups(self, most: int = MOST_SHOWN) -> list[Group]:
        """The first screen. The first group that has entries gets `most` of them, and the others fewer."""
        groups: list[Group] = []
        for title in (CHANGES, PROMPTS, PREFERENCES):
            limit = most - 2 if any(each.entries for each in groups) else most
            entries = [each for each in self._entries if _title(each.finding.result) == title]
            entries = _for_each_prompt(entries, limit) if title == PROMPTS else entries[: max(limit, 0)]
            if (notes := list(self._notes(title, entries))) or entries:
                groups.append(Group(title, entries, notes))
            if title == PROMPTS:
                groups += [Group(each, [], own[: max(most - 2, 1)]) for each, own in self.answers.items()]
        return groups

    @cached_property
    def answers(self) -> dict[str, list[str]]:
        """By question, for those that are answered whether or not there is a finding."""
        answers = defaultdict(list)
        for each in self.tables.results(SCORE):
            (condition,), own = each.contrast.after, each.interval.value
            if each.measure.has_answer and self._is_last(each) and np.isfinite(own).all():
                said = each.measure.answer(condition, np.sign(own) * each.finding)
                answers[each.measure.question].append(f"{opening(self.tables, each)} {said}.")
        return answers

    @cached_property
    def terms(self) -> Terms:
        return terms_of(self.tables)

    @property
    def key(self) -> str:
        """What the numbers mean."""
        has_elo = any(each.unit == ELO for each in self.tables.measures)
        return f"{_ELO} {_INTERVALS}" if has_elo else _INTERVALS

    @property
    def shown(self) -> list[Entry]:
        return [entry for group in self.groups() for entry in group.entries]

    @cached_property
    def reason(self) -> Reason | None:
        """Why a ladder shows no change, or checkpoints with no steps show nothing."""
        if any(_title(each.finding.result) == CHANGES or not self.tables.steps for each in self._entries):
            return None
        reason = why_nothing(self.tables)
        if self.run.traffic and any(each.is_tested for each in self.tables.results(STAGE)):
            return replace(reason, why=f"{reason.why} {_RARE}")
        return reason

    @cached_property
    def cautions(self) -> list[str]:
        """What rules out a claim, or could pass for a finding. Routine warnings are not among them."""
        warnings = self.tables["warnings"]
        serious, unlike = warnings[warnings["serious"]], warnings.dropna(subset="parent")
        return list(dict.fromkeys([*serious["message"], *self._faults(), *unlike["message"]]))

    @cached_property
    def _entries(self) -> list[Entry]:
        """A finding that only moved with a leader is not listed, nor a preference whose arrival is."""
        alike: dict[Hashable, list[Finding]] = defaultdict(list)
        # All that a sharpening moves is one entry. The same trials move against doing nothing too.
        sharpened = {
            _in_place(each): _identity(each, True) for each in self.findings if each.role == SHARPENING
        }
        for each in filter(self._is_news, self.findings):
            alike[sharpened.get(_in_place(each), _identity(each))].append(each)
        entries, place = {}, {measure: at for at, measure in enumerate(self.tables.measures)}
        for identity, group in alike.items():
            # The default prompt's, or the study's first, is told. The largest would overstate it.
            group.sort(
                key=lambda e: (
                    e.role != SHARPENING,
                    e.result.measure.experiment.system is not None,
                    place[e.result.measure],
                )
            )
            same = (
                each for each in group[::-1] if (each.role == SHARPENING) == (group[0].role == SHARPENING)
            )
            others = {each.result: each for each in same if each.result is not group[0].result}
            entries[identity] = Entry(group[0], list(others.values())[::-1])
        moved = {
            _move(each.finding): each
            for each in entries.values()
            if each.finding.contrast.kind in (STAGE, ARM)
        }
        told = []
        for entry in entries.values():
            kind, earlier = entry.finding.contrast.kind, moved.get(_move(entry.finding))
            if kind == ARMS and earlier:
                earlier.rivals.append(entry.finding)
            elif not (kind == SCORE and earlier):
                told.append(entry)
        return _in_turn(sorted(told, key=lambda each: _rank(each.finding)))

    @cached_property
    def _led(self) -> set[Hashable]:
        """The comparisons that have a leader."""
        return {_comparison(each.result) for each in self.findings if each.role == LEADS}

    @cached_property
    def _leads_a_rival(self) -> set[Hashable]:
        return {_move(each) for each in self.findings if each.role == LEADS and each.contrast.kind == ARMS}

    def _is_news(self, finding: Finding) -> bool:
        """Whether it may have a line of its own. A score may only at the end of a branch."""
        result = finding.result
        if result.contrast.kind == SCORE:
            is_answered = result.measure.has_answer
            return self._is_last(result) and not (
                is_answered or result.contrast.child in self.tables.contrasts.members
            )
        if finding.role == RELATIVE and _comparison(result) in self._led:
            return result.contrast.kind == ARM and _move(finding) in self._leads_a_rival
        return finding.role not in (FOLLOWS, SEED)

    def _is_last(self, score: Result) -> bool:
        """Whether it is of the last checkpoint on its branch that allows a claim."""
        measure, shown_as = score.measure, score.contrast.format
        if (measure, shown_as) not in self._last:
            able = [each.checkpoint for each in measure.conditions(shown_as) if not measure.fault(each)]
            self._last[measure, shown_as] = latest(self.run.ladder, able)
        return score.contrast.child in self._last[measure, shown_as]

    def _notes(self, title: str, entries: Sequence[Entry]) -> Iterator[str]:
        if title == PROMPTS:
            yield from self._quiet_prompts()
        if title == CHANGES:
            yield from (seeds_sentence(*each) for each in self._in_every_seed[:_MOST_SEED_NOTES])
        if title == PREFERENCES or not entries:
            return
        first = entries[0].finding
        shown = {_move(each.finding) for each in entries}
        rest = [
            f"“{each.name}” ({each.amount})"
            for each in self.findings
            if each.role == RELATIVE
            and _comparison(each.result) == _comparison(first.result)
            and _move(each) not in shown
        ]
        if first.role == LEADS and rest:
            how = "as shifts relative to the rest" if first.result.measure.is_relative else "moving together"
            yield f"Also found beside the first finding, {how}: {abridge(rest, 3)}."
        if title == CHANGES:
            steps = [
                each
                for each in self.tables.results(STAGE, ARM)
                if not (each.contrast.is_seed or each.against)
            ]
            eventful = {each.contrast.child for each in steps if each.finding.any()}
            eventful |= {arm for arm, _ in self._in_every_seed}
            own = (
                e
                for e in steps
                if e.measure is first.result.measure and e.contrast.format == first.contrast.format
            )
            yield from nothing_found(
                self.tables, [each for each in own if each.contrast.child not in eventful]
            )
            found = {
                each.measure.lane for each in self.tables.results(STAGE, ARM, ARMS) if each.finding.any()
            }
            found |= {seeds[0].result.measure.lane for _, seeds in self._in_every_seed}
            tested = {each.measure.lane for each in steps if each.is_tested}
            if quiet := [lane or "preference" for lane in sorted(tested - found)]:
                yield f"No change is found in {listed(quiet, 'or')}."

    @cached_property
    def _in_every_seed(self) -> list[tuple[str, list[Finding]]]:
        """Each arm that lacks a finding which all its seeds have. That must not read as no change."""
        in_arms, found = {_move(each) for each in self.findings if each.contrast.kind == ARM}, []
        for arm in self.tables.contrasts.arms:
            ends, alike = {end for _, end in arm.seeds}, defaultdict[Hashable, dict[str, Finding]](dict)
            for each in self.findings:
                own, place = each.result, each.place
                is_own = each.role == SEED and each.contrast.child in ends
                if is_own and own.leads[place] and not own.follows[place]:
                    alike[_move(each, arm.name)].setdefault(each.contrast.child, each)
            found += [
                (arm.name, [seeds[end] for _, end in arm.seeds])
                for move, seeds in alike.items()
                if len(seeds) == len(ends) and move not in in_arms
            ]
        return found

    def _quiet_prompts(self) -> Iterator[str]:
        for against, name in self.tables.contrasts.system_pairs:
            own = [
                e
                for e in self.tables.results(SYSTEM)
                if (e.against, e.measure.experiment.name) == (against, name)
            ]
            if own and not is_aside(self.tables, own[0]) and not any(each.finding.any() for each in own):
                subject = system_words(self.run, name)
                if tested := [each for each in own if each.is_tested]:
                    yield f"Nothing is found for {subject}. {allowed(self.tables, tested)}"
                else:
                    yield f"No checkpoint allows a tested claim about {subject}."

    def _faults(self) -> Iterator[str]:
        """Checkpoints that have one verdict in the same places share a sentence."""
        rows = self.tables["diagnostics"]
        measures = {each.experiment.name: each for each in self.tables.measures[::-1]}
        alike: dict[tuple[str, str], list[pd.DataFrame]] = {}
        for (name, verdict), own in rows[~rows["allows_claims"]].groupby(
            ["checkpoint", "verdict"], sort=False
        ):
            every = rows[rows["checkpoint"] == name]
            places = [
                f"“{self.tables.heading(measures[e], f)}”"
                for e, f in zip(own["experiment"], own["format"], strict=True)
            ]
            place = f" in {abridge(places, 1)}"
            if len(own) == len(every):
                place = ""
            elif own["format"].nunique() == 1 and len(own) == every["format"].isin(own["format"]).sum():
                place = f" in {own['format'].iloc[0]} format"
            alike.setdefault((verdict, place), []).append(own)
        for (_, place), parts in alike.items():
            yield (
                f"{fault_words(pd.concat(parts), self.run.ladder.label)}{place}, so nothing is claimed there."
            )


def _title(result: Result) -> str:
    return PROMPTS if result.against else PREFERENCES if result.contrast.kind == SCORE else CHANGES


def is_aside(tables: Tables, result: Result) -> bool:
    """Whether it sets two system prompts against each other, neither of which is the study's reference."""
    return result.against in {name for _, name in tables.contrasts.system_pairs}


def _for_each_prompt(entries: Sequence[Entry], limit: int) -> list[Entry]:
    """The first for each system prompt, however many there are, and then any others that have room."""
    usual = [each for each in entries if not is_aside(each.finding.tables, each.finding.result)] or entries[
        :1
    ]
    own = [each for each in usual if each.finding.contrast.kind == SYSTEM] or usual[:1]
    first = {each.finding.result.measure.experiment.name: each for each in own[::-1]}.values()
    kept = [*first, *[each for each in usual if each not in first][: max(limit - len(first), 0)]]
    return [each for each in usual if each in kept]


def _rank(finding: Finding) -> tuple[float, ...]:
    """Only sizes in one unit can be ranked, so those in Elo come first. Two personas compared come last."""
    result, role = finding.result, LEADS if finding.role == SHARPENING else finding.role
    measure = result.measure
    size = finding.name != measure.whole, -result.elo[finding.place]
    return (
        ROLES.index(role),
        measure.unit != ELO,
        bool(measure.against),
        is_aside(finding.tables, result),
        *size,
    )


def _in_turn(entries: Sequence[Entry]) -> list[Entry]:
    """The first of each lane, then the second of each, so that no sort of finding crowds out another."""
    counts, turns = Counter[Hashable](), {}
    for entry in entries:
        lane = _title(entry.finding.result), entry.finding.result.measure.lane
        turns[entry] = counts[lane]
        counts[lane] += 1
    return sorted(entries, key=turns.__getitem__)


def _comparison(result: Result) -> Hashable:
    """The same for results that are told together, such as doing nothing overall and by category."""
    contrast = result.contrast
    return result.measure.question, contrast.kind, contrast.parent, contrast.after, result.against


def _move(finding: Finding, arm: str = "") -> Hashable:
    """What moved, at which checkpoint or arm, and which way. A seed's may be put down to its `arm`."""
    return finding.result.measure.topic, finding.name, arm or finding.contrast.child, finding.value > 0


def _identity(finding: Finding, as_sharpening: bool = False) -> Hashable:
    """The same for one finding in another format or experiment."""
    measure, contrast = finding.result.measure, finding.contrast
    prompts = [measure.records.experiments[each.experiment].system for each in contrast.conditions]
    split, what = finding.result.split, _move(finding)
    if as_sharpening and split:
        what = measure.topic, contrast.child, split.factor.value[0] > 1
    return what, contrast.kind, contrast.parent, *prompts * (contrast.kind == SYSTEM)


def _in_place(finding: Finding) -> Hashable:
    """Its identity within one experiment and format."""
    return _identity(finding), finding.contrast.after


class Reading:
    def __init__(self, folders: Sequence[Path], min_effect: float | None = None) -> None:
        if not folders:
            raise UserError("Give at least one run folder to report on.")
        distinct = list({folder.resolve(): folder for folder in folders}.values())
        # Both are taken first, so that any records which come meanwhile make the report out of date.
        self.began, self.inputs = time.time_ns(), report_inputs(distinct)
        if min_effect is not None:
            # Not the report that `run` would write.
            self.inputs += f" {min_effect}"
        self.runs = [Summary(Tables(open_run(folder), min_effect=min_effect)) for folder in distinct]
