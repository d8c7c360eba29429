"""A three-site study from cold: `voicefed simulate`, and the same study from stock parts.

The peer's features come from `python_speech_features` and `transformers`, and stock Flower carries
its rounds. Its decoding, feature cache, models and training are voicefed's own, so whatever makes
those faster helps it too.
"""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.speed.peers.processes import ROOT, SITES, finish, scratch
from benchmarks.speed.rows import Row, seconds
from benchmarks.speed.stock_flower import run_app
from huggingface_hub import hf_hub_download, try_to_load_from_cache

from voicefed.evaluation.report import Report
from voicefed.features.encoders.store import ENCODERS, fetch_encoder
from voicefed.files import cache_folder
from voicefed.manifest.reading import read_manifest
from voicefed.manifest.writing import write_manifest
from voicefed.results import REPORT
from voicefed.simulation.processes import THREAD_VARIABLES, cores
from voicefed.simulation.splitting import split_by_speaker
from voicefed.study import Features, Study, read_study

ENCODER = Features().encoder
FEATURE_ROUNDS = ("survey", "census")  # in which the sites decode, measure and extract


def rows(manifest: Path, study: Path | None = None) -> Iterator[Row]:
    """`study` is a file that may shorten the default study, but not change its features."""
    manifest, chosen = manifest.resolve(), read_study(study)
    if chosen.features != Features():
        raise ValueError("The stock extractor has only the default features.")
    _fetch_weights()
    with scratch() as folder:
        options = ("--out", "out", *(("--study", study.resolve()) if study else ()))

        def voicefed(*words: str | Path, settings: dict[str, str]) -> None:
            command = (sys.executable, "-m", "voicefed", *words, *options)
            finish(*command, folder=folder, settings=settings)

        _say("The study with voicefed")
        simulate = partial(voicefed, "simulate", "--manifest", manifest, "--sites", str(SITES))
        ours = seconds(partial(simulate, settings=_cold(folder / "ours")))
        auc = Report.model_validate_json((folder / "out" / REPORT).read_bytes()).screening.auc

        _say(f"{ours:.1f} s, AUC {auc:.3f}. Pooled, in one thread, for the limit")
        one_thread = _cold(folder / "pooled") | dict.fromkeys(THREAD_VARIABLES, "1")
        before = _children_processor_seconds()
        voicefed("train", manifest, settings=one_thread)
        limit = (_children_processor_seconds() - before) / cores()

        _say(f"{limit:.1f} s for each core. The study from stock parts")
        peer, result = _stock_study(manifest, chosen, folder)

    features = sum(taken for kind, taken in result["rounds"] if kind in FEATURE_ROUNDS)
    rounds = sum(taken for _, taken in result["rounds"]) - features
    yield Row(
        work=f"{'A' if study else 'The default'} three-site study, cold",
        ours=ours,
        peers={"stock parts": peer},
        limit=("`voicefed train` in one thread, divided among the cores", limit),
        note=f"AUC {auc:.3f}, and {result['auc']:.3f} from stock parts, whose "
        f"{len(result['rounds'])} rounds take {features:.0f} s for the two that make the features "
        f"and {rounds:.0f} s for the rest.",
    )


def _stock_study(manifest: Path, study: Study, folder: Path) -> tuple[float, Any]:
    """Dealing out the speakers, as `simulate` deals them, is not counted."""
    whole = read_manifest(manifest)
    with patch.dict(os.environ, VOICEFED_CACHE=str(folder / "ours")):
        shares = split_by_speaker(whole, SITES, study.seed)
    files = [folder / f"site-{number}.csv" for number in range(SITES)]
    for file, recordings in zip(files, shares, strict=True):
        write_manifest(file, recordings, synthetic=whole.synthetic)
    # Every round imports the code anew, so an edit during the long run would otherwise reach it.
    for package in ("benchmarks", "common/voicefed"):
        shutil.copytree(ROOT / package, folder / "code" / Path(package).name)
    settings = _cold(folder / "stock") | {"PYTHONPATH": str(folder / "code")}
    began = time.perf_counter()
    result = run_app(
        "flower_study:server",
        "flower_site:client",
        {"study": study.with_classes([whole]).model_dump_json()},
        node_configs=[f"manifest='{file}'" for file in files],
        settings=settings,
        on_line=_say,
    )
    return time.perf_counter() - began, result


def _fetch_weights() -> None:
    """Beforehand, since the peer's processes are offline."""
    fetch_encoder(ENCODER)
    source = ENCODERS[ENCODER].source
    for name in ("config.json", "preprocessor_config.json", "model.safetensors"):
        if try_to_load_from_cache(source, name) is None:
            hf_hub_download(source, name)


def _cold(cache: Path) -> dict[str, str]:
    """The setting for a cache that holds nothing but the encoders' weights."""
    shutil.copytree(cache_folder("encoders"), cache / "encoders")
    return {"VOICEFED_CACHE": str(cache)}


def _children_processor_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
