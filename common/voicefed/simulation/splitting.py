"""Dealing one manifest's speakers out to made-up sites."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from voicefed.audio.threads import in_threads
from voicefed.errors import AudioError, CohortError
from voicefed.manifest.recording import Manifest, Recording
from voicefed.progress import Observer, Progress, unobserved
from voicefed.site.hearing import hear


@dataclass(frozen=True)
class Share:
    """A site's part of a manifest, and the file that the site reads it from."""

    file: Path
    origin: Path
    recordings: tuple[Recording, ...]

    def in_terms_of_origin(self, message: str) -> str:
        """A site's message, naming the user's manifest and rows in place of the site's file."""

        def place(match: re.Match[str]) -> str:
            row = f", row {self.recordings[int(match[1]) - 2].row}" if match[1] else ""
            return f"{self.origin}{row}"

        return re.sub(rf"{re.escape(str(self.file))}(?:, row (\d+))?", place, message)


def split_by_speaker(
    manifest: Manifest, sites: int, seed: int, observer: Observer = unobserved
) -> list[tuple[Recording, ...]]:
    """Each speaker goes to one site, and the sites get like shares of each label and diagnosis."""
    first = {recording.speaker_id: recording for recording in reversed(manifest.recordings)}
    if len(first) < sites:
        raise CohortError(
            f"{manifest.path}: {len(first)} speakers cannot fill {sites} sites.\n"
            "Ask for fewer with --sites."
        )

    def rank(recording: Recording) -> tuple[str, tuple[str, ...], bytes]:
        shuffle = hashlib.sha256(f"site {seed} {recording.speaker_id}".encode()).digest()
        return recording.label or "", recording.diagnoses, shuffle

    home = {r.speaker_id: i % sites for i, r in enumerate(sorted(first.values(), key=rank))}
    # A repeated sound goes where its first copy is, since a site can exclude only what it sees.
    firsts = first_copies(manifest.recordings, observer)
    rows = list(zip(manifest.recordings, firsts, strict=True))
    return [
        tuple(r for r, first in rows if home[manifest.recordings[first].speaker_id] == site)
        for site in range(sites)
    ]


def require_distinct_sounds(manifests: Sequence[Manifest], observer: Observer = unobserved) -> None:
    """One sound at two sites could be trained on and scored in the same fold."""
    rows = [(manifest.path, each) for manifest in manifests for each in manifest.recordings]
    firsts = first_copies([recording for _, recording in rows], observer)
    for (path, recording), first in zip(rows, firsts, strict=True):
        if rows[first][0] != path:
            raise CohortError(
                f"{path}, row {recording.row}: the same audio as {rows[first][0]}, row "
                f"{rows[first][1].row}.\nKeep each speaker at one site."
            )


def first_copies(recordings: Sequence[Recording], observer: Observer) -> list[int]:
    """For each recording, the position of the first with its sound. Sites reuse the decoding."""
    firsts: dict[str, int] = {}
    found = []
    for index, (_, entry) in enumerate(in_threads(hear, recordings)):
        found.append(
            index if isinstance(entry, AudioError) else firsts.setdefault(entry.heard.sound, index)
        )
        observer(Progress(stage="Reading recordings", done=index + 1, total=len(recordings)))
    return found
