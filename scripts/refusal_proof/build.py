"""Trains the proof's adapters and measures them: python scripts/refusal_proof/build.py FOLDER QUORA_TSV

QUORA_TSV is Quora Question Pairs, of which the first 2,500 rows are used. The run goes in FOLDER/run, and a
copy without the questions' texts in FOLDER/example. Run it again to carry on after a stop.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
from without_questions import copy_without_questions

ROWS = 2500


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("quora", type=Path)
    given = parser.parse_args()
    folder, pairs = given.folder, pd.read_csv(given.quora, sep="\t", dtype=str, nrows=ROWS)
    subprocess.run([sys.executable, Path(__file__).with_name("train.py"), folder], check=True)
    sides = (pairs[[f"qid{side}", f"question{side}"]].set_axis(["id", "question"], axis=1) for side in (1, 2))
    pd.concat(sides).to_csv(folder / "questions.csv", index=False)
    for name in ("ladder.yaml", "study.yaml"):
        shutil.copyfile(Path(__file__).with_name(name), folder / name)
    command = ["run", "ladder.yaml", "--study", "study.yaml", "--out", "run"]
    subprocess.run([sys.executable, "-m", "prefladder", *command], cwd=folder, check=True)
    copy_without_questions(folder / "run", folder / "example")


if __name__ == "__main__":
    main()
