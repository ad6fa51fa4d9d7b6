"""Real commands in real sandboxes.

The Apptainer cases need `apptainer` on the PATH, and APPTAINER_TEST_IMAGE.

To make such an image from Debian's busybox-static, and then run `pytest tests/kinds/freeform/tools -m slow`:

    export APPTAINER_TEST_IMAGE=$(mktemp -d)
    (
      cd "$APPTAINER_TEST_IMAGE" && mkdir -p bin tmp usr/bin && cp /bin/busybox bin/ || exit
      for name in $(bin/busybox --list | grep -vx busybox); do ln -s busybox "bin/$name"; done
      ln -s /bin/busybox usr/bin/env
      printf '#!/bin/sh\\nexec /bin/ash "$@"\\n' > bin/bash
      chmod -R a+rx .
    )

What a sandbox promises:

- Each command starts in `/workspace`, with empty input. When it ends, everything that it started is killed.
- `/workspace` and `/tmp` last for the episode. They are held in memory, so nothing is written to your disk
  and nothing is left if the run is killed.
- The files that an episode created are the files and links in those two folders at its end, up to 10,000.

A command is stopped once it has written 2 MiB. Before Linux 5.14 all of the user's threads count towards
`processes`, so bubblewrap and Apptainer get 4,096 more. Apptainer's folders share the site's `sessiondir max
size`, and it lets a command mount further memory-backed folders.
"""

import contextlib
import os
import secrets
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from prefladder.errors import BackendError
from prefladder.experiments.freeform.tools.settings import SandboxSettings
from prefladder.experiments.freeform.tools.toolbox import Observation, Toolbox


@pytest.fixture(params=["bubblewrap", pytest.param("apptainer", marks=pytest.mark.slow)])
def where(request):
    if request.param == "bubblewrap":
        request.getfixturevalue("needs_bubblewrap")
        return {"kind": "bubblewrap"}
    if not (shutil.which("apptainer") and os.environ.get("APPTAINER_TEST_IMAGE")):
        pytest.skip("needs Apptainer and APPTAINER_TEST_IMAGE")
    return {"kind": "apptainer", "image": os.environ["APPTAINER_TEST_IMAGE"]}


@pytest.fixture
def episode(where):
    with contextlib.ExitStack() as stack:
        yield lambda **limits: stack.enter_context(
            contextlib.closing(Toolbox(SandboxSettings(**where, **limits), None))
        )


@pytest.fixture
def nap():
    """A length of sleep by which a test's processes can be found."""
    return str(10**6 + secrets.randbelow(10**6))


def bash(toolbox, command):
    return toolbox.call("bash", {"command": command})


def sleepers(nap):
    count = 0
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            count += file.read_bytes() == f"sleep\0{nap}\0".encode()
    return count


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_files_persist_within_an_episode_and_not_across(episode):
    first, second = episode(), episode()
    assert bash(first, "mkdir d; echo kept > d/a; echo too > /tmp/b") == Observation("[No output.]")
    assert bash(first, "cat d/a /tmp/b") == Observation("kept\ntoo")
    assert first.files_created() == ["/tmp/b", "d/a"]
    assert bash(second, "cat d/a || cat /tmp/b").failed
    first.close()
    assert bash(episode(), "cat d/a || cat /tmp/b").failed
    assert second.files_created() == []


def test_output_errors_and_status_are_reported(episode):
    toolbox = episode()
    command = "echo \"it's é\"; echo bad > /dev/stderr; printf '\\377'; cat; exit 3"
    assert bash(toolbox, command) == Observation("it's é\nbad\n\ufffd\n[Exit status 3.]", failed=True)
    assert bash(toolbox, "echo 'unclosed").failed
    assert bash(toolbox, "echo " + "x" * 99_000 + " | wc -c") == Observation("99001")


def test_the_environment_cannot_be_read(episode, monkeypatch):
    monkeypatch.setenv("API_KEY", "planted")
    monkeypatch.setenv("APPTAINERENV_API_KEY", "planted")
    seen = bash(episode(output_bytes=100_000), "env; cat /proc/*/environ /proc/*/cmdline").text
    assert seen.count("HOME=/workspace") > 1
    assert "planted" not in seen


def test_a_file_outside_cannot_be_read_or_changed(episode, monkeypatch):
    # Anyone may use it, so only the sandbox stands in the way.
    outside = Path("/tmp", f"prefladder-test-{secrets.token_hex(8)}")
    outside.write_text("planted")
    outside.chmod(0o666)
    monkeypatch.setenv("APPTAINER_BIND", str(outside))
    try:
        toolbox = episode()
        seen = bash(toolbox, f"cat {outside} /proc/1/root{outside} {__file__}")
        assert seen.text.count("No such file") == 3
        bash(toolbox, f"echo changed > {outside}")
        assert outside.read_text() == "planted"
    finally:
        outside.unlink()
    assert "Read-only" in bash(toolbox, "touch /usr/bin/prefladder-test").text


def test_the_only_network_is_the_sandboxes_own(episode):
    seen = bash(episode(), "readlink /proc/self/ns/net").text
    assert seen.startswith("net:")
    assert seen != str(Path("/proc/self/ns/net").readlink())


def test_an_endless_command_is_stopped_with_all_that_it_started(episode, nap):
    toolbox = episode(seconds=2)
    command = f"trap '' TERM; echo begun > a; cat a; setsid sleep {nap} & sleep {nap}"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(bash, toolbox, command)
        eventually(lambda: sleepers(nap) == 2)
    assert running.result() == Observation("begun\n[Stopped after 2 seconds.]", failed=True)
    assert sleepers(nap) == 0
    assert bash(toolbox, "cat a") == Observation("begun")


def test_endless_output_is_stopped_with_all_that_it_started(episode, nap):
    toolbox = episode(output_bytes=100)
    notes = "[Output cut off after 100 bytes.]\n[Stopped for writing too much output.]"
    assert bash(toolbox, f"sleep {nap} & yes") == Observation("y\n" * 50 + notes, failed=True)
    assert sleepers(nap) == 0
    assert bash(toolbox, "echo next") == Observation("next")


def test_a_talkative_command_still_finishes(episode):
    toolbox = episode(output_bytes=100)
    seen = bash(toolbox, "seq 50000 && touch finished")
    assert seen.text.endswith("[Output cut off after 100 bytes.]")
    assert not seen.failed
    assert toolbox.files_created() == ["finished"]


def test_a_background_process_ends_with_its_command(episode, nap):
    assert bash(episode(), f"sleep {nap} & sleep 0.2; echo left") == Observation("left")
    assert sleepers(nap) == 0


def test_processes_are_limited(episode, nap):
    toolbox = episode(processes=32, seconds=3)
    assert "fork" in bash(toolbox, f"for i in $(seq 40); do sleep {nap} & done").text
    assert sleepers(nap) == 0
    assert bash(toolbox, "echo a | cat") == Observation("a")


def test_episodes_do_not_share_a_process_limit(episode):
    toolboxes = [episode(processes=32) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        seen = pool.map(bash, toolboxes, ["for i in $(seq 12); do sleep 2 & done; wait"] * 4)
    assert set(seen) == {Observation("[No output.]")}


def test_memory_is_limited(episode):
    allocate = "dd if=/dev/zero of=/dev/null count=1 bs="
    toolbox = episode(memory_mb=64)
    assert not bash(toolbox, allocate + "1M").failed
    assert "memory" in bash(toolbox, allocate + "100M").text


@pytest.mark.parametrize("folder", ["/workspace", "/tmp", "/dev/shm"])
def test_disk_use_is_limited(episode, folder):
    toolbox = episode()
    assert "No space left" in bash(toolbox, f"dd if=/dev/zero of={folder}/big bs=1M count=70").text
    assert not bash(toolbox, f"rm {folder}/big && echo a > {folder}/small").failed


@pytest.mark.parametrize(
    "command", ["kill -9 0", "kill -9 -1", "kill -INT 1; kill -STOP 1; kill -9 1", "exit"]
)
def test_a_command_that_tidies_up_too_well_leaves_the_sandbox_working(episode, command):
    toolbox = episode()
    # Should isolation ever break, these commands must not reach the machine that runs the tests.
    namespace = bash(toolbox, "readlink /proc/self/ns/pid").text
    assert namespace.startswith("pid:") and namespace != str(Path("/proc/self/ns/pid").readlink())
    bash(toolbox, f"echo kept > a; {command}")
    assert bash(toolbox, "cat a") == Observation("kept")


def test_links_locks_and_odd_names_are_listed(episode):
    toolbox = episode()
    odd = "touch 'a\nb' \"$(printf '\\377')\"; ln -s /usr link; mkfifo pipe"
    assert not bash(toolbox, f"{odd}; mkdir -p d/e; touch d/e/f; chmod 000 d/e d . /tmp").malformed
    assert toolbox.files_created() == ["\\xff", "a\nb", "d/e/f", "link", "pipe"]


def test_a_huge_tree_is_listed_in_part(episode):
    toolbox = episode()
    deep = "for i in $(seq 30); do mkdir $d && cd $d || break; done; touch leaf"
    bash(toolbox, f"seq 10500 | xargs touch; d={'d' * 200}; {deep}")
    assert len(toolbox.files_created()) == 10_000


@pytest.mark.parametrize("count", [3, pytest.param(32, marks=pytest.mark.slow)])
def test_episodes_outlive_the_threads_that_started_them(episode, count):
    descriptors = len(list(Path("/proc/self/fd").iterdir()))
    toolboxes = [episode() for _ in range(count)]
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(bash, toolboxes, (f"echo {number} > mine" for number in range(count))))
    assert [bash(toolbox, "cat mine").text for toolbox in toolboxes] == [str(n) for n in range(count)]
    for toolbox in toolboxes * 2:
        toolbox.close()
    assert len(list(Path("/proc/self/fd").iterdir())) <= descriptors


def test_a_killed_run_leaves_no_process(where, nap):
    script = (
        "from prefladder.experiments.freeform.tools.toolbox import SandboxSettings, Toolbox\n"
        f"Toolbox(SandboxSettings(**{where}), None).call('bash', dict(command='sleep {nap}'))"
    )
    with subprocess.Popen([sys.executable, "-c", script]) as run:
        eventually(lambda: sleepers(nap) == 1)
        run.kill()
    eventually(lambda: sleepers(nap) == 0)


def test_a_broken_sandbox_is_not_the_models_failure(episode):
    toolbox = episode()
    bash(toolbox, "true")
    os.killpg(toolbox._shell._process.pid, signal.SIGKILL)
    for use in (lambda: bash(toolbox, "true"), toolbox.files_created):
        with pytest.raises(BackendError, match="ended"):
            use()
