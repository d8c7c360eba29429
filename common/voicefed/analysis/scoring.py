"""A model's part in an analysis: the results that `predict` gives, and what drove them."""

from dataclasses import replace

from voicefed.analysis.findings import Result
from voicefed.analysis.visits import Heard
from voicefed.answers import Refusal
from voicefed.explanation import stretches_of
from voicefed.models.model import Model
from voicefed.prediction.files import Job, answers_to


def add_results(model: Model, visit: list[Heard]) -> None:
    jobs = [Job(replace(each.recording, visit_id="1"), each.source) for each in visit]
    answers = answers_to(model, jobs, by_visit=True)
    threshold = model.scorer.fusion.threshold_probability
    for each, job, answer in zip(visit, jobs, answers, strict=True):
        finding = each.finding
        if isinstance(answer, Refusal):
            finding.result = Result(threshold=threshold, note=answer.error)
            continue
        assert job.outcome is not None
        finding.result = Result(
            threshold=threshold,
            flags=answer.quality,
            stretches=stretches_of(model, job, job.outcome),
            **answer.model_dump(include=set(Result.model_fields)),
        )
        if answer.label and model.study.features.age_and_sex:
            given = each.recording
            finding.notes.append(f"The model was given age {given.age:g} and sex {given.sex}.")
        if answer.label and answer.task != finding.task:
            finding.notes.append(
                f"The model inferred the {answer.task} task. If that is wrong, give the task."
            )
