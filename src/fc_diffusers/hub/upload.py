"""Sending chosen files to the Hub."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, HfApi
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import httpx

_ADVICE = {401: "log in with `hf auth login`", 403: "use a token that may write there", 429: "wait, and run this again"}
# These tell a pipeline, a verifier, a generated set and a prepared one apart.
_KIND_MARKERS = {"model_index.json", "config.json", "contact_sheet.png", "preview.png"}
_REPLACED = re.compile(r"data/train-|audit\.(json|png)$|(capture|scheduler|skin|unet)/")
logger = logging.getLogger(__name__)


@contextmanager
def _explained(repo_id: str) -> Iterator[None]:
    try:
        yield
    except (httpx.HTTPError, RuntimeError) as error:  # the second wraps the first when a large file fails
        cause = error.__cause__ if isinstance(error, RuntimeError) else error
        if not isinstance(cause, httpx.HTTPError):
            raise
        status = cause.response.status_code if isinstance(cause, HfHubHTTPError) else 0
        problem = f"answered {status}" if status else f"could not be reached ({type(cause).__name__})"
        raise OSError(f"the Hub {problem} for {repo_id}: {_ADVICE.get(status, 'run this again')}") from error


def open_repo(repo_id: str, repo_type: str, private: bool, token: str | None = None) -> tuple[str, set[str]]:
    """Create the repository if it is new. Returns its full name, and the files that it has."""
    api = HfApi(token=token)
    with _explained(repo_id):
        repo_id = api.create_repo(repo_id, private=private, repo_type=repo_type, exist_ok=True).repo_id
        info: Any = api.repo_info(repo_id, repo_type=repo_type)
    if private and not info.private:
        raise ValueError(f"{repo_id} exists and is public: choose another name, or give --public (private=False)")
    if info.private and not private:
        logger.warning("notice: %s exists and stays private; its settings page can make it public", repo_id)
    return repo_id, {sibling.rfilename for sibling in info.siblings or ()}


def upload(
    folder: Path,
    files: Iterable[Path],
    repo_id: str,
    repo_type: str,
    private: bool,
    token: str | None = None,
    commit_message: str = "Upload",
    create_pr: bool = False,
) -> str:
    """Commit `files` at once, so that a broken upload changes nothing. Returns the repository's address.

    They replace an earlier set or model of their kind. Large files that reached the Hub before are not sent again.
    """
    api, (repo_id, present) = HfApi(token=token), open_repo(repo_id, repo_type, private, token)
    names = {file.relative_to(folder).as_posix(): file for file in files}
    if present - {".gitattributes", "README.md"} and present & _KIND_MARKERS != names.keys() & _KIND_MARKERS:
        raise FileExistsError(f"{repo_id} holds something of another kind: choose another name")
    stale = {name for name in present - names.keys() if _REPLACED.match(name)}
    changes: list[CommitOperation] = [CommitOperationAdd(*entry) for entry in names.items()]
    changes += map(CommitOperationDelete, stale)
    with _explained(repo_id):
        api.create_commit(repo_id, changes, repo_type=repo_type, commit_message=commit_message, create_pr=create_pr)
    return f"{api.endpoint}/{'datasets/' if repo_type == 'dataset' else ''}{repo_id}"
