"""The Python manual's example, on a stored run that has every kind of experiment."""

import re
import shutil
from pathlib import Path

import pytest

import prefladder
from prefladder.study.study import Study

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_the_example_prints_one_table_for_each_scale(tmp_path, monkeypatch, capsys):
    def stored_run(ladder, study, out):
        Study(name="example", **study)
        return prefladder.Results(shutil.copytree(ROOT / "tests/compatibility/format-1", out))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(prefladder, "run", stored_run)
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    exec(example, {})
    printed = capsys.readouterr().out
    tables = re.findall(r"^\('([\w-]+)', '(\w+)'\)$", printed, re.MULTILINE)
    assert len(tables) == len(set(tables)) == 5
    assert {("pairs-questions-logit", "plain"), ("yesno-questions-logit", "chat")} <= set(tables)
    assert Path(printed.splitlines()[-1]).is_file()
