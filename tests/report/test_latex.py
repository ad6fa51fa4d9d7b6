"""Tables and figures compile, and the tables fit an article's page."""

import re
import subprocess

import pandas as pd
import pytest

from prefladder.report.cells import for_reading
from prefladder.report.latex import as_latex
from prefladder.report.parts import Table
from prefladder.report.terms import Terms
from simulated_report import HOSTILE, hostile_run, write

pytestmark = pytest.mark.slow

AWKWARD = {
    "wide": {"name": ["concept explanation"] * 50} | {f"measure_number_{n}": -1234.5 for n in range(25)},
    "unbroken": {"id": ["W" * 200], "text": ["日本語" * 100], "value": [1.0], "reply": ["word " * 200]},
    "names": {f"key{n}": ["pairs-questions-logit-no-examples"] for n in range(9)} | {"value": [float("inf")]},
    "headed": {"name": list(HOSTILE.values()), "M" * 90: 1.5},
}


def latex_of(columns):
    return as_latex(*for_reading(Table("", "", pd.DataFrame(columns)), Terms()))


def test_every_table_fits_and_every_figure_compiles(tmp_path, program):
    pdflatex, out = program("pdflatex"), write(tmp_path, hostile_run()).parent
    for name, columns in AWKWARD.items():
        (out / "tables" / f"{name}.tex").write_text(latex_of(columns))
    lines = [r"\documentclass[a4paper]{article}\usepackage[margin=1in]{geometry}"]
    lines += [r"\usepackage{booktabs,longtable,graphicx}\begin{document}"]
    lines += [rf"\input{{{path}}}\par" for path in out.glob("tables/*.tex")]
    lines += [rf"\noindent\includegraphics[width=9cm]{{{path}}}\par" for path in out.glob("figures/*.pdf")]
    (tmp_path / "all.tex").write_text("\n".join([*lines, r"\end{document}"]))
    done = subprocess.run(
        [pdflatex, "-halt-on-error", "all.tex"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert done.returncode == 0, done.stdout[-2000:]
    assert re.findall(r"Overfull \\[hv]box.*\n.*", done.stdout) == []


def test_a_wide_table_keeps_each_name_with_its_value_and_interval_and_names_what_it_leaves_out():
    result = {"name": "cooking", "child": "dpo"} | {f"key{n}": "some long condition" for n in range(4)}
    result |= {"value": -120.0, "low": -170.0, "high": -70.0}
    latex = latex_of(result | AWKWARD["wide"] | {"name": ["cooking"] * 3})
    assert latex.count(r"\toprule") == 1
    assert len(re.findall(r"^cooking & dpo .* \$-\$120 \(\$-\$170 to \$-\$70\)", latex, re.MULTILINE)) == 3
    assert "The CSV file also has:" in latex and "measure number 24." in latex
