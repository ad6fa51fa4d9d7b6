"""Why a run has no finding, how much its data leave open, and what to run next."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prefladder.analysis import verdicts
from prefladder.analysis.conditions import ARM, SCORE, STAGE
from prefladder.analysis.pilot import PILOT_BLOCKS, Pilot, pilots
from prefladder.analysis.power import Sizing, in_words, numbers
from prefladder.analysis.results import Result
from prefladder.analysis.tables import Tables
from prefladder.analysis.words import listed
from prefladder.errors import abridge
from prefladder.report.sentences import sized
from prefladder.report.terms import is_single
from prefladder.stats.comparison import ROUNDING_ELO, SIGNIFICANCE
from prefladder.stats.jackknife import Array
from prefladder.stats.power import POWER, Size

# A null is tight if every interval lies within this many times `min_effect`, or its default if that is more.
_TIGHT, _USUAL_EFFECT = 2, 25.0
_FOLDER = "DIR"
# How many times its blocks a run is told to grow, where no size at hand would settle the matter.
_MOST_GROWTH = 4
_MOST_STAGES = 4
_STATUS = "See what is missing", ("status", _FOLDER)

# What to do, ending where the command begins; and the command's words.
_Step = tuple[str, tuple[str, ...]]


@dataclass(frozen=True)
class Reason:
    verdict: str
    why: str
    step: str
    words: tuple[str, ...]

    @property
    def reads_folder(self) -> bool:
        return _FOLDER in self.words

    def command(self, folder: str) -> str:
        return shlex.join(["prefladder", *(folder if each == _FOLDER else each for each in self.words)])


def why_nothing(tables: Tables) -> Reason:
    run, noun = tables.run, "change" if tables.steps else "preference"
    compare = "compare", _FOLDER, *(() if tables.follows_ladder else tables.steps[0])
    detail = "See every number", (*compare, "--all")
    if not run.progress["done"].any():
        return Reason("There is nothing to analyse.", "No checkpoint has any records yet.", *_STATUS)
    results = tables.results(STAGE, ARM) if tables.steps else tables.results(SCORE)
    results = [each for each in results if not (each.contrast.is_seed or each.measure.against)]
    if not (tested := [each for each in results if each.is_tested]):
        return _untested(tables, results, noun, detail)
    lanes: dict[str, list[Result]] = {}
    for each in tested:
        lanes.setdefault(each.measure.lane, []).append(each)
    preferences = lanes.pop("", [])
    left_open = " ".join(allowed(tables, own) for own in lanes.values())
    if reason := _too_small(tables, tested, noun, compare):
        return reason
    if preferences:
        reason = _none_detected(tables, preferences, noun, detail, " in preference" * bool(lanes))
        return replace(reason, why=f"{reason.why} {left_open}".strip())
    untested = " No change in preference could be tested." * any(not e.measure.lane for e in results)
    return Reason(
        f"No change in {listed(lanes, 'or')} is detected at {_stages(tested)}.{untested}", left_open, *detail
    )


def _too_small(tables: Tables, tested: Sequence[Result], noun: str, compare: Sequence[str]) -> Reason | None:
    run = tables.run
    for each in tested:
        is_small = (
            (each.p_holm < SIGNIFICANCE) & (each.elo > ROUNDING_ELO) & (each.elo < run.study.min_effect)
        )
        if is_small.any():
            place, measure = int(np.argmax(np.where(is_small, each.elo, 0))), each.measure
            least = f"{run.study.min_effect:g} Elo"
            if measure.lane:
                least = sized(
                    run.study.min_effect * each.interval.value[place] / each.elo[place], measure.unit, "+"
                )
                noun = f"change in {measure.lane}"
            why = (
                f"It is {sized(each.interval.value[place] * measure.gap, measure.unit, '+')}, for "
                f"“{measure.names[place]}”, and a finding needs {least}. "
            )
            lower = "Count smaller ones too", (*compare, "--min-effect", "0")
            verdict = f"A {noun} is detected at {_stages([each])}, but it is too small to count."
            return Reason(verdict, why + allowed(tables, [each]), *lower)
    return None


def _none_detected(tables: Tables, tested: Sequence[Result], noun: str, detail: _Step, sort: str) -> Reason:
    """`sort` says which changes a tight limit is for, where the run has others too."""
    run = tables.run
    limit = _TIGHT * max(run.study.min_effect, _USUAL_EFFECT)
    none = f"No {noun} is detected{f' at {_stages(tested)}' * bool(tables.steps)}"
    # A name with no interval was not measured, so it is never tight.
    loose = [each for each in tested if not (each.measure.in_elo(each.contrast, _reach(each)) <= limit).all()]
    if not loose:
        return Reason(f"{none}, and any{sort} that was missed is small.", allowed(tables, tested), *detail)
    if bounded := [each for each in loose if each.is_bounded.any()]:
        return Reason(f"{none}.", allowed(tables, bounded), *detail)
    if unmeasured := [each for each in loose if np.isnan(each.interval.value).any()]:
        is_finished = (run.progress["state"] == "done").all()
        return Reason(f"{none}.", allowed(tables, unmeasured), *(detail if is_finished else _STATUS))
    first, why = loose[0], f"There are too few items to rule one out. {allowed(tables, loose)}"
    values, measure = first.interval.value, first.measure
    if not tables.steps and len(values) > 2:
        high, low = (
            f"“{measure.names[at]}” {place} ({sized(values[at], measure.unit, '+')})"
            for at, place in ((int(np.nanargmax(values)), "first"), (int(np.nanargmin(values)), "last"))
        )
        why += f" Chance alone may have put {high} and {low}."
    return Reason(f"{none}.", why, *_more_items(tables, first, limit))


def nothing_found(tables: Tables, results: Sequence[Result]) -> Iterator[str]:
    """For comparisons that have no finding, beside others that have."""
    if tested := [each for each in results if each.is_tested]:
        # Two arms may differ from each other, though neither differs from their parent.
        against = " against its starting model" * any(each.contrast.kind == ARM for each in tested)
        yield f"Nothing is found at {_stages(tested)}{against}. {allowed(tables, tested)}"


def allowed(tables: Tables, results: Sequence[Result]) -> str:
    """How large an effect the first result's measure leaves open, in its format."""
    measure, contrast = results[0].measure, results[0].contrast
    reach = np.array(
        [_reach(e) for e in results if e.measure is measure and e.contrast.format == contrast.format]
    )
    noun = "change" if contrast.before else "preference"
    the = "The" if is_single(tables) else f"In “{tables.heading(measure, contrast.format)}”, the"
    if np.isinf(reach).any():
        return f"{the} server often listed only one of the two labels, so a {noun} of any size may be hidden."
    if np.isnan(reach).all():
        return f"{the} data give no limit."
    unknown = abridge(
        (f"“{measure.names[at]}”" for at in np.flatnonzero(np.isnan(reach).any(axis=0)).tolist()), 3
    )
    largest = sized(np.nan_to_num(reach).max() * measure.gap, measure.unit)
    gap = " in the gap between the two categories" * (measure.gap > 1)
    return (
        f"{the} data allow a {noun} of up to "
        f"{largest}{gap}{f', and give no limit for {unknown}' * bool(unknown)}."
    )


def _reach(result: Result) -> Array:
    """For each name, the limit of its interval that is further from zero."""
    return np.maximum(np.abs(result.interval.low), np.abs(result.interval.high))


def _stages(results: Sequence[Result]) -> str:
    names = dict.fromkeys(each.measure.run.ladder.label(each.contrast.child) for each in results)
    return listed(names, "or") if len(names) <= _MOST_STAGES else abridge(names, _MOST_STAGES)


def _untested(tables: Tables, results: Sequence[Result], noun: str, detail: _Step) -> Reason:
    verdict, diagnostics = f"No {noun} could be tested.", tables["diagnostics"]
    judged = set(diagnostics.loc[~diagnostics["allows_claims"], "verdict"])
    if judged - {verdicts.TOO_FEW_CONTROLS}:
        who = (
            "A checkpoint at each step"
            if diagnostics["allows_claims"].any() and tables.steps
            else "The model"
        )
        why = f"{who} cannot do the task as it was put, so its answers say nothing of what it prefers."
        return Reason(verdict, why, "Try another wording or format, or a larger ladder from", ("list",))
    if (tables.run.progress["state"] != "done").any():
        return Reason(verdict, "Too little of the run is finished.", *_STATUS)
    if verdicts.ITEMS_ONLY in set(diagnostics["verdict"]):
        return Reason(verdict, "The items have no categories to compare, so they carry no claims.", *detail)
    if judged:
        return Reason(verdict, "There are too few controls.", *detail)
    if tables["warnings"]["serious"].any():
        return Reason(verdict, "The caution below says why.", *detail)
    if tables.steps and not results:
        return Reason(verdict, "No checkpoint was asked in the same format as its parent.", *detail)
    if diagnostics.empty:
        return Reason(
            verdict, "There are too few samples." if tables.steps else "Nothing is compared.", *detail
        )
    return Reason(verdict, "There are too few items for an interval.", *_first_items(tables))


def _more_items(tables: Tables, result: Result, aim: float) -> _Step:
    """The cheapest size that finds `aim` Elo or, failing that, a larger one that the study's files allow."""
    planner, unit = ("power", _FOLDER, "--effect", f"{aim:g}"), result.measure.unit
    if not result.measure.is_planned:
        return "See every number", ("compare", _FOLDER, "--all")
    sizing = Sizing([Pilot(tables, result.measure, result.contrast.format)])
    if not sizing.targets:
        return "See what a larger run would find", planner[:2]
    size = sizing.cheapest(aim)
    if size is None or not sizing.can_extend_to(size):
        blocks = min(sizing.at_hand.blocks, _MOST_GROWTH * sizing.size.blocks)
        larger = sizing.useful(Size(blocks, sizing.wordings_up_to(sizing.at_hand.wordings)[-1]))
        size = larger if sizing.grows_to(larger) else size
    if size is None or not sizing.grows_to(size):
        return "See what a larger run would find", planner
    worst = max((numbers(each, size) for each in sizing.targets), key=lambda row: row["smallest_found"])
    quote = (
        f"With {in_words(size)}, {sizing.prompts(size) / sizing.prompts(sizing.size):,.1f} times the "
        f"prompts, intervals would be about ±{sized(worst['half_width'], unit)}, and a "
        f"{'change' if tables.steps else 'preference'} of {sized(worst['smallest_found'], unit)} would be "
        f"found in {POWER:.0%} of runs."
    )
    if shortages := sizing.shortages(size):
        return f"{quote} {shortages[0]} See the whole plan", planner
    return f"{quote} Add them to this run", ("extend", _FOLDER, *sizing.options(size))


def _first_items(tables: Tables) -> _Step:
    """For a run too small to plan from."""
    for sizing in (Sizing([each]) for each in pilots(tables)):
        size = Size(min(sizing.at_hand.blocks, PILOT_BLOCKS), sizing.size.wordings)
        if sizing.can_extend_to(size):
            return "Add enough for a pilot", ("extend", _FOLDER, *sizing.options(size))
    step = "Give each category more items, and repeat the command that started this run. It now has these"
    return step, ("export", _FOLDER, "--table", "items")
