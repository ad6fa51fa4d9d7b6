"""The worker process: answers its parent's commands with one engine, until either of them ends."""

import os
import shutil
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path

from prefladder.errors import BackendError


def main() -> None:
    descriptor, scratch = int(sys.argv[1]), sys.argv[2]
    os.set_inheritable(descriptor, False)
    threading.Thread(target=_die_with_parent, args=(scratch,), daemon=True).start()
    connection = Connection(descriptor)
    # Answers queue up here, so the engine keeps running while the parent writes to disk.
    with ThreadPoolExecutor(max_workers=1) as sender:
        try:
            _serve(connection, sender, Path(scratch))
        except Exception as error:
            traceback.print_exc()
            cause = str(error) if isinstance(error, BackendError) else _with_causes(error)
            sender.submit(connection.send, BackendError(cause))
    # Unloading torch takes seconds and releases nothing that exiting does not.
    os._exit(0)


def _serve(connection: Connection, sender: ThreadPoolExecutor, scratch: Path) -> None:
    # Imported here so that a missing or broken vLLM is reported like any other failure.
    from prefladder.models.backends.vllm.engine import Engine

    _, (model, workload, is_long) = connection.recv()
    engine = Engine(model, workload, is_long, scratch)
    sender.submit(connection.send, engine.describe())
    while True:
        try:
            command, arguments = connection.recv()
        except EOFError:
            engine.close()
            return
        result = getattr(engine, command)(*arguments)
        for answer in result if isinstance(result, Iterator) else [result]:
            sender.submit(connection.send, answer)


def _with_causes(error: BaseException) -> str:
    text = f"{type(error).__name__}: {error}"
    return f"{text} ({_with_causes(error.__cause__)})" if error.__cause__ else text


def _die_with_parent(scratch: str) -> None:
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(scratch, ignore_errors=True)
    # The worker leads its own process group, which holds the engine's ranks and compilers too.
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main()
