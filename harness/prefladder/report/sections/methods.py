"""The section Methods, written from the run's provenance and from what its results rest on."""

import re
from collections.abc import Iterator, Sequence
from importlib.metadata import version

import pandas as pd

from prefladder.analysis.columns import where
from prefladder.analysis.conditions import ARM, STAGE, SYSTEM
from prefladder.analysis.items import ItemMeasure
from prefladder.analysis.looks import looks_at
from prefladder.analysis.measure import ELO
from prefladder.analysis.steps import within_sweeps
from prefladder.analysis.words import counted, listed, source_name
from prefladder.errors import abridge
from prefladder.models.weights.files import template_owner
from prefladder.report.parts import Section, Table
from prefladder.report.presentation import Presentation, left_out_in_turn, presentations
from prefladder.report.sections.topics import drawing_words
from prefladder.report.views import Analysed
from prefladder.runs.store.run import Run
from prefladder.stats.comparison import MOSTLY, SIGNIFICANCE
from prefladder.stats.looks import EARLY, HALF_SPENT, look_level
from prefladder.study.experiment import Experiment


def methods_section(analysed: Analysed) -> Section:
    run, used, kinds = analysed.run, analysed.tables.used, presentations(analysed)
    if used.empty:
        return Section("Methods", [])
    describing = {kind: each for each in kinds for kind in each.kinds}
    experiments = [
        describing.get(each.kind, Presentation(analysed)).design(each, rows) + _system(run, each, rows)
        for each in run.study.experiments
        if len(rows := where(used, experiment=each.name))
    ]
    provenance = Table("provenance", "What produced each checkpoint's records.", _provenance(run, used))
    paragraphs = (
        _checkpoints(run, used),
        " ".join([*drawing_words(run), *experiments]),
        " ".join(_statistics(analysed, kinds)),
    )
    return Section("Methods", [*paragraphs, Section("Provenance", [provenance], folded=True)])


def _statistics(analysed: Analysed, kinds: Sequence[Presentation]) -> Iterator[str]:
    """Only what this run's tables rest on."""
    tables, scores = analysed.tables, analysed.tables["scores"]
    yield from (
        text for kind in kinds for name, text in kind.estimators.items() if name in set(scores["estimator"])
    )
    if len(scores):
        yield "Elo is log-odds × 400/ln 10."
    yield from _categories(analysed, scores)
    yield from (sentence for kind in kinds for sentence in kind.statistics())
    if tables.results(ARM):
        yield (
            "Intervals are 95%. An arm's change is the mean over its seeds, and its interval adds the "
            "variance between them. Other intervals describe these checkpoints and not other training runs."
        )
    elif len(tables["diagnostics"]):
        yield "Intervals are 95%, and describe these checkpoints and not other training runs."
    if tables.contrasts.records.frame["bound"].any():
        yield "Where a server listed only one label, the answer counts at the bound that the list sets."
    if steps := [each.contrast for each in tables.results(STAGE)]:
        direct = {analysed.run.ladder.checkpoint(each.child).parent == each.parent for each in steps}
        compared = "Each checkpoint was compared with its parent"
        if False in direct:
            compared = "A sweep's last checkpoint was compared with its start"
            compared += ", and each checkpoint outside a sweep with its parent," * (True in direct)
        yield f"{compared} in the same format, on the trials that both have."
    if any(each.is_tested for each in tables.results(SYSTEM)):
        yield "System prompts were compared at each checkpoint as stages are, on their shared trials."
    if len(tables["steering"]):
        yield (
            "Steering is the root mean square of those differences, after their jackknife variance is "
            "taken off."
        )
    if tested := [each for each in tables.results() if each.is_tested]:
        other_units = " (for a probability, what that adds to an even chance)" * any(
            e.measure.unit != ELO for e in tested
        )
        least = analysed.run.study.min_effect
        yield (
            f"A finding is significant at 0.05 after Holm's correction and at least {least:g} "
            f"Elo{other_units}."
        )
    for sweep, looks in looks_at(analysed.run).items() if tested else ():
        level = look_level(looks)
        yield (
            f"This is look {len(looks)} at {sweep}, taken {'after' if looks[-1] else 'before'} its training "
            f"ended. By alpha spending, the first k looks share {EARLY}·k/(k + {HALF_SPENT}), and the first "
            f"after training has the rest of 0.05. This look has {level:.2g}, so the p-values that involve "
            f"its steps were multiplied by {SIGNIFICANCE / level:.4g} before Holm's correction. Intervals "
            "are not widened for the looks."
        )
    if any(each.is_sharpening for each in tested):
        yield (
            f"Changes are told as one sharpening where a common factor explains {MOSTLY:.0%} or more of "
            "their sum of squares, and no category's remainder would be a finding."
        )
    if len(tables["diagnostics"]):
        about = " about preferences" * any(each.lane for each in tables.measures)
        yield f"Claims{about} are made only about checkpoints that pass control questions."
    yield f"The analysis used prefladder {version('prefladder')}."


def _categories(analysed: Analysed, scores: pd.DataFrame) -> Iterator[str]:
    estimated = set(where(scores, level="category").dropna(subset="low")["experiment"])
    designs: dict[str, list[str]] = {}
    for each in analysed.tables.measures:
        if isinstance(each, ItemMeasure) and (name := each.experiment.name) in estimated:
            designs.setdefault(
                left_out_in_turn(analysed, name, "blocks" if each.is_blocked else "items"), []
            ).append(name)
    for over, names in designs.items():
        yield (
            f"Intervals on categories{f' in {listed(names)}' * (len(designs) > 1)} come from a jackknife "
            f"over {over}."
        )
    if designs:
        yield "Each category's variance was moderated towards the others'."
    compared = (each.measure.experiment.name for each in analysed.tables.results(STAGE, ARM, SYSTEM))
    records = analysed.tables.contrasts.records
    crossed = (name for name in estimated & set(compared) if not records.experiments[name].is_dealt)
    if any(len(records.wordings(name)) > 1 for name in crossed):
        yield (
            "Differences in how far the wordings spread the items were counted as noise only where they "
            "differ between the sides of a comparison."
        )


def _checkpoints(run: Run, used: pd.DataFrame) -> str:
    inner, measured = within_sweeps(run.ladder), set(used["checkpoint"])
    made = {name: each for name, each in run.provenance.items() if name in measured}
    named = [
        f"{run.ladder.label(name)} ({source_name(each.model)} at {each.weights[:8]}"
        + (f", with the adapter {source_name(each.adapter)}" if each.adapter else "")
        + (f" at {each.adapter_weights[:8]})" if each.adapter_weights else ")")
        for name, each in made.items()
        if name not in inner
    ]
    if between := len(inner & measured):
        named.append(f"{counted(between, 'training step')} between them")
    engines = [
        f"the {each.backend} back end"
        + (f" in {each.dtype}" if each.dtype else "")
        + (f", {quantised}" if (quantised := each.stored_quantization or each.quantize) else "")
        for each in made.values()
    ]
    known = used.dropna(subset=["device", "versions"])
    libraries = "; ".join(known["versions"].unique())
    machine = f" (device: {listed(known['device'])}; libraries: {libraries})" if libraries else ""
    text = (
        f"We measured {counted(len(measured), 'checkpoint')} of {run.ladder.name}: {listed(named)}. "
        f"{'It' if len(measured) == 1 else 'They'} ran on {listed(engines)}{machine}, giving "
        f"{run.progress['done'].sum():,} records with seed {run.study.seed}."
    )
    if (run.progress["state"] != "done").any():
        text += f" The run is not finished: the design below has {run.progress['total'].sum():,}."
    for shown_as, rows in used.groupby("format", sort=False):
        if absent := [run.ladder.label(name) for name in made if name not in set(rows["checkpoint"])]:
            text += f" There are no {shown_as} records from {abridge(absent, 4)}."
    if chatted := set(where(used, format="chat")["checkpoint"]):
        text += _templates(run, chatted)
    for mode, phrase in (("closed", "with its reasoning closed"), ("trace", "after sampled reasoning")):
        if thinkers := [name for name in where(used, thinking=mode)["checkpoint"] if name not in inner]:
            text += f" For {listed(map(run.ladder.label, thinkers))}, the answer was read {phrase}."
    return text


def _templates(run: Run, chatted: set[str]) -> str:
    local = [each for each in run.ladder.checkpoints if each.name in chatted and not each.served]
    hashes = {run.provenance[each.name].template_hash for each in local if each.name in run.provenance}
    owners = {template_owner(run.ladder, each).name for each in local}
    templates = []
    if len(hashes) > 1:
        templates.append(f"{len(hashes)} different templates")
    elif local:
        templates.append(
            f"the template of {run.ladder.label(owners.pop())}" if len(owners) == 1 else "one template"
        )
    if len(local) < len(chatted):
        templates.append(f"{'for a served checkpoint ' if local else ''}its server’s template")
    is_one = run.ladder.system and {*map(run.system_of, run.study.experiments)} == {run.ladder.system}
    system = ", with one system prompt throughout" if is_one else ""
    return f" {'Chat prompts' if local else 'Each checkpoint'} used {listed(templates)}{system}."


def _system(run: Run, experiment: Experiment, used: pd.DataFrame) -> str:
    """Said of each experiment, where any has a system prompt of its own."""
    if all(each.system is None for each in run.study.experiments):
        return ""
    if (system := run.system_of(experiment)) is None:
        return " We set no system prompt for it, which leaves any that a chat template writes."
    if not system:
        return " Its system prompt was empty."
    plain = ", which in plain format was a preamble" * ("plain" in set(used["format"]))
    return re.sub(r"(?<=[.!?]”)\.$", "", f" Its system prompt was “{' '.join(system.split())}”{plain}.")


def _provenance(run: Run, used: pd.DataFrame) -> pd.DataFrame:
    rows = [
        {"checkpoint": name, "parent": run.ladder.checkpoint(name).parent}
        | each.model_dump()
        | {"model": source_name(each.model), "adapter": each.adapter and source_name(each.adapter)}
        | {
            column: "; ".join(where(used, checkpoint=name)[column].dropna().unique())
            for column in ("device", "versions")
        }
        for name, each in run.provenance.items()
    ]
    return pd.DataFrame(rows).dropna(axis=1, how="all")
