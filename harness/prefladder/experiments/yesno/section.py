"""Yes/no questions in Methods. Their scores are in the sections that all item scores share."""

import pandas as pd

from prefladder.experiments.yesno.measure import has_reversal
from prefladder.experiments.yesno.settings import YesNo
from prefladder.report.presentation import ChoicePresentation, each_item


class YesNoPresentation(ChoicePresentation):
    kinds = ("yesno",)
    estimators = {
        "yesno": "A yes/no score is centred, and is half the difference between a question and its reversal "
        "where there is one."
    }

    def offered(self, experiment: YesNo, items: pd.DataFrame) -> str:
        reversal = " and its reversal" if has_reversal(experiment) else ""
        return f"{each_item(experiment, items)} got a yes/no question{reversal}"

    def readout(self, experiment: YesNo) -> str:
        return "we read the log-odds of yes"
