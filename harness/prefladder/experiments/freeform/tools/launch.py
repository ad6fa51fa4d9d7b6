"""The command line that starts a shell as process 1 of an empty sandbox, for each kind of sandbox."""

import os
import platform
import re
import resource
from dataclasses import dataclass, field
from pathlib import Path

from prefladder.experiments.freeform.tools.settings import SandboxSettings

WORKSPACE = "/workspace"
DOCKER_IMAGE = "ubuntu:24.04"
NOBODY = 65534

_SHELL = ["-i", "PATH=/usr/local/bin:/usr/bin:/bin", f"HOME={WORKSPACE}", "LANG=C.UTF-8", "bash", "-s"]
_WRITABLE = (WORKSPACE, "/tmp")
# Room for the user's other threads, where the kernel counts them against the sandbox.
_OTHER_THREADS = 4096


@dataclass(frozen=True)
class Launch:
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    # Who starts it, if not the current user.
    user: int | None = None
    # For `ulimit -u`; None where the engine limits processes itself.
    process_limit: int | None = None
    # Open files that the command reads. Whoever starts it closes them.
    descriptors: tuple[int, ...] = ()


def bubblewrap(program: str, settings: SandboxSettings) -> Launch:
    accounts = _file_of(f"agent:x:1000:1000::{WORKSPACE}:/bin/bash\n")
    groups = _file_of("agent:x:1000:\n")
    command = [program, "--unshare-all", "--unshare-user", "--as-pid-1"]
    # In a user namespace of its own, a command could mount a file system with no size limit.
    command += ["--disable-userns", "--cap-drop", "ALL"]
    command += ["--uid", "1000", "--gid", "1000", "--hostname", "sandbox", "--ro-bind", "/usr", "/usr"]
    for folder in map(Path, ("/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/os-release")):
        command += ["--ro-bind-try", str(folder), str(folder)]
    # The rest of /usr is the distribution's. These two hold the site's and the user's own files.
    for private in ("/usr/local", "/usr/src"):
        command += ["--tmpfs", private, "--remount-ro", private] if Path(private).is_dir() else []
    command += ["--ro-bind-data", str(accounts), "/etc/passwd", "--ro-bind-data", str(groups), "/etc/group"]
    command += ["--proc", "/proc", "--dev", "/dev"]
    for writable in (*_WRITABLE, "/dev/shm"):
        command += ["--size", str(settings.disk_mb << 20), "--tmpfs", writable]
    command += ["--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", WORKSPACE]
    command += ["/usr/bin/env", *_SHELL]
    return Launch(command, {}, _unprivileged(), _process_limit(settings), (accounts, groups))


def apptainer(program: str, settings: SandboxSettings) -> Launch:
    command = [program, "--silent", "exec", "--userns", "--containall", "--no-init", "--no-privs"]
    # A site's configuration may bind its shared file systems into every container.
    command += ["--no-mount", "bind-paths,hostfs,cwd,home,sys", "--net", "--network", "none"]
    # Apptainer would copy in the host's name and name servers, and put no limit on /dev/shm.
    command += ["--hostname", "sandbox", "--dns", "127.0.0.1", "--scratch", f"{WORKSPACE},/dev/shm"]
    command += ["--pwd", WORKSPACE, str(settings.image), "/usr/bin/env", *_SHELL]
    # Not the user's environment: APPTAINER_BIND and the like would open the sandbox.
    environment = {"PATH": f"{Path(program).parent}:/usr/bin:/bin:/usr/sbin:/sbin"}
    return Launch(command, environment, _unprivileged(), _process_limit(settings))


def docker(program: str, settings: SandboxSettings) -> Launch:
    command = [program, "run", "--rm", "--interactive", "--init=false", "--pull=never", "--log-driver=none"]
    command += ["--network=none", "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges"]
    command += [f"--user={NOBODY}:{NOBODY}", f"--pids-limit={settings.processes}", "--hostname=sandbox"]
    # Docker counts the folders against the container's memory.
    memory = f"{settings.memory_mb + 3 * settings.disk_mb}m"
    command += [f"--memory={memory}", f"--memory-swap={memory}", f"--shm-size={settings.disk_mb}m"]
    for folder in _WRITABLE:
        command += [f"--tmpfs={folder}:exec,size={settings.disk_mb}m,uid={NOBODY},gid={NOBODY},mode=0755"]
    command += [f"--workdir={WORKSPACE}", "--entrypoint=/usr/bin/env", settings.image or DOCKER_IMAGE]
    # The client needs DOCKER_HOST and the like, and hands none of its environment to the container.
    return Launch([*command, *_SHELL], dict(os.environ))


def _unprivileged() -> int | None:
    """The kernel holds root to no process limit, even inside a user namespace."""
    return NOBODY if os.geteuid() == 0 else None


def _process_limit(settings: SandboxSettings) -> int:
    """Linux counts processes per user namespace from 5.14, and per user before."""
    version = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    wanted = settings.processes + (_OTHER_THREADS if version < (5, 14) else 0)
    _, most = resource.getrlimit(resource.RLIMIT_NPROC)
    return wanted if most == resource.RLIM_INFINITY else min(wanted, most)


def _file_of(text: str) -> int:
    reader, writer = os.pipe()
    os.write(writer, text.encode())
    os.close(writer)
    return reader
