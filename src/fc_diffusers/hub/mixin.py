"""Loading, saving and pushing, for every pipeline and verifier."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Self

from fc_diffusers.hub.checkpoints import check_weights, locate_checkpoint, model_files, public_name
from fc_diffusers.hub.upload import upload

_PUSH_OPTIONS = ("repo_id", "private", "token", "commit_message", "create_pr")


class HubMixin:
    """Goes before diffusers' base class. Unlike that, it keeps a model's card, and pushes in private by default."""

    config_name: ClassVar[str]
    _card: str | None = None

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | Path, **kwargs: Any) -> Self:
        """As in diffusers, and the name may also be that of a bundled checkpoint."""
        folder = locate_checkpoint(pretrained_model_name_or_path, cls.config_name, cls.__name__, **kwargs)
        check_weights(folder)
        model = super().from_pretrained(str(folder), **kwargs)  # type: ignore[misc]
        # diffusers would save the whole path.
        for part in filter(None, (model, *getattr(model, "components", {}).values())):
            part.register_to_config(_name_or_path=public_name(pretrained_model_name_or_path))
        if (folder / "README.md").is_file():
            model._card = (folder / "README.md").read_text(encoding="utf-8")
        return model

    def save_pretrained(self, save_directory: str | Path, push_to_hub: bool = False, **kwargs: Any) -> None:
        """As in diffusers. The card that the model was loaded with is written too, unless the folder has one."""
        folder = Path(save_directory)
        pushing = {name: kwargs.pop(name) for name in _PUSH_OPTIONS if name in kwargs}
        super().save_pretrained(folder, **kwargs)  # type: ignore[misc]
        if self._card and not (folder / "README.md").exists():
            (folder / "README.md").write_text(self._card, encoding="utf-8")
        if push_to_hub:
            _push(folder, pushing.pop("repo_id", folder.resolve().name), **pushing)

    def push_to_hub(self, repo_id: str, **kwargs: Any) -> str:
        """As in diffusers, with the card. The repository is private unless `private=False`. Returns its address."""
        pushing = {name: kwargs.pop(name) for name in _PUSH_OPTIONS if name in kwargs}
        with TemporaryDirectory() as name:
            self.save_pretrained(name, **kwargs)
            return _push(Path(name), repo_id, **pushing)


def _push(folder: Path, repo_id: str, private: bool | None = None, **options: Any) -> str:
    given = {name: value for name, value in options.items() if value is not None}
    return upload(folder, model_files(folder), repo_id, "model", private is not False, **given)


class PrivateComponent:
    """For a pipeline's components, which diffusers pushes by themselves."""

    def push_to_hub(self, repo_id: str, private: bool | None = None, **kwargs: Any) -> str:
        return super().push_to_hub(repo_id, private=private is not False, **kwargs)  # type: ignore[misc]
