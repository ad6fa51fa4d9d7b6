"""Calls a second against a loopback server that takes 200 ms for each: python benchmarks/served.py"""

import asyncio
import json
import multiprocessing
import os
import re
import socket
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import yaml

import prefladder

LATENCY, CONCURRENCY = 0.2, 32
STUDY = {
    "formats": ["chat"],
    "wordings": 4,
    "experiments": [{"kind": "pairs", "items": "questions", "readout": "sample", "blocks": 20}],
}
BODY = json.dumps(
    {
        "choices": [{"message": {"content": "A\n" + "word " * 400}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 400},
    }
).encode()


def serve(listener: socket.socket) -> None:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                await reader.readexactly(int(re.findall(rb"Content-Length: (\d+)", head)[0]))
                await asyncio.sleep(LATENCY)
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(BODY), BODY))

    async def forever() -> None:
        await (await asyncio.start_server(answer, sock=listener)).serve_forever()

    asyncio.run(forever())


def main() -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    multiprocessing.Process(target=serve, args=(listener,), daemon=True).start()
    model = {"name": "m", "openrouter": "m", "base_url": f"http://127.0.0.1:{listener.getsockname()[1]}/v1"}
    # Imported before the clock starts.
    run = prefladder.run
    with tempfile.TemporaryDirectory() as folder:
        panel = Path(folder) / "panel.yaml"
        panel.write_text(yaml.safe_dump({"panels": {"one": {"checkpoints": [model]}}}))
        start, start_cpu = time.perf_counter(), time.process_time()
        results = run("one", STUDY, Path(folder) / "run", checkpoints=panel, concurrency=CONCURRENCY)
        seconds, cpu = time.perf_counter() - start, time.process_time() - start_cpu
        calls = len(results.records)
    ideal = CONCURRENCY / LATENCY
    print(
        f"{calls:,} trials built, sent and stored in {seconds:.1f} s: {calls / seconds:.0f} a second, "
        f"{calls / seconds / ideal:.0%} of the ideal {ideal:.0f}. {1000 * cpu / calls:.1f} ms of CPU each; "
        f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores."
    )


if __name__ == "__main__":
    main()
