"""A plan's jobs to rows, as fast as the machine allows."""

import json
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from itertools import islice
from threading import Lock
from typing import Any

import numpy as np
import torch
from diffusers.utils import logging

from fc_diffusers.creases.identity import MIXES, identities_without_curves
from fc_diffusers.creases.prompt import Prompt, mate
from fc_diffusers.data.shards import encode_png
from fc_diffusers.hub.checkpoints import PipelineFiles
from fc_diffusers.models.precision import best_device, has_fast_bfloat16
from fc_diffusers.pipelines.base import BundledPipeline, to_uint8
from fc_diffusers.pipelines.ddpm import DiffEdgesPipeline, ForeheadDDPMPipeline
from fc_diffusers.pipelines.edge2fc import Edge2FCPipeline, Shot
from fc_diffusers.pipelines.permuteaug import PermuteAugPipeline
from fc_diffusers.synthesis.plan import Job, Plan

Row = dict[str, Any]

_PIPELINES = {
    each.__name__: each for each in (DiffEdgesPipeline, Edge2FCPipeline, ForeheadDDPMPipeline, PermuteAugPipeline)
}
# A DDPM always draws whole blocks of identities, so that the set's size cannot change how they round.
_SOURCE_BLOCK = 8
# More threads than this only wait for Python's lock.
_MOST_WORKERS = 4


def _load(files: PipelineFiles, device: torch.device) -> BundledPipeline:
    logging.disable_progress_bar()
    pipeline = _PIPELINES[files.config["_class_name"]].from_pretrained(files.folder).to(device)
    # On pixels, BF16's steps are as large as skin's detail; in detail space they are far below one level.
    if has_fast_bfloat16(device) and (pipeline.skin is not None or isinstance(pipeline, DiffEdgesPipeline)):
        pipeline.unet.bfloat16()
    return pipeline


class Renderer:
    def __init__(self, plan: Plan, device: str | None) -> None:
        self.plan = plan
        try:
            self.device = torch.empty(0, device=device or best_device()).device
        except (RuntimeError, AssertionError) as error:
            raise ValueError(f"the device {device!r} is not available: {error}") from error
        self.bridge = _load(plan.model, self.device)
        self.bridge.scheduler.set_timesteps(plan.steps)  # refuses a wrong count before anything is written
        self.ddpm = _load(plan.source_model, self.device) if plan.source_model else None
        self._source_block = lru_cache(2 * _MOST_WORKERS)(self._draw_source_block)
        self._source_lock = Lock()

    def render(self, jobs: Iterable[Job], batch_size: int | None) -> Iterator[Row]:
        """Rows in the jobs' order. Each worker takes whole batches, so drawing and encoding overlap the network."""
        size = batch_size or (16 if self.device.type == "cpu" else 128)
        threads, remaining = torch.get_num_threads(), iter(jobs)
        workers = min(threads, _MOST_WORKERS)
        pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,))
        pending: deque[Future[list[Row]]] = deque()
        try:
            while batch := list(islice(remaining, size)):
                pending.append(pool.submit(self._rows, batch))
                if len(pending) > 4 * workers:
                    yield from pending.popleft().result()
            while pending:
                yield from pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(threads)

    def _rows(self, jobs: Sequence[Job]) -> list[Row]:
        plan, people = self.plan, [job.identity for job in jobs]
        if isinstance(self.bridge, PermuteAugPipeline):
            prompts = [Prompt(job.identity, job.sample, job.part.variation if job.sample else "none") for job in jobs]
            sources = [self.bridge.standardize(self._source(job)) for job in jobs]
            mates = self.bridge.render(sources, [prompt.seed for prompt in prompts], plan.steps)
            images = [
                image if job.sample else source
                for job, source, image in zip(jobs, sources, to_uint8(mates), strict=True)
            ]
        else:
            edge_maps = (None if job.part.source in MIXES else self._source(job) for job in jobs)
            prompts = [
                mate(job.identity, job.sample, job.part.variation, edge_map=edge_map)
                for job, edge_map in zip(jobs, edge_maps, strict=True)
            ]
            model_format = self.bridge.model_format
            shots = [Shot(each.draw(model_format), each.identity, each.seed, each.sample > 0) for each in prompts]
            sources = [shot.drawn for shot in shots]
            images = list(to_uint8(self.bridge.render(shots, plan.steps, plan.capture)))
        curves = {person: json.dumps(person.to_dict()) for person in set(people)}
        return [
            {
                "image": encode_png(image),
                "prompt": encode_png(source),
                "identity": plan.identity_name(job),
                "sample": job.sample,
                "variation": prompt.variation,
                "curves": curves[job.identity],
            }
            for job, prompt, source, image in zip(jobs, prompts, sources, images, strict=True)
        ]

    def _source(self, job: Job) -> np.ndarray:
        """The picture that an identity without curves is."""
        if (photos := self.plan.photos) is not None:
            return photos.images[np.argmax(photos.identities == self.plan.identity_name(job))]
        block, place = divmod(job.identity.index, _SOURCE_BLOCK)
        with self._source_lock:
            return self._source_block(job.part.source, block)[place]

    def _draw_source_block(self, source: str, block: int) -> np.ndarray:
        assert self.ddpm is not None
        people = identities_without_curves(self.plan.seed, source, start=block * _SOURCE_BLOCK)
        return to_uint8(self.ddpm.render([person.seed for person in islice(people, _SOURCE_BLOCK)]))
