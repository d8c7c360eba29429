"""Getting an encoder's weights, and keeping the part that is used under its digest."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from voicefed.errors import EncoderError
from voicefed.features.encoders.base import Encoder
from voicefed.features.encoders.vggish import Vggish
from voicefed.features.encoders.wav2vec2 import Wav2Vec2
from voicefed.features.encoders.whisper import Whisper
from voicefed.files import cache_folder, write_whole

ENCODERS: dict[str, type[Encoder]] = {
    "whisper-tiny": Whisper,
    "wav2vec2": Wav2Vec2,
    "vggish": Vggish,
}


def build_encoder(name: str, state: Mapping[str, Tensor]) -> Encoder:
    encoder = _without_weights(name)
    encoder.load_state_dict(state, assign=True)
    return encoder.requires_grad_(False).eval()


def fetch_encoder(name: str, file: Path | None = None) -> str:
    """Store the weights in `file`, or the published ones, and return their digest.

    The published weights are downloaded once; later calls need no network.
    """
    known = cache_folder("encoders") / f"{name}.digest"
    if file is None and known.exists() and _stored(known.read_text()) is not None:
        return known.read_text()
    checkpoint = file or _download(name)
    try:
        encoder = build_encoder(name, _without_weights(name).read_checkpoint(checkpoint))
    except Exception as error:  # a foreign file can make torch.load raise almost anything
        raise EncoderError(
            f"{checkpoint}: cannot read the weights of {name}: {_first_line(error)}\n"
            f"Set encoder_file to the checkpoint published at {ENCODERS[name].source}."
        ) from error
    content = safetensors.torch.save(encoder.float().state_dict())
    digest = hashlib.sha256(content).hexdigest()
    write_whole(_path(digest), content)
    if file is None:
        write_whole(known, digest.encode())
    return digest


def receive_encoder(digest: str, download: Callable[[str], bytes]) -> None:
    """Store the weights with this digest, which `download` fetches unless they are here."""
    if _stored(digest) is None:
        write_whole(_path(digest), download(digest))


def load_encoder(name: str, digest: str) -> Encoder:
    """The encoder with exactly these weights. It never downloads: a site calls no hub."""
    if (content := _stored(digest)) is None:
        raise EncoderError(
            f"{_path(digest)}: the study's weights of {name} are missing or damaged.\n"
            "Start the run again, and leave the cache alone while it lasts."
        )
    return build_encoder(name, safetensors.torch.load(content))


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0] or type(error).__name__


def _without_weights(name: str) -> Encoder:
    with torch.device("meta"):
        return ENCODERS[name]()


def _path(digest: str) -> Path:
    return cache_folder("encoders") / f"{digest}.safetensors"


def _stored(digest: str) -> bytes | None:
    content = _path(digest).read_bytes() if _path(digest).exists() else b""
    return content if hashlib.sha256(content).hexdigest() == digest else None


def _download(name: str) -> Path:
    try:
        return ENCODERS[name].download()
    except Exception as error:  # the hub, its HTTP client and torch share no narrower base
        raise EncoderError(
            f"Cannot download the encoder {ENCODERS[name].source}: {_first_line(error)}\n"
            "Connect to the network once, or set encoder_file in the study to a copy of its "
            'checkpoint, or set encoder = "none" under [features] to work without one.'
        ) from error
