"""`fetch` against a Hub on disk. tests/slurm fetches from the real one."""

import shutil
from pathlib import Path

import pytest
from huggingface_hub import constants, utils

from ladders import invoke, write_ladder, write_study
from prefladder.errors import UserError
from prefladder.models import hub
from prefladder.runs import fetch


class Hub:
    """Copies into a real cache layout, which huggingface_hub itself then reads offline."""

    def __init__(self, cache):
        self.cache, self.heads, self.files, self.downloaded = cache, {}, {}, []

    def push(self, repo, folder):
        self.heads[repo] = f"{len(self.files) + 1:040x}"
        self.files[self.heads[repo]] = {file.name: file for file in folder.iterdir()}

    def file_sizes(self, repo, commit):
        return {name: file.stat().st_size for name, file in self.files[commit].items()}

    def snapshot(self, repo, revision, patterns):
        commit, root = revision or self.heads[repo], self.cache / f"models--{repo.replace('/', '--')}"
        folder = root / "snapshots" / commit
        for each in (folder, root / "refs"):
            each.mkdir(parents=True, exist_ok=True)
        if revision is None:
            (root / "refs" / "main").write_text(commit)
        for name in utils.filter_repo_objects(self.files[commit], allow_patterns=list(patterns)):
            if not (folder / name).exists():
                shutil.copy(self.files[commit][name], folder)
                self.downloaded.append(f"{repo}/{name}")
        return folder

    @property
    def weights(self):
        return [name for name in self.downloaded if name.endswith((".safetensors", ".bin"))]


@pytest.fixture
def online():
    with pytest.MonkeyPatch.context() as patch:
        yield patch


@pytest.fixture
def remote(tmp_path, monkeypatch, online, tiny_base, tiny_chat):
    remote = Hub(tmp_path / "cache")
    remote.push("org/base", tiny_base)
    remote.push("org/sft", tiny_chat)
    remote.files[remote.heads["org/sft"]]["pytorch_model.bin"] = tiny_chat / "model.safetensors"
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(remote.cache))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    online.setattr(constants, "HF_HUB_OFFLINE", False)
    online.setattr(hub, "snapshot", remote.snapshot)
    online.setattr(hub, "file_sizes", remote.file_sizes)
    yield remote
    online.undo()


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ladder = write_ladder(
        tmp_path, {"name": "base", "model": "org/base"}, {"name": "sft", "model": "org/sft"}
    )
    return ["tiny", "--checkpoints", ladder, "--study", write_study(tmp_path), "--out", "out"]


def test_each_set_of_weights_is_sized_and_downloaded_once(remote, run, tiny_base):
    size = (tiny_base / "model.safetensors").stat().st_size
    assert f"Disk needed: {2 * size / 1e6:.0f} MB" in invoke("fetch", *run).stdout
    assert "Disk needed: 0 MB" in invoke("fetch", *run).stdout
    assert remote.weights == ["org/base/model.safetensors", "org/sft/model.safetensors"]


def test_an_offline_run_keeps_to_the_commit_that_was_fetched(remote, online, run, tiny_chat):
    locked = remote.heads["org/base"]
    invoke("fetch", *run, "--only", "base")
    remote.push("org/base", tiny_chat)
    assert "'org/base' has changed on the Hub" in invoke("fetch", *run, "--only", "base").stderr
    assert remote.weights == ["org/base/model.safetensors"]

    online.undo()
    assert invoke("run", *run, "--only", "base", "--shard", "0/8").exit_code == 0
    assert locked in Path("out/checkpoints/base/provenance.json").read_text()
    with pytest.raises(UserError, match="prefladder fetch"):
        invoke("run", *run, "--only", "sft")


def test_too_little_disk_is_refused_before_any_weights_come(remote, run, monkeypatch):
    monkeypatch.setattr(fetch, "free_bytes", lambda: 1000)
    with pytest.raises(UserError, match="Export HF_HOME"):
        invoke("fetch", *run)
    assert remote.weights == []


def test_the_judge_is_fetched_and_locked_too(remote, run, tmp_path):
    write_study(tmp_path, {"kind": "essays"}, judge="tiny/sft")
    invoke("fetch", *run, "--only", "base")
    assert remote.weights == ["org/base/model.safetensors", "org/sft/model.safetensors"]
    assert any(remote.heads["org/sft"] in lock.read_text() for lock in Path("out/locks").iterdir())
