"""The Saarbrücken Voice Database (Pützer and Barry, Saarland University).

A file's number names a visit. Only the corpus's table says whose visit it was.
"""

import re
from collections import defaultdict
from dataclasses import replace
from datetime import date
from pathlib import Path

from voicefed.corpora.corpus import Corpus, files_under
from voicefed.errors import ManifestError
from voicefed.manifest import cells
from voicefed.manifest.mapping import Mapping
from voicefed.manifest.recording import Recording
from voicefed.manifest.table import open_table
from voicefed.manifest.terms import heading, listed
from voicefed.units import Task

TABLE_URL = "https://stimmdb.coli.uni-saarland.de/data/voice_data.csv"
COLUMNS = (
    "AufnahmeID",
    "SprecherID",
    "AufnahmeTyp",
    "Geschlecht",
    "AufnahmeDatum",
    "Geburtsdatum",
    "Pathologien",
)
TERMS = Mapping(labels={"n": "healthy", "p": "pathological"})
AUDIO = re.compile(r"(\d+)-(a_n|phrase)\.(nsp|wav|flac)", re.IGNORECASE)
TASKS: dict[str, Task] = {"a_n": "vowel", "phrase": "speech"}  # a_n is /a/ at normal pitch

# These hold the electroglottograph, not the microphone, as the sbvoicedb package documents.
SWAPPED = {(visit, task) for visit in (139, 141, 1697) for task in TASKS.values()}
SWAPPED |= {(980, "speech")}

GROUPS = {
    "Funktionelle Dysphonie": "functional",
    "Hyperfunktionelle Dysphonie": "functional",
    "Hypofunktionelle Dysphonie": "functional",
    "Psychogene Dysphonie": "functional",
    "Laryngitis": "laryngitis",
    "Monochorditis": "laryngitis",
    "Carcinoma in situ": "neoplastic",
    "Leukoplakie": "neoplastic",
    "Stimmlippenkarzinom": "neoplastic",
    "Rekurrensparese": "paresis",
    "Stimmlippenpolyp": "polyp",
    "Reinke Ödem": "reinke",
    # These name a symptom or a use of the voice, and no cause.
    "Dysodie": "",
    "Dysphonie": "",
    "Gesangsstimme": "",
    "Sängerstimme": "",
}


def read_svd(folder: Path) -> Corpus:
    files = files_under(folder, re.compile(rf".*\.csv|{AUDIO.pattern}", re.IGNORECASE))
    visits: dict[int, Recording] = {}
    for file in files:
        if file.suffix.lower() == ".csv":
            _add_visits(file, visits)
    if not visits:
        raise ManifestError(
            f"{folder}: no CSV table has the columns {', '.join(COLUMNS)}, and the file names "
            f"alone do not tell the speakers. Save {TABLE_URL} in this folder."
        )
    # The archives of single pathologies overlap, so a recording can be there several times.
    found: dict[tuple[int, Task], Path] = {}
    for file in sorted(files, key=lambda file: file.suffix.lower() != ".nsp"):
        if match := AUDIO.fullmatch(file.name):
            found.setdefault((int(match[1]), TASKS[match[2].lower()]), file)

    recordings, left_out = [], defaultdict(list)
    for (visit, task), file in sorted(found.items()):
        if visit not in visits:
            left_out["not in the corpus's table"].append(file.name)
        elif (visit, task) in SWAPPED:
            left_out["published with microphone and electroglottograph swapped"].append(file.name)
        else:
            recordings.append(replace(visits[visit], path=file, task=task))
    if not recordings:
        raise ManifestError(
            f"{folder}: found no recording of the table's visits, such as 1-a_n.nsp. "
            "Unpack the corpus's archives in this folder."
        )
    return Corpus(recordings, GROUPS, dict(left_out))


def _add_visits(file: Path, visits: dict[int, Recording]) -> None:
    place = str(file)
    try:
        with open_table(file, {heading(name): name for name in COLUMNS}) as table:
            header = [heading(name) for name in table.header]
            if not all(heading(name) in header for name in COLUMNS):
                return
            for number, row in table.rows:
                if not "".join(row).strip():
                    continue
                place = f"{file}, row {number}"
                texts = dict(zip(header, map(cells.plain, row), strict=False))
                visit = _visit(*(texts.get(heading(name), "") for name in COLUMNS))
                if visits.setdefault(int(visit.visit_id or ""), visit) != visit:
                    raise ValueError(f"visit {visit.visit_id} is described differently elsewhere")
    except ManifestError as error:
        raise ManifestError(f"{file}: {error}") from error
    except (ValueError, cells.CellError) as error:
        cause = str(error).partition(". ")[0]
        raise ManifestError(f"{place}: {cause}. Use the table as published: {TABLE_URL}") from error


def _visit(
    visit: str, speaker: str, kind: str, sex: str, recorded: str, born: str, pathologies: str
) -> Recording:
    if not (visit.isdecimal() and speaker.isdecimal() and kind):
        raise ValueError("AufnahmeID and SprecherID must be numbers, and AufnahmeTyp n or p")
    age = None
    if recorded and born:
        day, birth = date.fromisoformat(recorded), date.fromisoformat(born)
        age = day.year - birth.year - ((day.month, day.day) < (birth.month, birth.day))
    return Recording(
        Path(),
        speaker_id=speaker,
        visit_id=visit,
        label=cells.label(kind, TERMS),
        diagnoses=tuple(listed(pathologies.replace(",", "|"))),
        sex=cells.sex(sex, TERMS),
        age=None if age is None else cells.age(str(age)),
    )
