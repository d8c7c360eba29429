"""What is found in a downloaded corpus, and how it is saved as a manifest."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from voicefed.errors import ManifestError
from voicefed.files import write_whole
from voicefed.manifest.mapping import mapping_beside
from voicefed.manifest.recording import Recording
from voicefed.manifest.writing import write_manifest

MANIFEST_NAME = "recordings.csv"
MAPPING_NOTE = """\
# A model-labelled grouping of the corpus's diagnoses, not reviewed by a clinician.
# Edit it to suit your study, or delete this file to keep the corpus's own terms.
"""


@dataclass(frozen=True)
class Corpus:
    recordings: list[Recording]  # with the corpus's own diagnosis terms
    groups: dict[str, str]  # from those terms to broader classes; model-labelled
    left_out: dict[str, list[str]]  # file names by reason


def save_corpus(corpus: Corpus, folder: Path) -> Path:
    """Write the manifest, and beside it the grouping as a mapping file that users can edit."""
    manifest = folder / MANIFEST_NAME
    mapping = mapping_beside(manifest)
    if manifest.exists():
        raise ManifestError(f"{manifest} already exists. Move or delete it, then import again.")
    if not mapping.exists():  # one that is there may hold the user's edits
        grouping = tomli_w.dumps({"format": 1, "diagnoses": corpus.groups})
        write_whole(mapping, (MAPPING_NOTE + grouping).encode())
    write_manifest(manifest, corpus.recordings)
    return manifest


def files_under(folder: Path, named: re.Pattern[str]) -> list[Path]:
    """The files so named, at any depth, without the hidden copies that macOS adds to archives."""
    if not folder.is_dir():
        raise ManifestError(f"{folder} is not a folder. Unpack the corpus, and give its folder.")
    return sorted(
        Path(parent, name)
        for parent, _, names in os.walk(folder.resolve())
        for name in names
        if named.fullmatch(name) and not name.startswith(".") and Path(parent, name).is_file()
    )
