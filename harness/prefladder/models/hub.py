"""Fetching from the Hugging Face Hub, with its failures put into a user's terms."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import constants, errors, utils
from huggingface_hub.utils.tqdm import progress_bar_states

from prefladder.atomic import write_text
from prefladder.errors import UserError

# The root of its HTTP library's errors. Which library that is depends on its version.
_HTTP_ERROR: type[Exception] = next(c for c in errors.HfHubHTTPError.__mro__ if c.__name__ == "HTTPError")


class OutOfReach(UserError):
    """The Hub gave no answer about the repository, so what is cached may stand in."""


def cache_folder() -> Path:
    """prefladder's own small files sit under HF_HOME, so that the one setting moves them all."""
    return Path(constants.HF_HOME) / "prefladder"


def snapshot(repo: str, revision: str | None, patterns: Sequence[str], repo_type: str = "model") -> Path:
    """The folder, named after its commit, that holds the matching files."""
    wanted: dict[str, Any] = {"repo_type": repo_type, "revision": revision, "allow_patterns": list(patterns)}
    try:
        with _explained(repo, revision):
            return Path(huggingface_hub.snapshot_download(repo, **wanted))
    except OutOfReach as error:
        # The library turns to its cache after most faults, but not after a proxy's.
        if type(error.__cause__).__name__ == "ProxyError":
            with suppress(errors.LocalEntryNotFoundError):
                return Path(huggingface_hub.snapshot_download(repo, local_files_only=True, **wanted))
        raise


@contextmanager
def keeping_progress_bars() -> Iterator[None]:
    """Switching them all off or on forgets what was chosen for each group of them."""
    before = dict(progress_bar_states)
    try:
        yield
    finally:
        progress_bar_states.clear()
        progress_bar_states.update(before)


@contextmanager
def quietly() -> Iterator[None]:
    """For small files, whose progress bars would bury the messages that matter."""
    with keeping_progress_bars():
        if not utils.are_progress_bars_disabled():
            utils.disable_progress_bars()
        yield


def file_sizes(repo: str, commit: str) -> dict[str, int]:
    with _explained(repo, commit):
        files = huggingface_hub.model_info(repo, revision=commit, files_metadata=True).siblings or []
    return {file.rfilename: file.size or 0 for file in files}


def revisions(repo: str) -> list[str]:
    """Branch and tag names. The list is kept, so that an offline node expands a sweep the same way."""
    kept = cache_folder() / "revisions" / f"{repo.replace('/', '--')}.json"
    try:
        with _explained(repo, None):
            refs = huggingface_hub.list_repo_refs(repo)
    except OutOfReach:
        if kept.exists():
            return json.loads(kept.read_text())
        raise
    names = [ref.name for ref in (*refs.branches, *refs.tags)]
    write_text(kept, json.dumps(names))
    return names


@contextmanager
def _explained(repo: str, revision: str | None) -> Iterator[None]:
    try:
        yield
    except errors.GatedRepoError as error:
        raise UserError(
            f"'{repo}' is gated. Accept its terms at https://huggingface.co/{repo}, then run `hf auth login`."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise UserError(f"'{repo}' has no revision '{revision}'. Check its branches on the Hub.") from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise UserError(
            f"'{repo}' is neither a folder nor on the Hub. Check the spelling; "
            "if it is private, run `hf auth login`."
        ) from error
    except (errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled, _HTTP_ERROR) as error:
        answers = (each for each in (error, error.__cause__) if isinstance(each, errors.HfHubHTTPError))
        status = next((each.response.status_code for each in answers), None)
        cause = f"answered with status {status}" if status else "is out of reach"
        fix = "Check the spelling, or run `prefladder fetch` on an online machine that has the same HF_HOME."
        if status == 429:
            cause = "is limiting this machine's requests (status 429)"
            fix = "Try again in five minutes; `hf auth login` raises the limit."
        elif status and status >= 500:
            fix = "Try again later."
        raise OutOfReach(f"'{repo}' is not all in the cache, and the Hub {cause}. {fix}") from error
