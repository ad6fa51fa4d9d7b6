"""How much of the significance level is left for a sweep that has been looked at before."""

from collections.abc import Iterator

from prefladder.analysis.columns import Row
from prefladder.analysis.words import counted, places_for_figures
from prefladder.runs.store.run import Run
from prefladder.stats.comparison import SIGNIFICANCE
from prefladder.stats.looks import look_level
from prefladder.study.sweeps import by_sweep


def looks_at(run: Run) -> dict[str, list[bool]]:
    """For each sweep that pays for its looks: whether training had ended at each, the present one last."""
    found = {}
    for sweep, (*before, last) in by_sweep(run.ladder).items():
        earlier = [run.looks[each.name] for each in before if each.name in run.looks]
        if (looks := [*earlier, run.looks.get(last.name, True)]) != [True]:
            found[sweep] = looks
    return found


def level_shares(run: Run) -> dict[str, float]:
    """For each step of those sweeps, the share of the significance level that the present look has."""
    shares = {sweep: look_level(looks) / SIGNIFICANCE for sweep, looks in looks_at(run).items()}
    return {each.name: shares[each.sweep] for each in run.ladder.checkpoints if each.sweep in shares}


def look_warnings(run: Run) -> Iterator[Row]:
    for sweep, looks in looks_at(run).items():
        (*earlier, has_ended), level = looks, look_level(looks)
        needs = f"a finding needs p < {level:.{places_for_figures(level, 2)}f} in place of {SIGNIFICANCE}"
        if any(earlier):
            message = f"{sweep} has gained steps since it was tested as finished, so {needs}."
        elif has_ended:
            message = f"{sweep} had {counted(len(earlier), 'look')} before training ended, so {needs}."
        else:
            message = (
                f"{sweep} seems to be still training, so at look {len(looks)} {needs}. Most of the level is "
                "kept for a run after training has ended."
            )
        yield {"kind": "looks", "message": message, "serious": any(earlier) or not has_ended}
