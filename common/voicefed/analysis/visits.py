"""Which recordings make a visit, the order of a speaker's visits, and a visit's AVQI."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from voicefed.analysis.findings import Finding, Order, Speaker, Visit
from voicefed.analysis.recording import read_short
from voicefed.manifest.recording import Recording
from voicefed.measures import avqi, praat
from voicefed.measures.measure import Measure
from voicefed.units import TASKS

_NO_PAIR = "needs a vowel and speech from one visit"


@dataclass(frozen=True)
class Heard:
    recording: Recording
    source: Path | bytes
    finding: Finding


def group(heard: list[Heard]) -> list[list[Heard]]:
    """By `visit_id`, or else by speaker and date. A lone vowel and speech are one visit too."""
    visits: dict[object, list[Heard]] = defaultdict(list)
    for number, each in enumerate(heard):
        speaker, visit, date = each.finding.speaker_id, each.finding.visit_id, each.finding.date
        visits[speaker, visit or (speaker and date) or number].append(each)
    return list(visits.values())


def is_lone_pair(findings: list[Finding]) -> bool:
    """Just a vowel and speech, with nothing to say that they are of different visits."""
    return (
        sorted(finding.task for finding in findings) == sorted(TASKS)
        and len({(each.speaker_id, each.visit_id, each.date) for each in findings}) == 1
    )


def avqi_of(visit: list[Heard]) -> tuple[Measure, list[str]]:
    """From the visit's first vowel and first speech, with the notes that go with it."""
    firsts = {each.finding.task: each for each in reversed(visit)}
    if len(firsts) < len(TASKS):
        return Measure(reason=_NO_PAIR), []
    vowel, speech = firsts["vowel"], firsts["speech"]
    if (index := _avqi(vowel, speech)).value is None:
        return index, []
    names = " and ".join(Path(each.finding.path).name for each in (vowel, speech))
    notes = [f"AVQI is of {names} together, as one speaker's."]
    if (held := vowel.finding.quality_measures.duration) < avqi.VOWEL:
        notes.append(f"AVQI's cut-offs assume {avqi.VOWEL} s of vowel; this has {held:.1f} s.")
    return index, notes


def _avqi(vowel: Heard, speech: Heard) -> Measure:
    if praat.version() is None:
        return praat.MISSING
    if min(each.finding.quality_measures.bandwidth for each in (vowel, speech)) < avqi.BAND:
        return Measure(reason=f"needs a band of {avqi.BAND // 1000} kHz; record at 44.1 kHz")
    if (hnr := vowel.finding.measures["hnr"]).value is None:
        return hnr
    held, spoken = (read_short(each.source, each.recording.channel) for each in (vowel, speech))
    return avqi.avqi((held.samples, held.rate), (spoken.samples, spoken.rate))


def by_speaker(visits: list[list[Finding]]) -> list[Speaker]:
    """Visits without a speaker's id are never joined."""
    speakers: dict[object, list[list[Finding]]] = defaultdict(list)
    for number, visit in enumerate(visits):
        speakers[visit[0].speaker_id or number].append(visit)
    return [_in_order(own) for own in speakers.values()]


def _in_order(visits: list[list[Finding]]) -> Speaker:
    days = [min((str(each.date) for each in visit if each.date), default="") for visit in visits]
    order: Order = "date" if all(days) else "row"
    dated = list(zip(days, visits, strict=True))
    if order == "date":
        dated.sort(key=lambda pair: pair[0])
    named = []
    for number, (day, findings) in enumerate(dated, 1):
        for finding in findings:
            finding.visit_number, finding.visit_order = number, order
        named.append(Visit(day or f"Visit {findings[0].visit_id or number}", findings))
    return Speaker(visits[0][0].speaker_id, named, order)
