"""What decoding a recording once tells of it. It is cached beside the features."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from pydantic import BaseModel, ValidationError

from voicefed.audio.quality import Quality, assess
from voicefed.audio.reading import content_digest, read_audio
from voicefed.errors import AudioError
from voicefed.files import PARTIAL, cache_folder, write_whole
from voicefed.manifest.recording import Recording

VERSION = 1  # raise it when the same file would be heard differently


class Heard(BaseModel):
    quality: Quality
    sound: str  # digest of the decoded samples, the same in any lossless container


@dataclass(frozen=True)
class Entry:
    recording: Recording
    content: str  # digest of the file, and the channel
    heard: Heard


def hear(recording: Recording) -> Entry:
    content = content_of(recording)
    path = cache_folder("features") / f"{content}.{VERSION}.json"
    try:
        return Entry(recording, content, Heard.model_validate_json(path.read_bytes()))
    except (FileNotFoundError, ValidationError):
        audio = read_audio(recording.path, channel=recording.channel)
    require_unchanged(recording, content)
    heard = Heard(quality=assess(audio), sound=audio.digest)
    write_whole(path, heard.model_dump_json().encode(), durable=False)
    return Entry(recording, content, heard)


def require_unchanged(recording: Recording, content: str) -> None:
    """Otherwise one sound's features could be cached under another's name."""
    if content_of(recording) != content:
        raise AudioError("changed during the run. Start the run again.")


def purge_cached(contents: Collection[str]) -> tuple[int, set[str]]:
    """Delete all that is cached of these recordings. Returns how many files, and their sounds."""
    files = cache_folder("features").iterdir()
    doomed = [
        file for file in files if file.name.removeprefix(PARTIAL).partition(".")[0] in contents
    ]
    sounds = set()
    for file in doomed:
        if file.suffix == ".json":
            with suppress(FileNotFoundError, ValidationError):
                sounds.add(Heard.model_validate_json(file.read_bytes()).sound)
        file.unlink(missing_ok=True)
    return len(doomed), sounds


def content_of(recording: Recording) -> str:
    return f"{content_digest(recording.path)}-{recording.channel or 0}"
