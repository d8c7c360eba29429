"""A patient withdraws: the site leaves them out from then on, and drops what it derived."""

from contextlib import suppress
from typing import NamedTuple

from voicefed.errors import FederationError, ManifestError
from voicefed.federation.service import LAST_ERROR_FILE
from voicefed.manifest import cells
from voicefed.manifest.problems import quoted
from voicefed.manifest.reading import read_leniently
from voicefed.site.hearing import purge_cached
from voicefed.site.memory import forget_sounds
from voicefed.terminal import user_name
from voicefed_client import audit, holdings
from voicefed_client.holdings import Source
from voicefed_client.ledger import Ledger
from voicefed_client.pinning import count_forgotten


class Use(NamedTuple):
    run: int
    started: str
    study: str
    name: str


class Forgotten(NamedTuple):
    purged: int  # files in the cache
    runs: list[Use]


def forget(ledger: Ledger, speaker_id: str, source: Source | None = None) -> Forgotten:
    """Safe to repeat. Without `source`, the manifest is the one that the site last used."""
    speaker = ""
    with suppress(cells.CellError):
        speaker = (cells.identifier(cells.plain(speaker_id), "speaker_id") or "").casefold()
    own, unread = [], ""
    if source := source or Source.last(ledger):
        try:
            listed = read_leniently(source.manifest, mapping=source.mapping).manifest.recordings
            own = [each for each in listed if speaker and holdings.speaker_of(each) == speaker]
        except ManifestError as error:
            unread = f" ({error})"
    runs = ledger.sql(
        "SELECT number, started, hash, name FROM runs WHERE token IN (SELECT token FROM cohorts "
        "JOIN members USING (data) WHERE speaker = ?) ORDER BY started",
        speaker,
    )
    seen = (
        "SELECT 1 FROM contents WHERE speaker = ? UNION SELECT 1 FROM forgotten WHERE speaker = ?"
    )
    if not (own or runs or ledger.row(seen, speaker, speaker)):
        raise FederationError(
            f"Speaker {quoted(speaker_id)} is in neither the manifest{unread} nor any run, so "
            "nothing was changed.\nSpell the id as the manifest does, or name it with --manifest."
        )
    holdings.contents(ledger, own)
    with ledger.transaction():
        ledger.sql("INSERT OR IGNORE INTO forgotten (speaker) VALUES (?)", speaker)
        numbers = ", ".join(str(run["number"]) for run in runs) or "none"
        audit.append(ledger, "forgot", f"a speaker, by {user_name()}; used in runs: {numbers}")
    (ledger.folder / LAST_ERROR_FILE).unlink(missing_ok=True)  # it may name them
    return Forgotten(purge(ledger), [Use(*run) for run in runs])


def purge(ledger: Ledger) -> int:
    """Delete what the cache holds of every forgotten speaker. Returns how many files that was."""
    rows = ledger.sql("SELECT content FROM contents JOIN forgotten USING (speaker)")
    if not rows:
        return 0
    purged, sounds = purge_cached({content for (content,) in rows})
    forget_sounds(sounds)
    return purged


class Purger:
    """For the running site, whose cache need not be that of whoever runs `forget`.

    It also purges as it starts, in case the site was killed while it cached a forgotten speaker.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._purged = ledger, 0

    def follow(self) -> None:
        if (forgotten := count_forgotten(self._ledger)) != self._purged:
            purge(self._ledger)
            self._purged = forgotten
