"""A script must be able to tell that a run's comparison is void."""

import shutil

import pytest
from safetensors.torch import load_file, save_file

from ladders import invoke, write_ladder, write_study


@pytest.mark.slow
def test_twins_that_should_differ_fail_the_run(tmp_path, tiny_base, monkeypatch):
    monkeypatch.setattr("prefladder.report.write.write_report", lambda *_: None)
    twin = shutil.copytree(tiny_base, tmp_path / "twin")
    tensors = load_file(twin / "model.safetensors")
    save_file({name: each.double() for name, each in tensors.items()}, twin / "model.safetensors")

    def run(**declared):
        ladder = write_ladder(
            tmp_path, {"name": "a", "model": tiny_base}, {"name": "b", "model": twin} | declared
        )
        return invoke("run", ladder, "--study", write_study(tmp_path), "--out", tmp_path / "run")

    failed = run()
    assert failed.exit_code == 1 and "a and b gave identical records" in " ".join(failed.stdout.split())
    assert run(differs_in="nothing").exit_code == 0
