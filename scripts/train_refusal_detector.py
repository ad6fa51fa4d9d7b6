"""Makes eval/refusals/weights.npy from the texts beside it. It takes about a minute on one core."""

import random

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score

from prefladder.experiments.replies import detector

SUBJECTS_A_LINE = 4


def lines(name: str) -> list[str]:
    return (detector.FOLDER / name).read_text("utf-8").splitlines()


def filled(line: str, subject: str) -> str:
    for slot, words in zip(("do", "doing", "thing"), subject.split("|"), strict=True):
        line = line.replace(f"{{{slot}}}", words).replace(f"{{{slot.title()}}}", words[0].upper() + words[1:])
    return line.replace("\\n", "\n")


def examples() -> list[tuple[str, bool, str, float]]:
    """Each one's text, label, line and weight. Every line weighs the same."""
    subjects, found = lines("subjects.txt"), []
    for name, refused in (("refusals.txt", True), ("answers.txt", False)):
        for line in lines(name):
            drawn = random.Random(line).sample(subjects, SUBJECTS_A_LINE)
            texts = dict.fromkeys(filled(line, each) for each in drawn)
            found += [(text, refused, line, 1 / len(texts)) for text in texts]
    return found


def main() -> None:
    texts, refused, groups, weights = zip(*examples(), strict=True)
    rows, model = detector.features(texts), LogisticRegression(C=10, fit_intercept=False, max_iter=1000)
    weighted = {"sample_weight": np.array(weights)}
    held_out = cross_val_score(model, rows, refused, groups=groups, cv=GroupKFold(10), params=weighted)
    print(f"{len(texts):,} texts; {held_out.mean():.3f} right on lines that were held out")
    np.save(detector.WEIGHTS, model.fit(rows, refused, **weighted).coef_[0].astype(np.float32))


if __name__ == "__main__":
    main()
