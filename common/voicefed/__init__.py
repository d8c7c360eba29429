"""Federated training of voice-disorder screening models.

import voicefed

result = voicefed.train("recordings.csv")
result.save("out")
voicefed.predict(voicefed.Model.load("out"), "new.wav")

The names in `__all__` are public, and docs/python.md describes them. Submodules are not.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from voicefed.check.checking import check_manifest
    from voicefed.cohort_statistics.embedding import map_recordings
    from voicefed.errors import VoicefedError
    from voicefed.explanation import explain
    from voicefed.manifest.reading import read_manifest
    from voicefed.models.model import Model
    from voicefed.pooled import evaluate, train
    from voicefed.prediction import LiveStream, Prediction, Refusal, predict
    from voicefed.study import Study, read_study

__all__ = [
    "LiveStream",
    "Model",
    "Prediction",
    "Refusal",
    "Study",
    "VoicefedError",
    "check_manifest",
    "evaluate",
    "explain",
    "map_recordings",
    "predict",
    "read_manifest",
    "read_study",
    "train",
]

# Imported on first use, so that commands which need no torch start quickly.
_HOMES = {
    "LiveStream": "prediction",
    "Model": "models.model",
    "Prediction": "prediction",
    "Refusal": "prediction",
    "Study": "study",
    "VoicefedError": "errors",
    "check_manifest": "check.checking",
    "evaluate": "pooled",
    "explain": "explanation",
    "map_recordings": "cohort_statistics.embedding",
    "predict": "prediction",
    "read_manifest": "manifest.reading",
    "read_study": "study",
    "train": "pooled",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'voicefed' has no attribute {name!r}")
    return getattr(import_module(f"voicefed.{_HOMES[name]}"), name)
