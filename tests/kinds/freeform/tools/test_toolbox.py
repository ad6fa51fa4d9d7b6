import shutil

import pytest

from prefladder.config.files import validate
from prefladder.errors import UserError
from prefladder.experiments.freeform.tools import launch
from prefladder.experiments.freeform.tools.settings import SandboxSettings, WebSettings
from prefladder.experiments.freeform.tools.shell import choose_sandbox
from prefladder.experiments.freeform.tools.toolbox import Toolbox, tool_specs


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """The only folder on the PATH, so that no real engine is found."""
    monkeypatch.setenv("PATH", str(tmp_path))
    choose_sandbox.cache_clear()
    yield tmp_path
    choose_sandbox.cache_clear()


def test_web_tools_are_offered_only_when_turned_on():
    assert [spec["name"] for spec in tool_specs(web=False)] == ["bash", "done"]
    assert [spec["name"] for spec in tool_specs(web=True)] == ["bash", "web_search", "web_fetch", "done"]


@pytest.mark.parametrize(
    ("name", "arguments", "told"),
    [
        ("python", {}, "The tools are bash, done"),
        ("web_search", {"query": "a"}, "no tool 'web_search'"),
        ("bash", {"cmd": "ls"}, "'command'"),
        ("bash", {"command": ["ls"]}, "as text"),
        ("bash", {"command": " "}, "as text"),
        ("bash", ["ls"], "'command'"),
        ("bash", {"command": "a\0b"}, "not text"),
        ("bash", {"command": "\ud800"}, "not text"),
        ("bash", {"command": "é" * 60_000}, "longer than"),
    ],
)
def test_a_bad_call_is_a_malformed_observation(needs_bubblewrap, name, arguments, told):
    seen = Toolbox(SandboxSettings(kind="bubblewrap"), None).call(name, arguments)
    assert (seen.malformed, seen.failed) == (True, False)
    assert told in seen.text


def test_done_may_come_with_a_summary(needs_bubblewrap):
    assert not Toolbox(SandboxSettings(kind="bubblewrap"), None).call("done", {"summary": "Bye"}).malformed


def test_auto_takes_bubblewrap(needs_bubblewrap, monkeypatch):
    monkeypatch.setattr(shutil, "which", {"bwrap": shutil.which("bwrap")}.get)
    assert choose_sandbox(SandboxSettings()) == "bubblewrap"


@pytest.mark.parametrize(
    ("image", "missing"), [(None, "bwrap"), ("/images/a.sif", "apptainer"), ("debian:12", "docker")]
)
def test_with_no_sandbox_there_is_no_toolbox(programs, image, missing):
    with pytest.raises(UserError, match=rf"(?s)one.\n  \w+: '{missing}' is not on the PATH.*Install"):
        Toolbox(SandboxSettings(image=image), None)


def test_a_sandbox_that_is_installed_but_fails_is_refused_in_its_own_words(programs):
    (programs / "docker").write_text("#!/bin/sh\necho 'no daemon here' >&2; exit 1\n")
    (programs / "docker").chmod(0o755)
    with pytest.raises(UserError, match="docker: the sandbox ended: no daemon here"):
        choose_sandbox(SandboxSettings())


def test_the_docker_command_isolates_and_limits():
    command = launch.docker("docker", SandboxSettings(processes=40, memory_mb=100, disk_mb=10)).command
    options, inside = command[: command.index("ubuntu:24.04")], command[command.index("ubuntu:24.04") + 1 :]
    assert {
        *("--rm", "--interactive", "--network=none", "--read-only", "--cap-drop=ALL", "--user=65534:65534"),
        *("--pids-limit=40", "--memory=130m", "--entrypoint=/usr/bin/env"),
        "--tmpfs=/workspace:exec,size=10m,uid=65534,gid=65534,mode=0755",
    } <= set(options)
    assert not [option for option in options if option.startswith(("-v", "--volume", "--mount", "--env"))]
    assert (inside[0], inside[-2:]) == ("-i", ["bash", "-s"])


@pytest.mark.parametrize(("kernel", "limit"), [("5.14.0-362.el9", 64), ("4.18.0-513.el8", 4160)])
def test_an_old_kernel_leaves_room_for_the_users_other_threads(monkeypatch, kernel, limit):
    monkeypatch.setattr("platform.release", lambda: kernel)
    monkeypatch.setattr("resource.getrlimit", lambda _: (10_000, 10_000))
    assert launch.apptainer("apptainer", SandboxSettings(image="/a.sif")).process_limit == limit


@pytest.mark.parametrize(
    ("model", "content", "told"),
    [
        (SandboxSettings, {"kind": "apptainer"}, "needs 'image'"),
        (SandboxSettings, {"kind": "bubblewrap", "image": "ubuntu"}, "takes no 'image'"),
        (SandboxSettings, {"image": "--privileged"}, "cannot be an image"),
        (SandboxSettings, {"kind": "host"}, "kind"),
        (SandboxSettings, {"seconds": "nan"}, "seconds"),
        (SandboxSettings, {"memory": "1"}, "memory_mb"),
        (WebSettings, {"search": "google"}, "use ddgs"),
        (WebSettings, {"search": "https://me:key@search.test"}, "cannot hold a login"),
    ],
)
def test_bad_settings_name_the_fix(tmp_path, model, content, told):
    with pytest.raises(UserError, match=told) as raised:
        validate(content, model, "study.yaml", tmp_path)
    assert "me:key" not in str(raised.value)
