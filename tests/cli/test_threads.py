"""Keeping the command's threads within the job's CPUs.

The user's own OMP_NUM_THREADS, RAYON_NUM_THREADS, OMP_WAIT_POLICY, GOMP_SPINCOUNT and KMP_BLOCKTIME win. A
shorter spin costs little on an idle machine, and saves much on a busy one:

SmolLM2-135M on two cores, in seconds         OpenMP's own spin  `GOMP_SPINCOUNT=3000`
Scoring 28 prompts on an idle machine, twice  1.6; 1.5           1.7; 1.9
The same beside one busy process              7.2; 6.0           3.9; 4.2
"""

import os
import subprocess
import sys

import pytest

from prefladder.cli.threads import set_thread_defaults


@pytest.fixture
def defaults(tmp_path, monkeypatch):
    """On a machine with 64 CPUs, whose files are under `tmp_path`."""

    def applied(environment, files=(), allowed=64):
        monkeypatch.setattr(os, "cpu_count", lambda: 64)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(allowed), raising=False)
        for name, text in dict(files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        set_thread_defaults(environment := dict(environment), tmp_path)
        return environment

    return applied


def version_1(quota):
    group = "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_"
    listed = "5:memory:/other\n4:cpu,cpuacct:/docker/abc\n"
    return {"proc/self/cgroup": listed, f"{group}quota_us": f"{quota}\n", f"{group}period_us": "100000\n"}


def version_2(quota):
    groups = {
        "sys/fs/cgroup/job/cpu.max": f"{quota} 100000\n",
        "sys/fs/cgroup/job/step/cpu.max": "max 100000",
    }
    return {"proc/self/cgroup": "0::/job/step\n", **groups}


@pytest.mark.parametrize(
    ("environment", "files", "allowed", "threads"),
    [
        ({}, {}, 64, None),
        ({}, {}, 6, "6"),
        ({"SLURM_CPUS_PER_TASK": "4"}, {}, 6, "4"),
        ({"SLURM_CPUS_PER_TASK": "8"}, version_2(250_000), 6, "2"),
        ({}, version_1(50_000), 64, "1"),
        ({"SLURM_CPUS_PER_TASK": ""}, version_1(-1), 64, None),
        ({}, version_2("max"), 64, None),
        ({}, {"proc/self/cgroup": "nonsense"}, 3, "3"),
    ],
)
def test_threads_keep_within_the_tightest_limit(defaults, environment, files, allowed, threads):
    found = defaults(environment, files, allowed)
    assert found.get("OMP_NUM_THREADS") == found.get("RAYON_NUM_THREADS") == threads
    assert int(found["GOMP_SPINCOUNT"]) < 300_000


def test_the_users_own_settings_win(defaults):
    found = defaults({"OMP_NUM_THREADS": "16", "OMP_WAIT_POLICY": "ACTIVE"}, allowed=4)
    assert found["OMP_NUM_THREADS"] == "16" and not found.keys() & {"GOMP_SPINCOUNT", "KMP_BLOCKTIME"}
    assert defaults({"GOMP_SPINCOUNT": "7"})["GOMP_SPINCOUNT"] == "7"


def test_a_submitted_job_does_not_take_the_login_nodes_limit_for_the_users(defaults):
    inherited = defaults({}, allowed=2) | {"SLURM_CPUS_PER_TASK": "16"}
    assert defaults(inherited)["OMP_NUM_THREADS"] == "16"
    assert defaults(inherited | {"OMP_NUM_THREADS": "5"})["OMP_NUM_THREADS"] == "5"


def test_the_command_sets_them_before_any_library_reads_them():
    script = (
        "import os, sys; from prefladder.cli import main; os.environ.pop('OMP_WAIT_POLICY', None); "
        "main.app = lambda: print('GOMP_SPINCOUNT' in os.environ, {'numpy', 'pyarrow'} & {*sys.modules}); "
        "main.main()"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True set()\n"
