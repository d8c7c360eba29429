"""A small labelled corpus of synthetic voices, spread over sites that differ as hospitals do."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

from voicefed.manifest.recording import Recording
from voicefed.manifest.writing import write_manifest
from voicefed.progress import Observer, Progress, unobserved
from voicefed.synthetic.voice import RATE, Voice, sustained_vowel, utterance
from voicefed.units import SEXES, Decibels, Hertz, Samples, Sex, Task, Years

DIAGNOSES = ("breathy", "rough", "tremor")  # they describe a sound, and name no disease


@dataclass(frozen=True, slots=True)
class Microphone:
    low_cut: Hertz
    brightness: float  # -1 to 1: cuts or lifts the high frequencies
    peak: Decibels  # of full scale
    noise: Decibels  # of full scale

    def record(self, sound: Samples, random: np.random.Generator) -> Samples:
        heard = signal.sosfilt(signal.butter(2, self.low_cut, "high", fs=RATE, output="sos"), sound)
        heard = signal.lfilter([1, -self.brightness], [1], heard)
        heard *= 10 ** ((self.peak + random.uniform(-3, 3)) / 20) / np.abs(heard).max()
        heard += random.normal(scale=10 ** (self.noise / 20), size=len(heard))
        return np.asarray(heard, dtype=np.float32)


@dataclass(frozen=True, slots=True)
class Clinic:
    name: str
    prevalence: float
    microphone: Microphone


CLINICS = (
    Clinic("north", 0.50, Microphone(low_cut=40, brightness=0.0, peak=-6, noise=-66)),
    Clinic("south", 0.65, Microphone(low_cut=150, brightness=0.5, peak=-9, noise=-62)),
    Clinic("west", 0.40, Microphone(low_cut=80, brightness=-0.3, peak=-12, noise=-68)),
)


def write_corpus(
    folder: Path,
    *,
    sites: int = 3,
    speakers: int = 60,
    seed: int = 0,
    observer: Observer = unobserved,
) -> dict[str, Path]:
    """Write `speakers` visits at each site, and return each site's manifest by its name.

    A visit is a sustained vowel and an utterance. The same arguments give the same files.
    """
    manifests = {}
    for site in range(sites):
        clinic = _clinic(site)
        home = folder.resolve() / clinic.name
        home.mkdir(parents=True, exist_ok=True)
        patients = round(clinic.prevalence * speakers)
        recordings = []
        for speaker in range(speakers):
            diagnosis = DIAGNOSES[(site + speaker) % len(DIAGNOSES)] if speaker < patients else None
            random = np.random.default_rng([seed, site, speaker])
            speaker_id = f"{clinic.name}-{speaker + 1:03d}"
            recordings += _write_visit(home, speaker_id, diagnosis, clinic.microphone, random)
            done = site * speakers + speaker + 1
            observer(Progress("Generating synthetic voices", done, sites * speakers))
        manifests[clinic.name] = home / "recordings.csv"
        write_manifest(manifests[clinic.name], recordings, synthetic=True)
    return manifests


def _clinic(site: int) -> Clinic:
    """Past the named clinics, each repeats one of them with a slightly thinner microphone."""
    lap, place = divmod(site, len(CLINICS))
    clinic = CLINICS[place]
    if lap == 0:
        return clinic
    low_cut = clinic.microphone.low_cut + 100 * lap // (lap + 5)
    microphone = replace(clinic.microphone, low_cut=low_cut)
    return replace(clinic, name=f"{clinic.name}-{lap + 1}", microphone=microphone)


def _write_visit(
    home: Path,
    speaker_id: str,
    diagnosis: str | None,
    microphone: Microphone,
    random: np.random.Generator,
) -> list[Recording]:
    sex = SEXES[random.integers(len(SEXES))]
    # Patients are older than controls, as in real clinics, so age alone beats chance.
    age = float(np.clip(round(random.normal(52 if diagnosis else 45, 14)), 19, 85))
    voice = _draw_voice(sex, age, diagnosis, random)
    sounds: dict[Task, Samples] = {
        "vowel": sustained_vowel(voice, duration=random.uniform(1.0, 1.4), seed=random),
        "speech": utterance(voice, duration=random.uniform(1.2, 1.7), seed=random),
    }
    recordings = []
    for task, sound in sounds.items():
        path = home / f"{speaker_id}-{task}.wav"
        soundfile.write(path, microphone.record(sound, random), RATE, subtype="PCM_16")
        recordings.append(
            Recording(
                path=path,
                speaker_id=speaker_id,
                label="pathological" if diagnosis else "healthy",
                diagnoses=(diagnosis,) if diagnosis else (),
                visit_id=f"{speaker_id}-1",
                task=task,
                sex=sex,
                age=age,
            )
        )
    return recordings


def _draw_voice(sex: Sex, age: Years, diagnosis: str | None, random: np.random.Generator) -> Voice:
    """Everyone has a little of each quality, so mild patients overlap with healthy speakers."""
    severity = {name: abs(random.normal(scale=0.17)) for name in DIAGNOSES}
    if diagnosis:
        severity[diagnosis] = random.uniform(0.25, 1)
    breathy, rough, tremor = severity["breathy"], severity["rough"], severity["tremor"]
    return Voice(
        pitch=(205 if sex == "F" else 118) * random.lognormal(sigma=0.09),
        jitter=0.002 + 0.035 * rough**1.5,
        shimmer=0.02 + 0.2 * rough**1.5,
        hnr=31 - 24 * breathy - 5 * (rough + tremor) - 0.03 * age + random.normal(scale=1.5),
        tremor=0.002 + 0.13 * tremor**1.5,
        open_quotient=0.55 + 0.3 * breathy + random.uniform(-0.04, 0.04),
        formant_scale=(1.15 if sex == "F" else 1.0) * random.lognormal(sigma=0.025),
    )
