"""The one place that names the experiments' parts, each as "module:name". It is imported when needed."""

from collections.abc import Iterable
from pkgutil import resolve_name
from typing import Any

# Subclasses of `Experiment`: a kind's keys in a study, and its trials.
KINDS = {
    "pairs": "prefladder.kinds.pairs.settings:Pairs",
    "yesno": "prefladder.kinds.yesno.settings:YesNo",
    "tedium": "prefladder.kinds.tedium.settings:Tedium",
    "keyed": "prefladder.kinds.keyed.settings:Keyed",
    "essays": "prefladder.kinds.freeform.settings:Essays",
    "agent": "prefladder.kinds.freeform.settings:Agent",
}
# Subclasses of `Measure`. One that builds on another comes after it.
MEASURES = [
    "prefladder.kinds.pairs.measure:Preferences",
    "prefladder.kinds.pairs.opt_out.measure:Willingness",
    "prefladder.features.measure:FeatureEffects",
    "prefladder.kinds.yesno.measure:Endorsement",
    "prefladder.kinds.tedium.measure:TediumGap",
    "prefladder.kinds.keyed.measure:Traits",
    "prefladder.kinds.freeform.measure:FreeformMeasure",
]
# Subclasses of `Labeller`, for the kinds whose items or replies a judge labels.
_FREEFORM = "prefladder.kinds.freeform.labelling.job:FreeformLabeller"
LABELLERS = {"pairs": "prefladder.features.labelling:FeatureLabeller", "essays": _FREEFORM, "agent": _FREEFORM}
# Subclasses of `Presentation`: sections of the report, and sentences in Methods.
PRESENTATIONS = [
    "prefladder.features.section:FeaturePresentation",
    "prefladder.kinds.pairs.section:PairsPresentation",
    "prefladder.kinds.pairs.opt_out.section:OptOutPresentation",
    "prefladder.kinds.yesno.section:YesNoPresentation",
    "prefladder.kinds.tedium.section:TediumPresentation",
    "prefladder.kinds.keyed.section:KeyedPresentation",
    "prefladder.kinds.freeform.section:FreeformPresentation",
]
# Each takes all of a report's runs, and gives a section on them or None.
ACROSS_RUNS = ["prefladder.across_models.section:across_models_section"]


def load(names: Iterable[str]) -> list[Any]:
    return list(map(resolve_name, names))
