"""From photos to a saved pipeline with its card."""

from pathlib import Path

import torch

from fc_diffusers.data.people import People
from fc_diffusers.hub.cards import render_card
from fc_diffusers.training.loop import train
from fc_diffusers.training.recipe import GeneratorRecipe
from fc_diffusers.training.runs import save_model, training_run
from fc_diffusers.training.settings import TrainingSettings
from fc_diffusers.training.state import saved_states, step_of


def train_generator(
    folder: Path,
    recipe: GeneratorRecipe,
    settings: TrainingSettings,
    people: People,
    data_credit: str = "",
    resume_from_checkpoint: str | None = None,
    mates: People | None = None,
) -> None:
    """Train into `folder`, or resume the same run there.

    Args:
        resume_from_checkpoint: `latest`, or the name of one of the folder's states. Either allows a new run length.
        mates: The photos that Edge2FC's captures are fitted to, if not `people`. No weight depends on them.
    """
    states = {state.name: state for state in saved_states(folder)}
    resume_from = next(reversed(states.values()), None)
    if resume_from_checkpoint not in (None, "latest"):
        resume_from = states.get(Path(str(resume_from_checkpoint)).name)
        if resume_from is None:
            raise FileNotFoundError(
                f"{folder} has no {resume_from_checkpoint}; it has: {', '.join(states) or 'no state'}"
            )
    if resume_from_checkpoint and resume_from and step_of(resume_from) > settings.max_train_steps:
        raise ValueError(f"{resume_from} is already past --max_train_steps {settings.max_train_steps}")

    torch.manual_seed(settings.seed)
    objective = recipe.objective(people, data_credit, mates or people)
    description = recipe.describe() | settings.fingerprint()
    may_differ = ["max_train_steps"] if resume_from_checkpoint else []
    with training_run(folder, description | {"photos": people.fingerprint()}, may_differ):
        train(objective, settings, folder, resume_from)
        pipeline = objective.pipeline
        card = render_card(
            "generator",
            name=folder.resolve().name,
            pipeline=type(pipeline).__name__,
            parameters=pipeline.unet.num_parameters(),
            steps=pipeline.config.num_inference_steps,
            people=people,
            credit=data_credit,
            mated_pairs=pipeline.capture.config.fitted_pairs if pipeline.components.get("capture") else 0,
            settings=description,
        )
        save_model(pipeline, folder, card)
