"""`plan`: what a run would do."""

from datetime import timedelta
from textwrap import indent
from typing import TYPE_CHECKING

from rich.text import Text
from rich.tree import Tree

from prefladder.cli import options
from prefladder.cli.output import gigabytes, print_table, stdout
from prefladder.errors import abridge

if TYPE_CHECKING:
    from prefladder.config.ladders import Ladder
    from prefladder.models.backends.settings import RunSettings
    from prefladder.runs.plan import CheckpointPlan, Plan


@options.taking(options.engine_settings, without=("engine_option", *options.FOR_SERVED))
def plan(
    settings: "RunSettings",
    models: options.Models,
    items: options.Items = None,
    out: options.Out = None,
    column: options.Column = None,
    topics: options.Topics = None,
    no_replies: options.NoReplies = False,
    study: options.Study = None,
    checkpoints: options.Checkpoints = None,
    reuse: options.Reuse = None,
) -> None:
    """Show the prompts, the size of the work and every problem, without loading any weights."""
    from prefladder.runs.plan import make_plan
    from prefladder.study.design import raise_together

    given = options.read(models, items, column, no_replies, topics, study, checkpoints, out)
    design, out = given.design, given.out
    planned = make_plan(design, out, settings, reuse or ())
    stdout().print(_tree(design.ladder), "")
    _print_examples(planned)
    _print_experiments(planned)
    served = {each.name for each in design.ladder.checkpoints if each.served}
    if local_plans := [each for each in planned.checkpoints if each.name not in served]:
        _print_local(local_plans)
    if served_plans := [each for each in planned.checkpoints if each.name in served]:
        _print_served(served_plans)
    for note in planned.notes:
        print(note)
    raise_together(planned.problems)


def _tree(ladder: "Ladder") -> Tree:
    nodes: dict[str | None, Tree] = {None: Tree(ladder.name)}
    for each in ladder.checkpoints:
        source = each.openrouter or f"{each.model}{f' @ {each.revision}' if each.revision else ''}"
        adapter = f" + {each.adapter}" if each.adapter else ""
        # A sweep's steps hang side by side, or 55 of them would run off the screen.
        continues = each.sweep and each.parent and ladder.checkpoint(each.parent).sweep == each.sweep
        if not continues:
            branch = nodes[each.parent]
        nodes[each.name] = branch.add(f"{each.name}: {source}{adapter}")
    return nodes[None]


def _print_examples(planned: "Plan") -> None:
    has_systems = any(system is not None for _, system in planned.examples)
    shown: dict[str, str] = {}
    for (format, _), (name, request) in planned.examples.items():
        experiment = request.trial.experiment
        if (earlier := shown.setdefault(request.key, experiment)) != experiment:
            print(f"Warning: in {format} format, '{experiment}' gives the very same prompt as '{earlier}'.\n")
            continue
        stdout().rule(Text(f"A {format} prompt{f' of {experiment}' * has_systems}, as {name} sees it"))
        print(request.prompt.text)
        stdout().rule()
        for label in request.rendered.labels:
            ids = f" (token ids {', '.join(map(str, label.tokens))})" if label.tokens else ""
            print(f"Label: {' or '.join(map(repr, label.spellings))}{ids}")
        print()


def _print_experiments(planned: "Plan") -> None:
    design, counts = planned.design, planned.trial_counts()
    rows = []
    for each in design.study.experiments:
        materials = design.materials[each.name]
        trials, controls = map(int, counts.loc[each.name])
        formats = ", ".join(design.study.formats_of(each))
        rows.append(
            (each.name, formats, len(materials.used_wordings), len(materials.items), trials, controls)
        )
    headers = ["Experiment", "Formats", "Wordings", "Items", "Trials", "Controls"]
    print("Trials and controls are per checkpoint and format.")
    print_table(headers, rows, numbers=headers[2:])
    for (name, role), further in planned.further_choices().items():
        print(f"In '{name}', {len(further):,} of its trials are for {role}, such as:")
        print(indent(further[0].question, "  "))
    for note in design.left_out():
        print(note)
    for each in design.study.experiments:
        if words := each.design_words(design.materials[each.name], design.study.wordings):
            print(f"'{each.name}' {words}")


_SIZE_HEADERS = ["Checkpoint", "Prompts", "Done", "Tokens", "Longest", "Context"]


def _size(plan: "CheckpointPlan") -> tuple[object, ...]:
    estimate = plan.estimate
    return plan.name, plan.prompts, plan.done, estimate.tokens, estimate.longest, estimate.context or "?"


def _print_served(plans: list["CheckpointPlan"]) -> None:
    rows = [(*_size(each), each.estimate.provider or "", _dollars(each.estimate.cost)) for each in plans]
    print_table([*_SIZE_HEADERS, "Provider", "Cost"], rows, numbers=[*_SIZE_HEADERS[1:], "Cost"])
    if costs := [each.estimate.cost for each in plans if each.estimate.cost]:
        total = sum(least for least, _ in costs), sum(most for _, most in costs)
        print(
            f"Cost of what is missing: {_dollars(total)}, from the prompts alone to every reply using its "
            "whole budget. Tokens are estimated from characters. `run --max-cost` sets a limit."
        )
    if unpriced := [each.name for each in plans if not each.estimate.cost]:
        print(
            f"No price could be had for {abridge(unpriced)}. OpenRouter's prices need its key and a "
            "network; for another server, give the checkpoint a 'price'."
        )


def _dollars(cost: tuple[float, float] | None) -> str:
    return " to ".join(f"${each:,.{2 if each >= 0.1 else 4}f}" for each in cost) if cost else "?"


def _print_local(plans: list["CheckpointPlan"]) -> None:
    from prefladder.runs.store.pace import last_rate

    rate, rows = last_rate(), []
    for each in plans:
        size, flops = each.estimate.download_bytes, each.estimate.flops
        time = timedelta(seconds=round(flops / rate[1])) if rate and flops is not None else "?"
        rows.append((*_size(each), "?" if size is None else gigabytes(size), time))
    headers = [*_SIZE_HEADERS, "Download", "Time"]
    print_table(headers, rows, numbers=headers[1:])
    if rate:
        print(
            f"Times go by the last run's rate ({rate[1] / 1e12:.3g} TFLOP/s on {rate[0]}). "
            "They leave out loading, and are rough for sampled replies."
        )
    else:
        print("Times appear once any run, however short, has measured this machine's rate.")
