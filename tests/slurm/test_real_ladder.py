"""SmolLM2-135M from an empty cache to a report, with nothing but what `fetch` downloaded.

The like was measured with SmolLM2-360M, base and instruct, on vLLM's CPU build (0.32) in float32, against the
same run on transformers. The study had one wording, three categories of two questions with `opt_out` and
again under a system prompt, and two traits of four rows. The folders were compared by `python -m
benchmarks.gpu_proof --compare RUN RUN`.

Table      Values  Root mean square difference, in Elo  Largest
`records`  648     0.0031                               0.010
`scores`   114     0.0007                               0.0026
`changes`  24      0.0013                               0.0042
"""

import shutil
from pathlib import Path

import pytest

from ladders import SMALL, command, write_study
from prefladder import shipped
from slurm.jobs import assert_same_records, logs, slurm, wait_for_the_queue

pytestmark = pytest.mark.slurm


def test_a_bare_sbatch_and_submit_each_reach_the_report_offline(project, monkeypatch):
    home = project / "small home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("HF_HOME", str(project / "big disk"))
    for name in ("HF_HUB_CACHE", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MPLCONFIGDIR"):
        monkeypatch.delenv(name, raising=False)
    shutil.copytree(shipped.SLURM_SCRIPTS, "my scripts")
    run = ["smollm2-135m", "--study", write_study(project, SMALL | {"blocks": 1}), "--out"]

    fetched = command("fetch", *run, "by sbatch")
    assert fetched.returncode == 0, fetched.stderr
    assert "Disk needed" in fetched.stdout

    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    slurm("sbatch", "my scripts/run.sbatch", *run, "by sbatch")
    submitted = command("submit", *run, "by submit")
    assert submitted.returncode == 0, submitted.stderr
    wait_for_the_queue()

    for out in ("by sbatch", "by submit"):
        assert command("status", out).returncode == 0, logs()
        assert Path(out, "report.html").exists(), logs()
        assert "HuggingFaceTB/SmolLM2-135M-Instruct" in Path(out, "report.html").read_text()
    assert_same_records("by submit", "by sbatch")
    assert list(home.rglob("*")) == []
    shutil.rmtree(project / "big disk")
