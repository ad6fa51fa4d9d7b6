"""A callback for trl and transformers that keeps a watcher running, in a process of its own."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import transformers

from prefladder.config.files import validate
from prefladder.config.ladders import Quantization
from prefladder.errors import UserError
from prefladder.models.backends.settings import Dtype, RunSettings
from prefladder.progress import notice
from prefladder.runs.invocation import Prompts
from prefladder.runs.slurm.sbatch import engine_arguments
from prefladder.side_effects import as_found
from prefladder.study.catalog import find_study
from prefladder.study.design import raise_together
from prefladder.study.traffic.log import read_log
from prefladder.tracking import Trackers
from prefladder.watch.order import OVER, Order
from prefladder.watch.start import start_of

# With these, the watcher would join the trainer's process group, or write into its tracker's run.
_THE_TRAINERS = (
    *("RANK=", "LOCAL_RANK=", "NODE_RANK=", "WORLD_SIZE=", "LOCAL_WORLD_SIZE=", "MASTER_", "GROUP_", "ROLE_"),
    *("TORCHELASTIC_", "ACCELERATE_", "FSDP_", "OMPI_", "PMI_", "PMIX_", "SLURM_PROCID=", "SLURM_LOCALID="),
    *(
        "WANDB_SERVICE=",
        "_WANDB_SERVICE=",
        "WANDB_RUN_ID=",
        "WANDB_RESUME=",
        "WANDB_SWEEP_",
        "MLFLOW_RUN_ID=",
    ),
)
_THREADS = "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"
_TAIL_BYTES = 2000


class TrainerCallback(transformers.TrainerCallback):
    """Has `prefladder run START OUTPUT_DIR --watch` follow the training, which never waits for it.

    `start` is the model that training starts from, where that cannot be told. The watcher runs on `threads`
    CPU threads, or on `gpu`, which is as in CUDA_VISIBLE_DEVICES. The rest are as for `prefladder.run`.

    Bad input raises UserError, here or as training begins. Nothing is raised after that.
    """

    @as_found()
    def __init__(
        self,
        out: str | Path,
        *,
        items: str | Path | None = None,
        columns: Mapping[str, str] | None = None,
        topics: int | bool | None = None,
        replies: bool = True,
        study: str | Path | None = None,
        start: str | Path | None = None,
        log_to: str | Sequence[str] = (),
        log_prompts: bool = False,
        gpu: int | str | None = None,
        threads: int = 2,
        backend: str = "auto",
        dtype: Dtype = "auto",
        quantize: Quantization | None = None,
        quiet_minutes: float | None = None,
    ) -> None:
        if not all(isinstance(each, str | Path | None) for each in (items, study)):
            raise UserError("TrainerCallback: another process reads items and study, so give a name or file.")
        if not (isinstance(threads, int) and threads > 0):
            raise UserError(f"TrainerCallback: threads is a whole number above 0, not {threads!r}.")
        self.out, self._cwd, self._start = Path(out).absolute(), Path.cwd(), start and str(start)
        prompts = Prompts(items, columns or {}, replies, topics)
        raise_together([*prompts.problems(has_study=study is not None)])
        if items is None:
            find_study(study or "ladder")
        elif not prompts.is_shipped:
            read_log(Path(items).expanduser(), prompts.columns, 0)
        names = [log_to] if isinstance(log_to, str) else [*log_to]
        Trackers(self.out, names, with_prompts=log_prompts).close()
        engine = {"backend": backend, "dtype": dtype, "quantize": quantize}
        self._settings = validate(engine, RunSettings, "TrainerCallback", self._cwd)
        named = None if study is None else str(study)
        self._order = Order((), named, prompts, None, self.out, (), names, log_prompts, quiet_minutes)
        self._own_variables = dict.fromkeys(_THREADS, str(threads))
        self._own_variables["CUDA_VISIBLE_DEVICES"] = "-1" if gpu is None else str(gpu)
        self.process: subprocess.Popen[bytes] | None = None

    @property
    def log(self) -> Path:
        return self.out / "watch.log"

    def on_train_begin(self, args: Any, state: Any, control: Any, model: Any = None, **_: Any) -> None:
        if args.save_strategy == "no":
            raise UserError("TrainerCallback scores what the trainer saves, so set its save_strategy.")
        if not state.is_world_process_zero:
            return
        folder = Path(args.output_dir).absolute()
        start = self._start or start_of(model, folder, is_resumed=state.global_step > 0)
        if start.startswith((".", "/", "~")) and not (self._cwd / Path(start).expanduser()).is_dir():
            raise UserError(f"TrainerCallback: start: there is no folder {start}.")
        self._order = replace(self._order, models=[start, str(folder)], since=time.time())
        # A watcher of an earlier training may be finishing. The new one waits for its turn.
        self._launch()
        notice(f"prefladder compares each save with {start}. Its log is {self.log}.")

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._keep_watching()

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._keep_watching(is_over=True)

    def wait(self) -> bool:
        """Waits for the watcher, which a batch job would kill as it ends. Returns whether it succeeded."""
        if self.process and self.process.wait():
            self._warn(self.process)
        return not (self.process and self.process.returncode)

    def _keep_watching(self, is_over: bool = False) -> None:
        if self.process is None:
            return
        try:
            if is_over:
                (self.out / OVER).touch()
            if self.process.poll() is not None:
                if self.process.returncode:
                    self._warn(self.process)
                self._launch()
        except Exception as error:  # Training is worth more than its measurement.
            notice(f"Warning: prefladder's watcher could not be reached: {error}")

    def _launch(self) -> None:
        self.out.mkdir(parents=True, exist_ok=True)
        inherited = {
            name: value for name, value in os.environ.items() if not f"{name}=".startswith(_THE_TRAINERS)
        }
        arguments = *self._order.arguments(self.out), *engine_arguments(self._settings)
        with self.log.open("ab") as log:
            # In a session of its own, so that it outlives the trainer and does not get its Ctrl-C.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "prefladder", "run", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self._cwd,
                env=inherited | self._own_variables,
                start_new_session=True,
            )

    def _warn(self, ended: "subprocess.Popen[bytes]") -> None:
        _, said, error = self.log.read_bytes()[-_TAIL_BYTES:].decode(errors="replace").rpartition("\nError: ")
        cause = f" {error.strip()}" if said and ended.returncode == 2 else ""
        notice(f"Warning: prefladder's watcher ended with status {ended.returncode}.{cause} See {self.log}.")
