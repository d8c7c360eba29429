"""Features on disk, a file per recording, named by everything that decides them."""

import hashlib
from pathlib import Path
from typing import cast

import safetensors.torch
from safetensors import SafetensorError, safe_open

from voicefed.features.extractor import Extractor, Features
from voicefed.files import cache_folder, write_whole
from voicefed.units import Task

VERSION = 3  # raise it when the same audio and settings would give other features


class FeatureCache:
    """Entries appear whole or not at all, so processes can share the folder and be killed."""

    def __init__(self, extractor: Extractor) -> None:
        recipe = f"{VERSION} {extractor.precision} {extractor.settings.model_dump_json()}"
        self._recipe = hashlib.sha256(recipe.encode()).hexdigest()[:16]
        self._folder = cache_folder("features")

    def get(self, content: str) -> Features | None:
        try:
            with safe_open(self._path(content), "pt") as entry:
                task = cast(Task, entry.metadata()["task"])
                return Features(entry.get_tensor("summary"), entry.get_tensor("steps"), task)
        except (FileNotFoundError, SafetensorError):
            return None

    def put(self, content: str, features: Features) -> None:
        tensors = {"summary": features.summary, "steps": features.steps}
        entry = safetensors.torch.save(tensors, {"task": features.task})
        write_whole(self._path(content), entry, durable=False)

    def _path(self, content: str) -> Path:
        return self._folder / f"{content}.{self._recipe}.safetensors"
