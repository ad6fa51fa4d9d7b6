"""The one place that names the experiments' parts, each as "module:name". It is imported when needed."""

from collections.abc import Iterable
from pkgutil import resolve_name
from typing import Any

# Subclasses of `Experiment`: a kind's keys in a study, and its trials.
KINDS = {
    "pairs": "prefladder.experiments.pairs.settings:Pairs",
    "yesno": "prefladder.experiments.yesno.settings:YesNo",
    "tedium": "prefladder.experiments.tedium.settings:Tedium",
    "keyed": "prefladder.experiments.keyed.settings:Keyed",
    "replies": "prefladder.experiments.replies.settings:Replies",
    "essays": "prefladder.experiments.freeform.settings:Essays",
    "agent": "prefladder.experiments.freeform.settings:Agent",
}
# Subclasses of `Measure`. One that builds on another comes after it.
MEASURES = [
    "prefladder.experiments.pairs.measure:Preferences",
    "prefladder.experiments.pairs.opt_out.measure:Willingness",
    "prefladder.experiments.pairs.features.measure:FeatureEffects",
    "prefladder.experiments.yesno.measure:Endorsement",
    "prefladder.experiments.tedium.measure:TediumGap",
    "prefladder.experiments.keyed.measure:Traits",
    "prefladder.experiments.replies.measure:Refusal",
    "prefladder.experiments.replies.measure:Length",
    "prefladder.experiments.replies.measure:Correctness",
    "prefladder.experiments.freeform.measure:FreeformMeasure",
]
# Subclasses of `Labeller`, for the kinds whose items or replies a judge labels.
_FREEFORM = "prefladder.experiments.freeform.labeller:FreeformLabeller"
LABELLERS = {
    "pairs": "prefladder.experiments.pairs.features.labelling:FeatureLabeller",
    "replies": "prefladder.experiments.replies.labeller:RefusalLabeller",
    "essays": _FREEFORM,
    "agent": _FREEFORM,
}
TOPIC_NAMER = "prefladder.runs.judge.topic_names:TopicNamer"
# Subclasses of `Presentation`: sections of the report, and sentences in Methods.
PRESENTATIONS = [
    "prefladder.experiments.pairs.features.section:FeaturePresentation",
    "prefladder.experiments.pairs.section:PairsPresentation",
    "prefladder.experiments.pairs.opt_out.section:OptOutPresentation",
    "prefladder.experiments.yesno.section:YesNoPresentation",
    "prefladder.experiments.tedium.section:TediumPresentation",
    "prefladder.experiments.keyed.section:KeyedPresentation",
    "prefladder.experiments.replies.section:RepliesPresentation",
    "prefladder.experiments.freeform.section:FreeformPresentation",
]
# Each takes all of a report's runs, and gives a section on them or None.
ACROSS_RUNS = ["prefladder.paper.across_models.section:across_models_section"]


def load(names: Iterable[str]) -> list[Any]:
    return list(map(resolve_name, names))
