"""A map of one site's recordings as a model hears them. It has a point per patient, so it stays.

No request leads here, and the coordinator cannot import it.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from sklearn.manifold import TSNE
from torch import Tensor, nn

from voicefed.errors import CohortError
from voicefed.manifest.recording import Manifest, Recording
from voicefed.models.model import Model
from voicefed.models.scorer import Batch, Scorer
from voicefed.pooled import as_manifest, dataset_for
from voicefed.progress import Observer, Progress, unobserved
from voicefed.units import TASKS, Floats, Label, Task

FEWEST = 5  # recordings
PERPLEXITY = 30


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    label: Label | None
    diagnosis: str | None
    task: Task
    recording: Recording


def map_recordings(
    model: Model, manifest: Manifest | Path | str, *, seed: int = 0, observer: Observer = unobserved
) -> list[Point]:
    """The t-SNE of the recordings that the model's study includes, in the manifest's order."""
    manifest = as_manifest(manifest)
    data = dataset_for(model, manifest, observer)
    if (count := len(data.recordings)) < FEWEST:
        raise CohortError(
            f"{manifest.path}: a map needs {FEWEST} recordings, and the model can score {count}.\n"
            "Add recordings."
        )
    rows: list[int] = []
    parts = []
    for chosen, batch in data.whole_batches(np.arange(count), steps=True):
        rows.extend(chosen)
        parts.append(_embed(model.scorer, batch))
        observer(Progress(stage="Hearing the recordings", done=len(rows), total=count))
    order = np.argsort(rows)
    embeddings = np.hstack([_unit_spread(torch.cat(each)) for each in zip(*parts, strict=True)])
    if not embeddings.any():
        raise CohortError(
            f"{manifest.path}: the model hears no difference between these recordings.\n"
            "Train it for more rounds, or on more speakers."
        )
    observer(Progress(stage="Drawing the map", done=0, total=1))
    tsne = TSNE(perplexity=min(PERPLEXITY, (count - 1) / 3), random_state=seed)
    places = tsne.fit_transform(embeddings[order]).tolist()
    observer(Progress(stage="Drawing the map", done=1, total=1))
    return [
        Point(x, y, each.label, "; ".join(each.diagnoses) or None, TASKS[task], each)
        for (x, y), each, task in zip(places, data.recordings, data.tasks, strict=True)
    ]


def _embed(scorer: Scorer, batch: Batch) -> list[Tensor]:
    """What each network's output layer reads; without a network, what the convex heads read."""
    read: dict[nn.Module, Tensor] = {}

    def keep(network: nn.Module, _: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        read[network] = inputs[0]  # the output layer runs last

    hooks = [
        layer.register_forward_pre_hook(partial(keep, network))
        for network in (scorer.screener, scorer.classifier)
        if network is not None
        for layer in network.modules()
        if isinstance(layer, nn.Linear)
    ]
    try:
        scorer.evidence(batch)
    finally:
        for hook in hooks:
            hook.remove()
    batch = batch.to(scorer.head.weights.device)
    return list(read.values()) or [scorer.scaling.summaries(batch.summaries, batch.tasks)]


def _unit_spread(embeddings: Tensor) -> Floats:
    """So that two networks weigh the same, whatever their widths."""
    values = embeddings.cpu().double().numpy()
    centred = values - values.mean(0)
    return np.asarray(centred / (np.linalg.norm(centred) or 1))
