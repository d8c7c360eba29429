"""A finished model, and the one file that holds it."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import safetensors.torch
from pydantic import BaseModel, Field
from safetensors import SafetensorError, safe_open

from voicefed.device import default_device
from voicefed.errors import ModelError
from voicefed.features.encoders.base import Encoder
from voicefed.features.encoders.store import build_encoder
from voicefed.features.extractor import Extractor
from voicefed.federation.requests import Cohort
from voicefed.formats import refuse_newer
from voicefed.models.scorer import Scorer
from voicefed.results import MODEL, model_file
from voicefed.study import ResolvedStudy
from voicefed.units import Seconds

FORMAT = 1


class Description(BaseModel):
    format: int = FORMAT
    study: ResolvedStudy
    cohort: Cohort
    synthetic: bool
    beats_chance: bool
    speech_length: Seconds | None = Field(None, gt=0)


@dataclass(frozen=True)
class Model:
    """All that prediction needs: no network, and no other file."""

    scorer: Scorer
    cohort: Cohort
    encoder: Encoder | None
    synthetic: bool  # trained on synthetic voices
    beats_chance: bool  # as its cross-validation showed
    speech_length: Seconds | None = None  # the mean of its training speech, if it had any

    @property
    def study(self) -> ResolvedStudy:
        return self.scorer.study

    @cached_property
    def extractor(self) -> Extractor:
        """Its first use also moves the scorer to where the networks run."""
        device = default_device()
        return Extractor(self.scorer.to_device(device).features, self.encoder, device)

    def to_bytes(self) -> bytes:
        tensors = self.scorer.state_dict(prefix="scorer.")
        if self.encoder is not None:
            tensors |= self.encoder.state_dict(prefix="encoder.")
        description = Description(
            study=self.study,
            cohort=self.cohort,
            synthetic=self.synthetic,
            beats_chance=self.beats_chance,
            speech_length=self.speech_length,
        )
        return safetensors.torch.save(
            {name: tensor.cpu().contiguous() for name, tensor in tensors.items()},
            {"voicefed": description.model_dump_json()},
        )

    @classmethod
    def load(cls, path: Path | str) -> "Model":
        """Read a model file, or the one in a run's output folder."""
        path = model_file(path)
        if path.exists() and not os.access(path, os.R_OK):
            raise ModelError(
                f"{path}: permission denied.\nA model is saved for its owner alone: ask for a copy."
            )
        try:
            with safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
                tensors = {name: file.get_tensor(name).clone() for name in file.offset_keys()}
            settings = json.loads(metadata["voicefed"])
            refuse_newer(settings["format"], path, ModelError, known=FORMAT)
            description = Description.model_validate(settings)
            scorer = Scorer(description.study, description.cohort.band)
            parts = {
                part: {
                    name.removeprefix(part): tensor
                    for name, tensor in tensors.items()
                    if name.startswith(part)
                }
                for part in ("scorer.", "encoder.")
            }
            scorer.load_state_dict(parts["scorer."])
            name = description.study.features.encoder
            encoder = None if name == "none" else build_encoder(name, parts["encoder."])
        except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
            cause = "not a whole voicefed model" if path.exists() else "no such file"
            raise ModelError(
                f"{path}: {cause}.\nGive the {MODEL} that train, simulate or export wrote."
            ) from error
        return cls(
            scorer.eval(),
            description.cohort,
            encoder,
            description.synthetic,
            description.beats_chance,
            description.speech_length,
        )
