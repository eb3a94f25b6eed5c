"""Sending chosen files to the Hub."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, HfApi
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import httpx

_ADVICE = {401: "log in with `hf auth login`", 403: "use a token that may write there", 429: "wait, and run this again"}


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


def open_repo(repo_id: str, repo_type: str, private: bool, token: str | None = None) -> str:
    """Create the repository if it is new, and return its full name."""
    api = HfApi(token=token)
    with _explained(repo_id):
        repo_id = api.create_repo(repo_id, private=private, repo_type=repo_type, exist_ok=True).repo_id
        if private and not api.repo_info(repo_id, repo_type=repo_type).private:
            raise ValueError(f"{repo_id} exists and is public: choose another name, or ask to publish in public")
    return repo_id


def upload(
    folder: Path,
    files: Iterable[Path],
    repo_id: str,
    repo_type: str,
    private: bool,
    token: str | None = None,
    commit_message: str | None = None,
) -> str:
    """Commit `files` at once, so that a broken upload changes nothing. Returns the repository's address.

    Large files that reached the Hub before are not sent again. Shards of an earlier set are removed.
    """
    api, repo_id = HfApi(token=token), open_repo(repo_id, repo_type, private, token)
    with _explained(repo_id):
        names = {file.relative_to(folder).as_posix(): file for file in files}
        stale = {name for name in api.list_repo_files(repo_id, repo_type=repo_type) if name.startswith("data/train-")}
        changes: list[CommitOperation] = [
            *(CommitOperationAdd(*entry) for entry in names.items()),
            *map(CommitOperationDelete, stale - {*names}),
        ]
        api.create_commit(repo_id, changes, commit_message=commit_message or "Upload", repo_type=repo_type)
    return f"{api.endpoint}/{'datasets/' if repo_type == 'dataset' else ''}{repo_id}"
