import shutil
import signal
import stat
import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from voicefed.errors import AudioError
from voicefed.features.cache import FeatureCache
from voicefed.features.extractor import Extractor
from voicefed.features.settings import FeatureSettings
from voicefed.manifest.writing import write_manifest
from voicefed.site.snapshot import Snapshot
from voicefed.study import Study


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VOICEFED_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def manifest(corpus, tmp_path):
    copies = [
        replace(each, path=shutil.copy(each.path, tmp_path / each.path.name))
        for each in corpus[0].recordings[:6]
    ]
    return replace(corpus[0], recordings=tuple(copies))


def extractor(band=8000):
    settings = FeatureSettings(band=band, views=("mfcc",), encoder="none", encoder_digest=None)
    return Extractor(settings, None, torch.device("cpu"))


def extract(manifest, using):
    """How many recordings were extracted, and every summary."""
    events = []
    entries, _ = Snapshot(manifest, Study(), events.append).extract(using)
    summaries = [FeatureCache(using).get(entry.content).summary for entry, _ in entries]
    done = [event.done for event in events if event.stage == "Extracting features"]
    return max(done, default=0), torch.stack(summaries)


def test_only_changed_content_settings_or_precision_are_extracted_again(cache, manifest, corpus):
    count, before = extract(manifest, extractor())
    assert count == 6
    assert extract(manifest, extractor())[0] == 0

    shutil.copy(corpus[1].recordings[0].path, manifest.recordings[2].path)
    count, after = extract(manifest, extractor())
    assert count == 1
    assert (before != after).any(1).tolist() == [False, False, True, False, False, False]

    assert extract(manifest, extractor(band=4000))[0] == 6
    other = extractor()
    other.precision = "bfloat16"
    assert extract(manifest, other)[0] == 6


def test_a_recording_edited_during_a_run_is_a_named_failure(cache, manifest, corpus):
    snapshot = Snapshot(manifest, Study(), lambda _: None)
    shutil.copy(corpus[1].recordings[0].path, manifest.recordings[2].path)
    with pytest.raises(AudioError, match=r"row 4.*changed during the run"):
        snapshot.extract(extractor())


def test_entries_cut_off_by_a_power_failure_are_rebuilt(cache, manifest):
    _, before = extract(manifest, extractor())
    for index, path in enumerate(sorted((cache / "features").iterdir())):
        path.write_bytes(path.read_bytes()[: 40 * index % 100])
    count, after = extract(manifest, extractor())
    assert count == 6
    assert torch.equal(before, after)


def test_only_the_owner_can_read_the_cache(cache, manifest):
    cache.mkdir(mode=0o755)
    extract(manifest, extractor())
    paths = list(cache.rglob("*"))
    assert len(paths) == 13
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths)


WORKER = """
import os, pathlib, signal, sys, torch, voicefed
from voicefed.features.extractor import Extractor
from voicefed.features.settings import FeatureSettings
from voicefed.site.snapshot import Snapshot
snapshot = Snapshot(voicefed.read_manifest(pathlib.Path(sys.argv[1])), voicefed.Study(), id)
if sys.argv[2] == "die":  # with an entry written, and not yet given its name
    pathlib.Path.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
settings = FeatureSettings(band=8000, views=("mfcc",), encoder="none", encoder_digest=None)
snapshot.extract(Extractor(settings, None, torch.device("cpu")))
"""


def test_processes_share_the_cache_and_one_may_be_killed(cache, corpus, tmp_path, monkeypatch):
    path = tmp_path / "recordings.csv"
    write_manifest(path, corpus[0].recordings)
    workers = [
        subprocess.Popen([sys.executable, "-c", WORKER, path, fate])
        for fate in ("die", "live", "live")
    ]
    codes = [worker.wait() for worker in workers]
    assert codes[1:] == [0, 0]
    assert codes[0] in (-signal.SIGKILL, 0)  # 0 if the others left it nothing to write
    count, shared = extract(corpus[0], extractor())
    assert count == 0
    monkeypatch.setenv("VOICEFED_CACHE", str(tmp_path / "fresh"))
    torch.testing.assert_close(shared, extract(corpus[0], extractor())[1])
