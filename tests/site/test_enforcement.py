from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

from voicefed.evaluation.strata import AGE_COUNTS, merge_strata
from voicefed.federation.local import LocalFederation
from voicefed.federation.requests import EachRequest, Network, SumRequest
from voicefed.manifest.reading import read_manifest
from voicefed.site.site import Site
from voicefed.study import Study, network_rounds
from voicefed.training.head import MAX_STEPS
from voicefed.training.resolution import StudyInputs
from voicefed.training.run import run_study
from voicefed_client.limits import RULES, _are_merged_years
from voicefed_client.refusals import OutsideStudyError, TooFewSpeakersError


class Recorder:
    def __init__(self, member):
        self.member, self.requests = member, []

    def sum(self, request):
        self.requests.append(request)
        return self.member.sum(request)

    def each(self, request):
        self.requests.append(request)
        return self.member.each(request)


def whole_run(site, offer):
    """The requests of an honest run, all answered, and its result."""
    recorder = Recorder(site.policy.admit(offer))
    inputs = StudyInputs(offer.proposal.study, None, None)
    return recorder.requests, run_study(LocalFederation({"north": recorder}), inputs)


def ask(site, offer, request, **changes):
    member, request = site.policy.admit(offer), request.model_copy(update=changes)
    return member.each(request) if isinstance(request, EachRequest) else member.sum(request)


def test_every_kind_of_request_and_network_has_limits():
    kinds = {each.model_fields["kind"].default for each in get_args(SumRequest | EachRequest)}
    assert set(RULES) == kinds
    assert set(network_rounds(Study())) == set(get_args(Network))


@pytest.mark.parametrize(
    "changes",
    [
        {"classes": []},
        {"training": {"patience": 1}, "screener": {"rounds": 6, "learning_rate": 0.1}},
        {"inclusion": {"tasks": ["speech", "vowel"]}, "classifier": {"pretraining_rounds": 0}},
    ],
)
def test_an_honest_run_passes(site, changes):
    _, result = whole_run(site, site.approved(**changes))
    assert result.report.counts.speakers == 20


def test_after_a_restart_repeats_are_free_and_nothing_else_is(site):
    offer = site.approved()
    requests, _ = whole_run(site, offer)
    site.restart()
    unguarded = Site(read_manifest(site.manifest), offer.proposal.study)
    for request in requests[:-1]:
        np.testing.assert_array_equal(ask(site, offer, request), unguarded.sum(request))
    by_kind = {request.kind: request for request in reversed(requests)}
    assert set(by_kind) == set(RULES)
    for request in by_kind.values():
        if len(request.values):
            with pytest.raises(OutsideStudyError, match="more than the study has"):
                ask(site, offer, request, values=request.values + 1)

    step = [request for request in requests if request.kind == "head_gradient"][1:]
    for number in range(MAX_STEPS - len(step)):
        ask(site, offer, step[0], values=step[0].values + number + 1)
    with pytest.raises(OutsideStudyError, match="more than the study has"):
        ask(site, offer, step[0], values=step[0].values - 1)


def test_requests_that_the_study_does_not_imply_are_refused(site):
    requests, _ = whole_run(site, site.approved())
    first = {request.kind: request for request in reversed(requests)}
    train, cohort = first["train"], first["moments"].cohort
    (stratum, *_) = first["tallies"].strata
    one_year = stratum.model_copy(update={"youngest": 40, "oldest": 40, "age": 40})
    offer = site.approved()
    ask(site, offer, first["moments"])
    site.restart()
    one_task = cohort.model_copy(update={"tasks": ("vowel",), "diagnosis_tasks": ("vowel",)})
    for kind, changes, cause in [
        *((kind, {"length": 7}, "length") for kind in first if kind != "own_figures"),
        *((kind, {"values": np.ones(3, "f4")}, "size") for kind in first),
        ("train", {"round": 2}, "1 rounds"),
        ("train", {"round": 1}, "1 rounds"),
        ("train", {"folds": (0, 0, 1)}, "folds"),
        ("train", {"folds": (0, 1, 7)}, "folds"),
        ("train", {"folds": (0,)}, "folds"),
        ("train", {"values": train.values * np.nan}, "non-finite"),
        ("train", {"cohort": one_task}, "changes the run's cohort"),
        ("census", {"band": 3400}, "changes the run's band"),
        ("census", {"band": 25000}, "no band"),
        ("tallies", {"strata": (one_year,)}, "age and sex groups"),
    ]:
        with pytest.raises(OutsideStudyError, match=cause):
            ask(site, offer, first[kind], **changes)
    ask(site, offer, train)  # a refusal used nothing up
    with pytest.raises(OutsideStudyError, match="0 rounds"):
        ask(site, site.approved(screener={"rounds": 0}), train)
    with pytest.raises(OutsideStudyError, match="tasks"):
        ask(site, site.approved(inclusion={"tasks": ["vowel"]}), train)


@given(st.integers(0, 2**32), st.floats(0, 12))
def test_the_protocols_own_strata_always_pass(seed, density):
    counts = np.random.default_rng(seed).poisson(density**3 / 144, AGE_COUNTS).astype(float)
    assert _are_merged_years(merge_strata(counts))


@pytest.mark.parametrize(("left", "refused"), [(0, False), (1, True), (7, True), (8, False)])
def test_an_inclusion_rule_may_not_leave_a_few_speakers(site, left, refused):
    old = site.speakers[:left]
    site.write([replace(r, age=90 if r.speaker_id in old else 30) for r in site.recordings])
    offer = site.approved(inclusion={"min_age": 80})
    if refused:
        with pytest.raises(TooFewSpeakersError, match=f"{left} of this site's 20"):
            site.survey(offer)
    else:
        assert site.survey(offer) == 2 * left


def test_a_band_may_not_leave_a_few_speakers(site):
    for recording in site.recordings[6:]:
        samples, rate = soundfile.read(recording.path)
        soundfile.write(recording.path, soxr.resample(samples, rate, 8000), 8000)
    offer = site.approved()
    assert site.survey(offer) == 40
    with pytest.raises(TooFewSpeakersError, match="3 of this site's 20"):
        site.census(offer, band=5500)


def test_a_small_site_takes_part_only_where_the_total_hides_it(site):
    site.keep(site.speakers[:5])
    assert site.survey(site.approved()) == 10
    for exposed in ({"roster": site.roster[:2]}, {"evaluation": {"leave_one_site_out": True}}):
        with pytest.raises(TooFewSpeakersError, match="three or more sites"):
            site.survey(site.approved(**exposed))
    site.write([replace(r, age=90 if i < 2 else 30) for i, r in enumerate(site.recordings)])
    with pytest.raises(TooFewSpeakersError, match="1 of this site's 5"):
        site.survey(site.approved(inclusion={"min_age": 80}))


def test_own_figures_follow_the_sites_stricter_rules(site):
    (site.folder / "rules.toml").write_text("[disclosure]\nhide_up_to = 30")
    offer = site.approved()
    requests, _ = whole_run(site, offer)
    assert ask(site, offer, requests[-1]).counts.speakers is None
    (site.folder / "rules.toml").unlink()
    assert ask(site, offer, requests[-1]).counts.speakers == 20
