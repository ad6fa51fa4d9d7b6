"""Whether a folder's report is the one that would be written for it now."""

from collections.abc import Sequence
from pathlib import Path

from prefladder.atomic import write_text
from prefladder.digest import code_digest, digest

# Lists what the last report wrote beside its page.
FILE_LIST = ".report-files"
_STAMP = ".report-stamp"
_READ = "run.json", "records/*/[!.]*", "annotations/[!.]*", "requests/[!.]*", "checkpoints/**/[!.]*.json"


def report_inputs(folders: Sequence[Path]) -> str:
    """Taken before the runs are read, so that records which come meanwhile make the report out of date."""
    found = ([path for pattern in _READ for path in sorted(folder.glob(pattern))] for folder in folders)
    return digest(code_digest(), *([_state(path) for path in paths] for paths in found))


def stamp_report(out: Path, inputs: str) -> None:
    write_text(out / _STAMP, _stamp(out, inputs))


def report_is_current(folder: Path) -> bool:
    stamp = folder / _STAMP
    return stamp.exists() and stamp.read_bytes() == _stamp(folder, report_inputs([folder])).encode()


def listed_files(out: Path) -> list[str]:
    listed = out / FILE_LIST
    return listed.read_text("utf-8", "replace").split() if listed.exists() else []


def _stamp(out: Path, inputs: str) -> str:
    return digest(inputs, [_state(out / name) for name in ("report.html", *listed_files(out))])


def _state(path: Path) -> tuple[str, int, int] | None:
    try:
        stat = path.stat()
    except (OSError, ValueError):
        return None
    return path.name, stat.st_size, stat.st_mtime_ns
