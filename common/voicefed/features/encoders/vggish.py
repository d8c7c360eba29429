"""VGGish (Hershey et al. 2017), without its 8-bit post-processing."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from voicefed.features.encoders.base import RATE, Encoder
from voicefed.files import cache_folder

WINDOW, HOP, POINTS, MELS, PATCH = 400, 160, 512, 64, 96
PATCH_SAMPLES = WINDOW + (PATCH - 1) * HOP
CHECKSUM = "10086976"  # the start of the SHA-256, as published in the file's name


class Vggish(Encoder):
    """One frame per 0.96 s. A shorter clip is repeated to fill one."""

    width = last_layer = 128
    source = (
        f"https://github.com/harritaylor/torchvggish/releases/download/v0.1/vggish-{CHECKSUM}.pth"
    )

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential()
        channels = 1
        for stage in ((64,), (128,), (256, 256), (512, 512)):
            for wider in stage:
                self.features += nn.Sequential(nn.Conv2d(channels, wider, 3, padding=1), nn.ReLU())
                channels = wider
            self.features.append(nn.MaxPool2d(2))
        self.embeddings = nn.Sequential()
        for inputs, outputs in ((512 * 4 * 6, 4096), (4096, 4096), (4096, self.width)):
            self.embeddings += nn.Sequential(nn.Linear(inputs, outputs), nn.ReLU())
        with torch.device("cpu"):
            self.window = torch.hann_window(WINDOW)
            self.filters = _mel_filters()

    @classmethod
    def download(cls) -> Path:
        path = cache_folder("encoders") / f"vggish-{CHECKSUM}.pth"
        if not path.exists():
            torch.hub.download_url_to_file(cls.source, str(path), hash_prefix=CHECKSUM)
        return path

    def read_checkpoint(self, path: Path) -> dict[str, Tensor]:
        return dict(torch.load(path, map_location="cpu", weights_only=True))

    def patches(self, clip: Tensor) -> Tensor:
        """The network's input, as [patches, frames, mels]."""
        if len(clip) < PATCH_SAMPLES:
            # Silence in place of the repeats would let the length of a clip pass for its sound.
            clip = clip.repeat(PATCH_SAMPLES // len(clip) + 1)[:PATCH_SAMPLES]
        spectrum = torch.fft.rfft(clip.unfold(0, WINDOW, HOP) * self.window.to(clip), POINTS)
        level: Tensor = (spectrum.abs() @ self.filters.to(clip) + 0.01).log()
        return level.unfold(0, PATCH, PATCH).transpose(1, 2)

    def forward(self, clips: Sequence[Tensor]) -> list[Tensor]:
        patches = [self.patches(clip) for clip in clips]
        maps = self.features(torch.cat(patches)[:, None])
        frames = self.embeddings(maps.permute(0, 2, 3, 1).flatten(1))  # TensorFlow's order
        return list(frames.split([len(each) for each in patches]))


def _mel_filters() -> Tensor:
    """Triangles that are straight on the mel scale, where torchaudio's are straight in hertz."""
    bins = torch.log1p(torch.linspace(0, RATE / 2, POINTS // 2 + 1, dtype=torch.float64) / 700)
    low, high = torch.log1p(torch.tensor([125, 7500], dtype=torch.float64) / 700)
    peaks = torch.linspace(low, high, MELS + 2, dtype=torch.float64)
    distance = (bins[:, None] - peaks[1:-1]).abs() / (peaks[1] - peaks[0])
    return (1 - distance).clamp(min=0).float()
