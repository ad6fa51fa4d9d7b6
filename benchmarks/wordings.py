"""Each wording's probability on the labels: `python benchmarks/wordings.py MODEL FORMAT [SET ...]`.

Each wording gets two items and its share of the controls. The items are short questions in every set, so
that a 3B model can take all 48 wordings on a CPU.
"""

import sys
from tempfile import TemporaryDirectory

import prefladder

KINDS = {"questions": "pairs", "tasks": "pairs", "gdpval": "pairs", "yesno": "yesno"}


def main(model: str, shown_as: str, *chosen: str) -> None:
    items = {"items": "questions", "categories": ["how-to", "recommendation"], "blocks": 12}
    sets = {name: kind for name, kind in KINDS.items() if name in (chosen or KINDS)}
    study = {
        "formats": [shown_as],
        "experiments": [{"name": name, "kind": kind, "prompts": name} | items for name, kind in sets.items()],
    }
    with TemporaryDirectory() as out:
        records = prefladder.run({"checkpoints": [{"name": "model", "model": model}]}, study, out).records
    medians = records.query("role == 'item'").groupby(["wording", "experiment"])["mass"].median().unstack()
    print(medians.sort_index(key=lambda names: names.str[1:].astype(int)).round(2).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
