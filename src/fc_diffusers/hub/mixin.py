"""Loading, saving and pushing, for every pipeline and verifier."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Self

from fc_diffusers.hub.checkpoints import check_weights, locate_checkpoint, model_files, public_name
from fc_diffusers.hub.upload import upload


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

    def save_pretrained(
        self,
        save_directory: str | Path,
        push_to_hub: bool = False,
        repo_id: str | None = None,
        private: bool | None = None,
        token: str | None = None,
        commit_message: str | None = None,
        **kwargs: Any,
    ) -> None:
        """As in diffusers. The card that the model was loaded with is written too, unless the folder has one."""
        folder = Path(save_directory)
        super().save_pretrained(folder, **kwargs)  # type: ignore[misc]
        if self._card and not (folder / "README.md").exists():
            (folder / "README.md").write_text(self._card, encoding="utf-8")
        if push_to_hub:
            name = repo_id or folder.resolve().name
            upload(folder, model_files(folder), name, "model", private is not False, token, commit_message)

    def push_to_hub(
        self, repo_id: str, commit_message: str | None = None, private: bool | None = None, token: str | None = None
    ) -> str:
        """Upload the model with its card, and return its address. The repository is private unless `private=False`."""
        with TemporaryDirectory() as name:
            self.save_pretrained(name)
            return upload(
                Path(name), model_files(Path(name)), repo_id, "model", private is not False, token, commit_message
            )
