"""Reading a manifest. No audio is opened here."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any
from unicodedata import normalize

from voicefed.errors import ManifestError
from voicefed.manifest import cells
from voicefed.manifest.conflicts import conflicts, repeated_files, respelt_speakers
from voicefed.manifest.mapping import Mapping, mapping_for
from voicefed.manifest.problems import Problem, listing, quoted
from voicefed.manifest.recording import Manifest, Recording
from voicefed.manifest.table import Table, open_table
from voicefed.manifest.terms import COLUMNS, REQUIRED, heading, listed
from voicefed.units import Label

TOO_MANY_CELLS = (
    "the row has more cells than the header. "
    "Put quotes around a cell that holds the separator, or remove the extra separator."
)


@dataclass(frozen=True)
class Reading:
    """All that could be read. A cell with a problem is empty in its recording."""

    manifest: Manifest
    problems: list[Problem]  # in the order of their rows
    columns: set[str]  # those of COLUMNS that the table has
    ignored: list[str]  # the names of the columns that were not read


def read_manifest(
    path: Path | str, *, labelled: bool = True, mapping: Path | str | None = None
) -> Manifest:
    """The recordings that a table lists, or one `ManifestError` with all that is wrong in it.

    Prediction sets `labelled=False`: only `path` is needed, and an unknown label reads as none.
    Without `mapping`, the site's terms come from `<stem>.mapping.toml` beside the table, if any.
    """
    path = Path(path)
    reading = read_leniently(path, labelled=labelled, mapping=mapping)
    if reading.problems:
        raise ManifestError(listing(path, reading.problems))
    return reading.manifest


def read_leniently(
    path: Path, *, labelled: bool = True, mapping: Path | str | None = None
) -> Reading:
    """Like `read_manifest`, but raises only where the file holds no table to speak of."""
    site = mapping_for(path, None if mapping is None else Path(mapping))
    # A mapped column takes the place of the column that has voicefed's own name.
    headings = {heading(name): name for name in COLUMNS if name not in site.columns.values()}
    headings |= site.columns
    required = REQUIRED if labelled else ("path",)
    try:
        with open_table(path, headings) as table:
            positions, problems = _positions(table.header, headings, site, required)
            numbers, texts = (
                _columns(table, positions, problems) if "path" in positions else ([], {})
            )
    except ManifestError as error:
        raise ManifestError(f"{path}: {error}") from error
    except OSError as error:
        raise ManifestError(
            f"{path}: cannot read the manifest: {error.strerror}. "
            "Give the path of a CSV, TSV or Excel file."
        ) from error
    if not numbers and not problems:
        problems.append(Problem(None, "the table lists no recordings. Add one row for each."))

    parsers = _parsers(path.parent.resolve(), site, texts.get("diagnosis", []), labelled)
    values: dict[str, list[Any]] = {name: [None] * len(numbers) for name in COLUMNS}
    for name in list(texts):
        parsed = _parsed(name, texts.pop(name), numbers, parsers[name], name in required, problems)
        values[name] = list(parsed)
    recordings = tuple(
        Recording(file, row, speaker, label, _without_label(diagnoses or (), label), *rest)
        for row, file, speaker, label, diagnoses, *rest in zip(
            numbers, *(values[name] for name in COLUMNS if name != "synthetic"), strict=True
        )
        if file is not None
    )
    problems += repeated_files(recordings)
    problems += respelt_speakers(recordings)
    if labelled:
        problems += conflicts(recordings)
    return Reading(
        Manifest(path, recordings, synthetic=any(values["synthetic"])),
        sorted(problems, key=lambda problem: (problem.row or 0, problem.message)),
        set(positions),
        [name for at, name in enumerate(table.header) if at not in positions.values()],
    )


def _positions(
    header: list[str], headings: dict[str, str], site: Mapping, required: tuple[str, ...]
) -> tuple[dict[str, int], list[Problem]]:
    positions: dict[str, int] = {}
    messages = []
    for at, name in enumerate(header):
        column = headings.get(heading(name))
        if column is not None and positions.setdefault(column, at) != at:
            messages.append(f'two columns are read as "{column}". Rename or remove one.')
    found = ", ".join([quoted(name.strip()) for name in header if name.strip()][:20])
    for column in COLUMNS:
        mapped = [name for name, target in site.columns.items() if target == column]
        if column not in positions and (column in required or (mapped and len(required) > 1)):
            wanted = f"{quoted(mapped[0])} (mapped to {column})" if mapped else f'"{column}"'
            messages.append(
                f"there is no column {wanted} among {found}. "
                "Add it, or give its name under [columns] in the site's mapping file."
            )
    return positions, [Problem(None, message) for message in messages]


def _columns(
    table: Table, positions: dict[str, int], problems: list[Problem]
) -> tuple[list[int], dict[str, list[str]]]:
    """The number of each row that holds something, and the text of each column that is read."""
    numbers: list[int] = []
    texts: dict[str, list[str]] = {name: [] for name in positions}
    columns = [(texts[name], at) for name, at in positions.items()]
    width = len(table.header)
    overlong = []
    for number, row in table.rows:
        if row == table.header or not "".join(row).strip():  # joined tables repeat their header
            continue
        if "".join(row[width:]).strip():
            problems.append(Problem(number, TOO_MANY_CELLS))
            continue
        if len(row) > width:
            overlong.append(number)
        row += [""] * (width - len(row))
        numbers.append(number)
        for column, at in columns:
            column.append(row[at])
    # Some programs end every row with a separator. In a few rows, it means that cells have slipped.
    if len(overlong) < len(numbers):
        problems += (Problem(number, TOO_MANY_CELLS) for number in overlong)
    return numbers, texts


def _parsers(
    folder: Path, site: Mapping, diagnoses: list[str], labelled: bool
) -> dict[str, Callable[[str], Any]]:
    alone = {name for text in set(diagnoses) for name in listed(text)} | site.diagnoses.keys()

    def file(text: str) -> Path | None:
        name = cells.file_name(text)
        if not name.isascii():  # macOS and Windows spell one accented name in different bytes
            forms = [normalize("NFC", name), normalize("NFD", name)]
            name = next((one for one in (name, *forms) if os.path.lexists(folder / one)), forms[0])
        if ".." in name:
            return Path(os.path.normpath(folder / name))
        return folder / name if name else None

    def label(text: str) -> Label | None:
        try:
            return cells.label(text, site)
        except cells.CellError:
            if labelled:
                raise
            return None

    return {
        "path": file,
        "speaker_id": partial(cells.identifier, column="speaker_id"),
        "visit_id": partial(cells.identifier, column="visit_id"),
        "label": cache(label),
        "diagnosis": cache(partial(cells.diagnoses, mapping=site, alone=alone)),
        "task": cache(partial(cells.task, mapping=site)),
        "sex": cache(partial(cells.sex, mapping=site)),
        "age": cache(cells.age),
        "channel": cache(cells.channel),
        "synthetic": cache(cells.synthetic),
    }


def _parsed(
    name: str,
    texts: list[str],
    numbers: list[int],
    parse: Callable[[str], Any],
    required: bool,
    problems: list[Problem],
) -> Iterator[Any]:
    for number, text in zip(numbers, texts, strict=True):
        try:
            value = parse(cells.plain(text))
            if required and value is None:
                raise cells.CellError(f"{name} is empty. Fill it in, or remove the row.")
        except cells.CellError as error:
            value = None
            problems.append(Problem(number, str(error)))
        yield value


def _without_label(diagnoses: tuple[str, ...], label: Label | None) -> tuple[str, ...]:
    """A diagnosis that only repeats the label says nothing."""
    return tuple(name for name in diagnoses if name != label) if label in diagnoses else diagnoses
