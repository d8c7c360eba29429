import hashlib
import http.server
import threading
from functools import partial

import numpy as np
import pytest
import torch
from torch.nn.functional import gelu

from voicefed.errors import EncoderError
from voicefed.features.encoders import hub, store, vggish, wav2vec2
from voicefed.features.encoders.store import fetch_encoder, load_encoder


def clip(samples, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.02, samples)
    return torch.tensor(0.1 * np.sin(np.arange(samples) * 0.06) + noise).float()


def published(name):
    return load_encoder(name, fetch_encoder(name))


@torch.no_grad()
def test_whisper_equals_transformers():
    from transformers import WhisperFeatureExtractor, WhisperModel

    theirs = WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    front_end = WhisperFeatureExtractor.from_pretrained("openai/whisper-tiny")
    ours = published("whisper-tiny")

    short = clip(21_111)
    mel = front_end(short.numpy(), sampling_rate=16000, padding="longest", return_tensors="pt")
    np.testing.assert_allclose(ours.log_mel(short).T, mel.input_features[0], atol=1e-3)

    whole = clip(30 * 16000)  # the only length that transformers accepts
    mel = front_end(whole.numpy(), sampling_rate=16000, return_tensors="pt").input_features
    theirs.layers = theirs.layers[:2]
    first, second = theirs(mel, output_hidden_states=True).hidden_states[:2]
    expected = torch.cat([first[0] - theirs.embed_positions.weight, second[0]], dim=1)
    np.testing.assert_allclose(ours([whole])[0], expected, atol=2e-3)

    clips = [clip(length) for length in (21_111, 21_280, 2_700, 21_111)]  # odd, even and few frames
    tuned = ours.tuned_for(torch.device("cpu"))
    for each, exact, quick in zip(clips, ours(clips), tuned(clips), strict=True):
        stem = gelu(theirs.conv2(gelu(theirs.conv1(ours.log_mel(each).T[None])))).mT
        block = theirs.layers[0](stem + theirs.embed_positions.weight[: stem.shape[1]], None)
        expected = torch.cat([stem, block], dim=2)[0]
        np.testing.assert_allclose(exact, expected, atol=2e-3)
        assert (quick - expected).norm() < 0.01 * expected.norm()


@torch.no_grad()
def test_wav2vec2_equals_transformers():
    from transformers import Wav2Vec2FeatureExtractor, Wav2Vec2Model

    theirs = Wav2Vec2Model.from_pretrained(wav2vec2.Wav2Vec2.source)
    samples = clip(12_345)
    inputs = Wav2Vec2FeatureExtractor()(samples.numpy(), sampling_rate=16000, return_tensors="pt")
    states = theirs(inputs.input_values, output_hidden_states=True).hidden_states
    expected = torch.cat([states[0][0], states[wav2vec2.BLOCKS][0]], dim=1)
    np.testing.assert_allclose(published("wav2vec2")([samples])[0], expected, atol=2e-3)


@torch.no_grad()
def test_vggish_equals_torchvggish_under_the_same_seeded_weights(tmp_path):
    from torchvggish import torchvggish, vggish_input

    torch.manual_seed(0)
    theirs = torchvggish._vgg(postprocess=False).eval()
    for layer in theirs.modules():  # the default initialisation all but loses the input
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
            layer.weight *= 6**0.5
    torch.save(theirs.state_dict(), tmp_path / "vggish.pth")
    ours = load_encoder("vggish", fetch_encoder("vggish", tmp_path / "vggish.pth"))

    long, short = clip(35_000), clip(6_400, seed=1)
    patches = vggish_input.waveform_to_examples(long.double().numpy(), 16000)
    np.testing.assert_allclose(ours.patches(long), patches[:, 0], atol=1e-3)
    frames, padded = ours([long, short])
    np.testing.assert_allclose(frames, theirs(patches), atol=2e-3)
    assert (frames[0] - frames[1]).abs().max() > 0.02
    assert padded.shape == (1, 128)
    assert padded.isfinite().all()


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder that a local web server offers as VGGish's published address."""
    monkeypatch.setenv("VOICEFED_CACHE", str(tmp_path / "cache"))
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(vggish.Vggish, "source", f"http://127.0.0.1:{server.server_port}/w.pth")
        yield tmp_path
        server.shutdown()


def test_vggish_download_is_kept_only_if_its_checksum_holds(served, monkeypatch):
    (served / "w.pth").write_bytes(b"other weights")
    with pytest.raises(EncoderError, match="invalid hash"):
        fetch_encoder("vggish")
    assert not list((served / "cache" / "encoders").iterdir())

    monkeypatch.setattr(vggish, "CHECKSUM", hashlib.sha256(b"other weights").hexdigest()[:8])
    assert vggish.Vggish.download().read_bytes() == b"other weights"


def test_the_hub_is_asked_for_one_commit_with_no_token_and_no_telemetry(tmp_path, monkeypatch):
    from huggingface_hub import constants

    (commit, _), asked = hub.PINS["openai/whisper-tiny"], []

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append((self.path, self.headers))
            self.send_response(200)
            for name, value in ("X-Repo-Commit", commit), ("ETag", "1"), ("Content-Length", "5"):
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"other")

    for name, value in ("VOICEFED_CACHE", tmp_path), ("HF_TOKEN", "x"), ("no_proxy", "127.0.0.1"):
        monkeypatch.setenv(name, str(value))
    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with pytest.raises(EncoderError, match="is not the published file"):
            fetch_encoder("whisper-tiny")
        server.shutdown()
    paths = {path for path, _ in asked}
    assert paths == {f"/openai/whisper-tiny/resolve/{commit}/model.safetensors"}
    for _, headers in asked:
        assert "Authorization" not in headers
        assert "torch" not in headers["User-Agent"]


def test_a_failed_download_names_the_ways_out(served):
    with pytest.raises(EncoderError, match=r'(?s)Cannot download.*404.*encoder = "none"'):
        fetch_encoder("vggish")


@pytest.mark.parametrize("name", ["whisper-tiny", "vggish"])
@pytest.mark.parametrize("content", [b"", b"<html>", {"features.0.bias": torch.zeros(64)}, [1]])
def test_an_encoder_never_runs_on_missing_weights(tmp_path, name, content):
    path = tmp_path / "weights"
    path.write_bytes(content) if isinstance(content, bytes) else torch.save(content, path)
    with pytest.raises(EncoderError, match="cannot read the weights"):
        fetch_encoder(name, path)


def test_a_fetched_encoder_needs_no_network(monkeypatch):
    digest = fetch_encoder("whisper-tiny")
    monkeypatch.delattr(store, "_download")
    assert fetch_encoder("whisper-tiny") == digest
    with pytest.raises(EncoderError, match="missing or damaged"):
        load_encoder("whisper-tiny", "0" * 64)
