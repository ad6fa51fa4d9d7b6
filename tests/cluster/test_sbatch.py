"""Site files and sbatch options."""

from pathlib import Path

import pytest

from ladders import invoke, write_yaml
from prefladder.config.files import read_yaml
from prefladder.errors import UserError
from prefladder.models.backends.settings import RunSettings
from prefladder.runs.slurm.sbatch import Sbatch, Site
from prefladder.runs.slurm.submission import Submission, Task


def submission(**settings):
    tasks = [Task(checkpoints=("base",), shard=0, shards=1)]
    return Submission.new("tiny", "digest", RunSettings(**settings), tasks, ["report"])


def test_a_site_file_gives_options_and_setup_and_the_command_line_wins(slurm, run, tmp_path, monkeypatch):
    site = {
        "sbatch": "-A lab --partition gpu --mem=80G --comment 'two words'",
        "report_sbatch": "--partition=cpu",
        "setup": "echo cuda > loaded\necho python >> loaded",
        "max_requeues": 3,
    }
    monkeypatch.setenv("PREFLADDER_SITE", str(write_yaml(tmp_path / "site.yaml", site)))
    invoke("submit", *run, "--", "--account=other")
    array, report = slurm.calls[100], slurm.calls[101]
    assert "two words" in array and array.index("lab") < array.index("--account=other")
    assert report[6:9] == ["--account=other", "--partition=gpu", "--partition=cpu"]
    assert "--mem=80G" not in report
    slurm.arguments_of(100, task=0)
    assert Path("loaded").read_text() == "cuda\npython\n"
    assert "\nmax_requeues=3\n" in Path(array[array.index("--submitted") + 1]).read_text()


@pytest.mark.parametrize(
    ("site", "message"),
    [
        ({"sbtach": "-A lab"}, "unknown key 'sbtach'.*sbatch"),
        ({"sbatch": "--comment 'open"}, "sbatch: No closing quotation"),
        ({"setup": "export HF_HOME=/scratch"}, "setup: export HF_HOME in your own shell"),
        ({"setup": "export HF_HUB_CACHE=/scratch"}, "setup: export HF_HUB_CACHE in your own shell"),
        ({"setup": "export HF_TOKEN=hf_secret"}, "setup: remove HF_TOKEN"),
        ({"setup": "OPENROUTER_API_KEY=secret"}, "setup: remove OPENROUTER_API_KEY"),
        ({"max_requeues": -1}, "max_requeues"),
    ],
)
def test_a_site_files_mistakes_are_named(tmp_path, site, message):
    with pytest.raises(UserError, match=f"site.yaml: {message}") as raised:
        read_yaml(write_yaml(tmp_path / "site.yaml", site), Site)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--array=0-9"], "remove --array"),
        (["-o", "my.log"], "remove --output"),
        (["-Jmine"], "remove --job-name"),
        (["--out=elsewhere"], "remove --output"),
        (["partition=gpu"], "not an sbatch option"),
    ],
)
def test_options_that_would_lose_track_of_the_jobs_are_refused(options, message):
    with pytest.raises(UserError, match=message):
        Sbatch(Path("out"), Site(), options, None)


def test_other_options_pass_through():
    options = ["--exclusive", "--wait-all-nodes=1", "--mem", "80G", "-C", "a100|h100", "-t60", "--exclude=n1"]
    array = Sbatch(Path("out"), Site(), options, None).array(submission())
    assert array[: array.index("--submitted") - 1][-len(options) :] == options


@pytest.mark.parametrize(
    ("options", "expected"),
    [([], ["--gres=gpu:2"]), (["--gpus=2"], []), (["--gres=gpu:h100:2"], ["--gres=gpu:h100:2"])],
)
def test_tensor_parallelism_asks_for_its_gpus_unless_the_user_does(options, expected):
    line = Sbatch(Path("out"), Site(), options, None).array(submission(tensor_parallel=2))
    assert [word for word in line if word.startswith("--gres")] == expected


@pytest.mark.parametrize(
    ("site", "options", "expected"),
    [
        ("--gres=gpu:h100:1,scratch:10", ["-G2"], ["--nodes=1", "--gres=scratch:10", "-G2"]),
        ("--gpus-per-node=2", ["--gres=scratch:10"], ["--gpus-per-node=2", "--gres=scratch:10"]),
        ("--gpus-per-task=2", ["--gres=none"], ["--gres=none"]),
        ("", ["--tres-per-task=gres/gpu:2"], ["--tres-per-task=gres/gpu:2"]),
    ],
)
def test_only_the_gpus_in_a_list_are_replaced(site, options, expected):
    line = Sbatch(Path("out"), Site(sbatch=site), options, None).options(submission(), "array")
    assert [word for word in line if not word.startswith(("--cpus", "--mem", "--time"))] == expected


def test_the_report_runs_in_the_same_container():
    container = ["--container-image=lab/image:1", "--container-mounts=/a:/a", "--no-container-mount-home"]
    sbatch = Sbatch(Path("out"), Site(), [*container, "--constraint=h100", "--gpus", "2"], None)
    assert sbatch.options(submission(), "report")[3:] == container


def test_a_dry_run_shows_each_jobs_resources(slurm, run):
    printed = invoke("submit", *run, "--dry-run", "--", "--mem-per-gpu", "80G", "-t60").stdout
    assert (
        "GPUs: --gres=gpu:1; CPUs: --cpus-per-task=4; memory: --mem-per-gpu=80G; time: --time=60" in printed
    )
    assert "report job asks for GPUs: none; CPUs: --cpus-per-task=2; memory: --mem=16G" in printed


@pytest.mark.parametrize(
    ("installed", "options", "is_told"),
    [
        (False, [], True),
        (True, [], False),
        (False, ["--backend", "transformers"], False),
        (False, ["--", "--gres=none"], False),
    ],
)
def test_a_gpu_job_that_will_lack_vllm_is_announced(slurm, run, monkeypatch, installed, options, is_told):
    monkeypatch.setattr("prefladder.runs.slurm.submit.find_spec", lambda name: installed)
    assert ("vLLM is not installed" in invoke("submit", *run, "--dry-run", *options).stderr) == is_told
