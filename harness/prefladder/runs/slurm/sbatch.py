"""A submission as sbatch sees it: command lines, and the file that their scripts read.

The report job inherits only the account, partition, QOS, reservation, wckey, working directory, and the mail,
environment and container options, such as `--export` and `--container-image`.
"""

import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import yaml
from huggingface_hub import constants
from pydantic import AfterValidator, NonNegativeInt

from prefladder import shipped
from prefladder.config.files import Strict
from prefladder.errors import UserError
from prefladder.models.backends.settings import RunSettings
from prefladder.redaction import owner
from prefladder.runs.slurm import resources
from prefladder.runs.slurm.resources import given, spelled
from prefladder.runs.slurm.submission import JobKind, Sequel, Submission

_OWN_LOGS = "Logs go in the run folder, where `status` reads them."
_RESERVED = {
    ("--array", "-a"): "Shape the array with --shards, --per-job and --throttle.",
    ("--output", "-o"): _OWN_LOGS,
    ("--error", "-e"): _OWN_LOGS,
    ("--job-name", "-J"): "Jobs are found in the queue by the names that `submit` gives them.",
    ("--clusters", "-M"): "Export SLURM_CLUSTERS, so that `status` asks the same cluster.",
    ("--wait", "-W"): "Follow the jobs with `prefladder status`.",
    ("--test-only",): "Use --dry-run, before the --.",
    ("--wrap",): "Put shell lines under 'setup' in a site file.",
}
_CONTAINER = "image mounts workdir name env entrypoint mount-home remap-root readonly writable id"
# Who pays, where it may run, in what, and who is told. Resources are only for the jobs that load a model.
_FOR_THE_REPORT_TOO = (
    *(("--account", "-A"), ("--partition", "-p"), ("--qos", "-q"), ("--reservation",), ("--wckey",)),
    *(("--export",), ("--export-file",), ("--get-user-env",), ("--chdir", "-D")),
    *(("--mail-type",), ("--mail-user",)),
    # Slurm's own containers and those of its plugins: Pyxis, Shifter, and CSCS's environments.
    *((f"--container-{name}",) for name in _CONTAINER.split()),
    *((f"--no-container-{name}",) for name in ("entrypoint", "mount-home", "remap-root")),
    *(("--container",), ("--image",), ("--volume",), ("--environment",), ("--uenv",), ("--view",)),
)


def _splits(options: str) -> str:
    shlex.split(options)
    return options


def _sets_no_cache_or_key(lines: str) -> str:
    if cache := re.search(r"\b(HF_HOME|HF_HUB_CACHE)=", lines):
        raise ValueError(
            f"export {cache[1]} in your own shell, so that downloads go where the jobs will look"
        )
    if key := re.search(r"\b(\w+_(TOKEN|API_KEY))=", lines):
        raise ValueError(f"remove {key[1]}. Jobs are offline, and these lines are copied into the run folder")
    return lines


Options = Annotated[str, AfterValidator(_splits)]


class Site(Strict):
    # As on sbatch's command line.
    sbatch: Options = ""
    report_sbatch: Options = ""
    # Shell lines that each job runs first, such as `module load cuda`.
    setup: Annotated[str, AfterValidator(_sets_no_cache_or_key)] = ""
    # Unset: the batch script's own bound.
    max_requeues: NonNegativeInt | None = None


class Sbatch:
    """Refuses, as soon as it is made, whatever would stop the jobs from being found again."""

    def __init__(
        self, out: Path, site: Site, options: Sequence[str], throttle: int | None, last: Sequence[str] = ()
    ) -> None:
        """`last` has arguments for the command of the last job, which reports or watches."""
        self._out, self._site, self._throttle, self._last = out.absolute(), site, throttle, last
        self._layers = _checked(shlex.split(site.sbatch), "the site file's sbatch"), _checked(options)
        self._report_options = _checked(shlex.split(site.report_sbatch), "the site file's report_sbatch")
        if "\\" in str(self._out):
            raise UserError(f"--out: Slurm cannot write a log under {self._out}, as it has a backslash.")

    def array(self, submission: Submission) -> list[str]:
        throttle = f"%{self._throttle}" if self._throttle else ""
        return [
            *("sbatch", "--parsable", f"--job-name={submission.job_name}"),
            f"--array=0-{len(submission.tasks) - 1}{throttle}",
            f"--output={_literal(submission.folder(self._out))}/task-%a.log",
            *self.options(submission, "array"),
            *self._script(submission, "array"),
        ]

    def sequel(self, submission: Submission, sequel: Sequel, after: Sequence[str]) -> list[str]:
        return [
            *("sbatch", "--parsable", f"--job-name={submission.sequel_name(sequel)}"),
            f"--output={_literal(submission.sequel_log(self._out, sequel))}",
            *self.options(submission, sequel),
            # After the user's options, since the last --dependency is the only one that counts.
            *([f"--dependency=afterany:{':'.join(after)}"] if after else []),
            *self._script(submission, sequel),
            *([sequel] if sequel != "report" else []),
            *([str(Path.cwd())] if sequel == "watch" else []),
            *(self._last if sequel in ("report", "watch") else []),
        ]

    def options(self, submission: Submission, job: JobKind) -> list[str]:
        """The script's resources, then the shell's, the site file's and the command line's."""
        defaults, _ = resources.split_script(_shipped_script(job))
        if job == "report":
            inherited = spelled(given([word for each in self._layers for word in each], _FOR_THE_REPORT_TOO))
            shell = resources.from_the_shell(gpus=False)
            return resources.merged(defaults, shell, [*inherited, *self._report_options])
        gpus = [f"--gres=gpu:{count}"] if (count := submission.settings.tensor_parallel) > 1 else []
        return resources.merged(defaults, resources.from_the_shell(gpus=True), gpus, *self._layers)

    def script(self, submission: Submission, job: JobKind) -> tuple[Path, str]:
        """Where the job's copy of its script goes, and what it holds."""
        original = _shipped_script(job)
        return submission.folder(self._out) / original.name, resources.split_script(original)[1]

    def job_file(self, submission: Submission) -> str:
        """It holds no path, since run folders are published. Those are the script's arguments."""
        bound = self._site.max_requeues
        lines = [
            'given=("$@")',
            *self._site.setup.splitlines(),
            'set -- "${given[@]}"',
            "export HF_HOME=$5 HF_HUB_CACHE=$6 PREFLADDER_HOME=$7 PREFLADDER_USER=$8",
            'prefladder=("$4" -P -m prefladder)',
            *([] if bound is None else [f"max_requeues={bound}"]),
            "out=$3",
            f"design={submission.design}",
            f"engine=({shlex.join(engine_arguments(submission.settings))})",
            "tasks=(",
            *(
                f"    [{n}]={shlex.quote(' '.join(task.arguments))}"
                for n, task in enumerate(submission.tasks)
            ),
            ")",
        ]
        return "\n".join(lines) + "\n"

    def _script(self, submission: Submission, job: JobKind) -> list[str]:
        caches = (Path(each).absolute() for each in (constants.HF_HOME, constants.HF_HUB_CACHE))
        own = submission.job_file(self._out), self._out, sys.executable, *caches, *owner()
        return [str(self.script(submission, job)[0]), "--submitted", *map(str, own)]


def _shipped_script(job: JobKind) -> Path:
    return shipped.SLURM_SCRIPTS / ("report.sbatch" if job == "report" else "run.sbatch")


def _checked(options: Sequence[str], where: str = "the options after --") -> list[str]:
    if options and not options[0].startswith("-"):
        raise UserError(f"{where}: '{options[0]}' is not an sbatch option, such as --partition=gpu.")
    for names, instead in _RESERVED.items():
        if given(options, [names]):
            raise UserError(f"{where}: remove {names[0]}. {instead}")
    return list(options)


def engine_arguments(settings: RunSettings) -> list[str]:
    """Any "auto" stays as it is, for the compute node to decide."""
    words = ["--backend", settings.backend, "--dtype", settings.dtype]
    words += ["--quantize", settings.quantize] if settings.quantize else []
    words += ["--tensor-parallel", str(settings.tensor_parallel)]
    for key, value in settings.engine_options.items():
        written = yaml.safe_dump(value, default_flow_style=True).removesuffix("...\n").strip()
        words += ["--engine-option", f"{key}={written}"]
    return words


def _literal(path: Path) -> str:
    return str(path).replace("%", "%%")
