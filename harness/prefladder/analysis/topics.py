"""The table of what was drawn from a log."""

from collections.abc import Iterator
from textwrap import shorten

from prefladder.analysis.columns import Row, column_kinds, where
from prefladder.runs.store.run import Run

TOPICS = column_kinds("experiment name words origin central", "share available asked")
_CENTRAL, _CHARACTERS = 3, 160


def topic_rows(run: Run) -> Iterator[Row]:
    for experiment, traffic in run.traffic.items():
        for group in traffic.groups:
            items = where(run.items, experiment=experiment, category=group.name)
            texts = items.nlargest(_CENTRAL, "centrality")["text"]
            # A language without spaces has no word to end at.
            central = (
                shorten(each, _CHARACTERS, placeholder="…").removeprefix("…") or each[:_CHARACTERS]
                for each in texts
            )
            own = {"experiment": experiment, "asked": len(items), "central": "\n".join(central)}
            yield group.model_dump(exclude={"centre"}) | own
