import pytest
import soundfile

from dashboard.served import chromium
from voicefed.synthetic.voice import Voice, sustained_vowel


@pytest.fixture(scope="module")
def microphone(tmp_path_factory):
    """What Chromium's microphone hears: a quiet, steady vowel, which processing would alter."""
    path = tmp_path_factory.mktemp("microphone") / "vowel.wav"
    soundfile.write(path, 0.1 * sustained_vowel(Voice(), duration=6, rate=44_100), 44_100)
    return path


@pytest.fixture(scope="module")
def browser(microphone):
    with chromium(
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={microphone}",
    ) as browser:
        yield browser
