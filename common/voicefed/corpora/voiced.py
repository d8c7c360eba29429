"""VOICED (Cesari et al. 2018, PhysioNet): one vowel from each speaker, as a WFDB record."""

import re
from pathlib import Path

from voicefed.corpora.corpus import Corpus, files_under
from voicefed.errors import ManifestError
from voicefed.manifest import cells
from voicefed.manifest.mapping import Mapping
from voicefed.manifest.problems import quoted
from voicefed.manifest.recording import Recording
from voicefed.manifest.terms import term
from voicefed.manifest.text import read_text

MAX_BYTES = 100_000
HEADER = re.compile(r"voice\d+\.hea")
CATEGORIES = {
    "hyperkinetic dysphonia": "hyperkinetic",
    "hypokinetic dysphonia": "hypokinetic",
    "reflux laryngitis": "laryngitis",
}


def read_voiced(folder: Path) -> Corpus:
    headers = {file.name: file for file in files_under(folder, HEADER)}
    complete = [file for file in headers.values() if file.with_suffix(".dat").is_file()]
    if not complete:
        raise ManifestError(
            f"{folder}: found no record such as voice001.hea with its voice001.dat. "
            "Unpack the download from https://physionet.org/content/voiced/1.0.0/ in this folder."
        )
    recordings = []
    for header in sorted(complete, key=lambda file: file.name):
        try:
            recordings.append(_recording(header))
        except (ManifestError, cells.CellError) as error:
            cause = str(error).partition(". ")[0]
            raise ManifestError(f"{header}: {cause}. Download the record again.") from error
    names = sorted({name for recording in recordings for name in recording.diagnoses})
    groups = {name: CATEGORIES[_category(name)] for name in names}
    incomplete = sorted(headers.keys() - {file.name for file in complete})
    return Corpus(recordings, groups, {"without its .dat file": incomplete} if incomplete else {})


def _recording(header: Path) -> Recording:
    # The header's comment reads `#<age>: 32  <sex>: M <diagnoses>: healthy <medications>: none`.
    facts = dict(re.findall(r"<(\w+)>:([^<\r\n]*)", read_text(header, max_bytes=MAX_BYTES)))
    info = header.with_name(f"{header.stem}-info.txt")
    if info.is_file():
        lines = dict(re.findall(r"(?m)^(\w+):(.*)", read_text(info, max_bytes=MAX_BYTES)))
        for name, key in (("Age", "age"), ("Gender", "sex"), ("Diagnosis", "diagnoses")):
            if lines.get(name, "").strip():
                facts[key] = lines[name]
    diagnosis = term(facts.get("diagnoses", ""))
    healthy = diagnosis == "healthy"
    if not healthy and _category(diagnosis) not in CATEGORIES:
        raise ManifestError(f"the diagnosis {quoted(diagnosis)} is not one of VOICED's")
    return Recording(
        header,
        speaker_id=header.stem,
        visit_id=header.stem,
        label="healthy" if healthy else "pathological",
        diagnoses=() if healthy else (diagnosis,),
        task="vowel",
        sex=cells.sex(facts.get("sex", ""), Mapping()),
        age=cells.age(facts.get("age", "")),
    )


def _category(diagnosis: str) -> str:
    """Without the finding in brackets, as in `hyperkinetic dysphonia (nodule)`."""
    return diagnosis.partition("(")[0].strip()
