"""A study: every setting of a run, read from TOML."""

import hashlib
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from voicefed.bands import BANDS
from voicefed.errors import StudyError
from voicefed.formats import refuse_newer
from voicefed.manifest.recording import Manifest
from voicefed.presets import PRESETS
from voicefed.units import LABELS, TASKS, Hertz, Seconds, Task, Years

MAX_NAME = 100

View = Literal["mfcc", "fbank", "ssc", "mfcc80"]
EncoderName = Literal["whisper-tiny", "wav2vec2", "vggish", "none"]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME)]
Share = Annotated[float, Field(ge=0, lt=1)]
Width = Annotated[int, Field(ge=1, le=2048)]
Rounds = Annotated[int, Field(ge=0, le=1000)]
Rate = Annotated[float, Field(gt=0, le=10)]

MAX_BYTES = 100_000
MAX_CLASSES = 30
MAX_FOLDS = 20
CLASS_SPEAKERS = 10  # fewer speakers than this cannot be split into folds and scored


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Inclusion(Settings):
    min_age: Years | None = None
    max_age: Years | None = None
    min_duration: Seconds = Field(0.0, ge=0)
    tasks: tuple[Task, ...] = Field(TASKS, min_length=1)
    unreadable: Literal["stop", "exclude"] = "stop"

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.max_age is not None and (self.min_age or 0) > self.max_age:
            raise ValueError("min_age is above max_age")
        return self


class Features(Settings):
    band: Hertz | None = None
    views: tuple[View, ...] = ("mfcc", "fbank", "ssc")
    encoder: EncoderName = "whisper-tiny"
    voice_source: bool = True
    age_and_sex: bool = False

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.band is not None and self.band not in BANDS:
            raise ValueError(f"band must be one of {', '.join(map(str, BANDS))}")
        if len(set(self.views)) < len(self.views):
            raise ValueError("a view is listed twice")
        if not self.views and self.encoder == "none":
            raise ValueError("a study needs a view or an encoder")
        return self


class NetworkSettings(Settings):
    input_dropout: Share = 0.4
    dropout: Share = 0.2


class ScreenerSettings(NetworkSettings):
    architecture: Literal["lstm", "cnn"] = "lstm"
    rounds: Rounds = 6
    units: Width = 128
    encoder_frames: bool = True
    pooling: Literal["mean", "last"] = "mean"
    learning_rate: Rate = 7e-4


class ClassifierSettings(NetworkSettings):
    architecture: Literal["dense", "cnn"] = "dense"
    pretraining_rounds: Rounds = 4
    rounds: Rounds = 4
    units: tuple[Width, ...] = Field((256, 256, 128), min_length=1, max_length=8)
    pooling: Literal["statistics", "mean"] = "statistics"
    learning_rate: Rate = 2e-4

    @model_validator(mode="before")
    @classmethod
    def _only_branches_pretrain(cls, given: Any) -> Any:
        is_cnn = isinstance(given, dict) and given.get("architecture") == "cnn"
        return given | {"pretraining_rounds": 0} if is_cnn else given


class CnnSettings(Settings):
    channels: tuple[Annotated[int, Field(ge=2, le=512)], ...] = Field(
        (16, 32, 64, 128), min_length=4, max_length=4
    )
    blocks: int = Field(2, ge=1, le=4)


class Training(Settings):
    strategy: Literal["fedavg", "fedprox", "fedavgm", "fedadam"] = "fedavg"
    local_epochs: int = Field(1, ge=1, le=100)
    batch_size: int = Field(32, ge=1, le=4096)
    reduced_precision: bool = True
    restart_rounds: int | None = Field(None, ge=1)
    proximal_mu: float = Field(0.01, ge=0)
    server_momentum: Share = 0.5
    server_learning_rate: Rate | None = None
    patience: int | None = Field(None, ge=1)
    fusion: bool = True
    head_penalty: float = Field(1.0, ge=0.01)
    start_unseen: bool = False
    quorum: int | None = Field(None, ge=2)


class Evaluation(Settings):
    folds: int = Field(5, ge=2, le=MAX_FOLDS)
    leave_one_site_out: bool = False
    sensitivity: float | None = Field(None, gt=0, lt=1)
    cohort_statistics: bool = True


class Study(Settings):
    """What to train and how to judge it. Every key has a default; `docs/study.md` lists them."""

    format: Literal[1] = 1
    name: Name = "study"
    seed: int = Field(0, ge=0, lt=2**32)
    classes: tuple[Name, ...] | None = Field(None, max_length=MAX_CLASSES)
    encoder_file: Path | None = None
    start_from: Path | None = None
    inclusion: Inclusion = Inclusion()
    features: Features = Features()
    screener: ScreenerSettings = ScreenerSettings()
    classifier: ClassifierSettings = ClassifierSettings()
    cnn: CnnSettings = CnnSettings()
    training: Training = Training()
    evaluation: Evaluation = Evaluation()

    @field_validator("classes")
    @classmethod
    def _diagnoses_only(cls, classes: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if classes is None:
            return None
        folded = dict.fromkeys(name.casefold() for name in classes)
        if "uncertain" in folded:
            raise ValueError('"uncertain" is an answer of the model, so it cannot name a class')
        return tuple(name for name in folded if name not in LABELS)

    @field_validator("encoder_file", "start_from")
    @classmethod
    def _possible_path(cls, path: Path | None) -> Path | None:
        if path is not None and not str(path).isprintable():
            raise ValueError("the path has a control character; put it in 'single quotes'")
        return path

    @model_validator(mode="after")
    def _cnn_has_a_view(self) -> Self:
        if self.uses_cnn and not self.features.views:
            raise ValueError("features.views: the CNN reads the first view, and there is none")
        return self

    @property
    def uses_cnn(self) -> bool:
        networks = (self.screener, self.classifier)
        return any(each.architecture == "cnn" and each.rounds for each in networks)

    @property
    def diagnoses(self) -> tuple[str, ...]:
        return self.classes or ()

    def folds_across(self, sites: int) -> int:
        if not self.evaluation.leave_one_site_out:
            return self.evaluation.folds
        if not 2 <= sites <= MAX_FOLDS:
            raise StudyError(
                f"leave_one_site_out needs 2 to {MAX_FOLDS} sites, and this run has {sites}.\n"
                "Remove it from [evaluation], or run the study across sites."
            )
        return sites

    def with_classes(self, manifests: Iterable[Manifest]) -> Self:
        """This study, taking the manifests' common diagnoses if it names no classes."""
        if self.classes is not None:
            return self
        speakers = defaultdict(set)
        for site, manifest in enumerate(manifests):
            for recording in manifest.recordings:
                if recording.label == "pathological" and len(recording.diagnoses) == 1:
                    speakers[recording.diagnoses[0]].add((site, recording.speaker_id))
        ranked = sorted(n for n in speakers.keys() - {*LABELS, "uncertain"} if len(n) <= MAX_NAME)
        ranked.sort(key=lambda name: -len(speakers[name]))
        common = [name for name in ranked if len(speakers[name]) >= CLASS_SPEAKERS]
        # A lone diagnosis would be given to every patient, whatever they have.
        classes = tuple(sorted(common[:MAX_CLASSES])) if len(common) > 1 else ()
        return self.model_copy(update={"classes": classes})


class ResolvedStudy(Study):
    """A study as sites see it: digests stand in for the coordinator's files."""

    encoder_file: None = None
    start_from: None = None
    encoder_digest: str | None = Field(None, pattern="^[0-9a-f]{64}$")
    start_digest: str | None = Field(None, pattern="^[0-9a-f]{64}$")

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()


def read_study(path: Path | str | None) -> Study:
    """The study in a TOML file, or the default study. Its paths are relative to the file."""
    if path is None:
        return Study()
    path = Path(path)
    study = _load(lambda: path.open("rb"), str(path))
    return study.model_copy(
        update={
            key: (path.parent / file.expanduser()).resolve() for key, file in _files(study).items()
        }
    )


def read_uploaded_study(content: bytes, name: str) -> Study:
    """A study from someone who may not read this machine's files, so it may name none."""
    study = _load(lambda: BytesIO(content), name)
    if files := _files(study):
        raise StudyError(
            f"{name}: an uploaded study cannot name a file on the coordinator.\n"
            f"Remove {' and '.join(files)}, or launch it there with `voicefed-server launch`."
        )
    return study


def _files(study: Study) -> dict[str, Path]:
    return {key: value for key, value in study if isinstance(value, Path)}


def _load(opener: Callable[[], BinaryIO], place: str) -> Study:
    try:
        with opener() as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES:,} bytes")
        settings = tomllib.loads(TextIOWrapper(BytesIO(content), encoding="utf-8-sig").read())
    except tomllib.TOMLDecodeError as error:
        raise StudyError(
            f"{place}: cannot read the study: {error}.\nWrite each setting as key = value, "
            "with text in straight quotes, decimal points, and Windows paths in 'single quotes'."
        ) from error
    except (OSError, ValueError, RecursionError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise StudyError(
            f"{place}: cannot read the study: {cause}.\nGive a TOML file saved as UTF-8."
        ) from error
    return parse_study(settings, place=place)


def network_rounds(study: Study) -> dict[str, int]:
    """The rounds of training that a study gives each network."""
    classifies = bool(study.diagnoses and study.classifier.rounds)
    return {
        "screener": study.screener.rounds,
        "branches": study.classifier.pretraining_rounds * classifies,
        "classifier": study.classifier.rounds * classifies,
    }


def parse_study(settings: dict[str, Any], *, place: str = "study") -> Study:
    """Validate settings laid over their `preset`, and name every wrong key at once."""
    refuse_newer(settings.get("format"), place, StudyError)
    settings = dict(settings)
    if (preset := settings.pop("preset", None)) is not None:
        if str(preset) not in PRESETS:
            raise StudyError(f'{place}: preset "{preset}" is not one of {", ".join(PRESETS)}.')
        for key, default in PRESETS[preset].items():
            given = settings.setdefault(key, default)
            if isinstance(default, dict) and isinstance(given, dict):
                settings[key] = default | given
    try:
        return Study.model_validate(settings)
    except ValidationError as error:
        problems = [
            f"{place}: {_describe(list(map(str, problem['loc'])), problem['type'], problem['msg'])}"
            for problem in error.errors()
        ]
        raise StudyError("\n".join(problems)) from error


def _describe(location: list[str], kind: str, message: str) -> str:
    key = ".".join(location)
    if kind != "extra_forbidden":
        cause = message.removeprefix("Value error, ")
        return f"{key}: {cause}. Correct the value.".removeprefix(": ")
    section = getattr(Study(), location[0]) if len(location) > 1 else Study()
    known = list(type(section).model_fields)
    homes: dict[str, type[Settings]] = {"above the first section": Study}
    homes |= {
        f"under [{name}]": type(value) for name, value in Study() if isinstance(value, Settings)
    }
    if places := [place for place, home in homes.items() if location[-1] in home.model_fields]:
        return f'unknown key "{key}". Put "{location[-1]}" {" or ".join(places)}.'
    if close := get_close_matches(location[-1].lower(), known, n=1):
        return f'unknown key "{key}". Did you mean "{close[0]}"?'
    return f'unknown key "{key}". Remove it, or use one of {", ".join(known)}.'
