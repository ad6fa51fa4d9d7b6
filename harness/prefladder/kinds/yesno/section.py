"""Yes/no questions in Methods. Their scores are in the sections that all item scores share."""

import pandas as pd

from prefladder.report.parts import Bullets, Chart, Part, Section, Table
from prefladder.report.presentation import ChoicePresentation, Place, Presentation, each_item, left_out_in_turn
from prefladder.report.sections.scores import path_chart
from prefladder.report.views import MOST_PANELS, PICTURE, Analysed, View, first_open, tidy
from prefladder.analysis.words import counted, listed, ranged, source_name
from prefladder.kinds.yesno.measure import has_reversal
from prefladder.kinds.yesno.settings import YesNo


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
