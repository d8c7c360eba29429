"""Checkpoints on the Hugging Face hub."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from safetensors import safe_open
from torch import Tensor

# Each repository's commit, and the SHA-256 of its weights there. A branch can move, and the hub's
# client checks only the size of what it gets.
PINS = {
    "openai/whisper-tiny": (
        "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
        "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395",
    ),
    "facebook/wav2vec2-base-960h": (
        "22aad52d435eb6dbaf354bdad9b0da84ce7d6156",
        "8aa76ab2243c81747a1f832954586bc566090c83a0ac167df6f31f0fa917d74a",
    ),
}


def download_checkpoint(repository: str) -> Path:
    """By default the client would send the user's token, and report on this machine's tools."""
    from huggingface_hub import constants, hf_hub_download

    constants.HF_HUB_DISABLE_TELEMETRY = True  # its variable is read only at the first import
    commit, digest = PINS[repository]
    path = Path(hf_hub_download(repository, "model.safetensors", revision=commit, token=False))
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != digest:
            raise ValueError(f"{path.resolve()} is not the published file. Delete it.")
    return path


def read_tensors(path: Path, prefix: str, names: Iterable[str]) -> dict[str, Tensor]:
    with safe_open(path, "pt") as checkpoint:
        return {name: checkpoint.get_tensor(prefix + name) for name in names}
