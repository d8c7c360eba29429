"""Time left, approvals, and studies from the browser."""

from datetime import UTC, datetime, timedelta

import pytest

from dashboard.served import enrol_site
from dashboard.stored_runs import build_report, finish, queue, start
from voicefed.errors import StudyError
from voicefed.federation.consent import Peer, Proposal, SiteStatus
from voicefed.federation.wire import VERSION, Address
from voicefed.progress import Progress
from voicefed.study import ResolvedStudy, Study, read_study, read_uploaded_study
from voicefed_dashboard.status import time_left_text
from voicefed_server.identity import create_identity
from voicefed_server.store import create_store
from voicefed_server.store.offers import make_offer, note_status, open_offers
from voicefed_server.store.runs import queue_run, start_next_run
from voicefed_server.store.watching import approvals, open_invitations, rest_of_last_run, time_left

HEADS = "Up to 10 minutes left in this stage, which usually stops long before its step limit."


def play(monkeypatch, record, began, **seconds):
    """Rounds of each kind, which end so many seconds after the run began."""
    ends = [(kind, began + timedelta(seconds=s)) for kind, each in seconds.items() for s in each]
    for number, (kind, ended) in enumerate(ends, 1):
        monkeypatch.setattr("voicefed_server.store.record.now", lambda ended=ended: ended)
        record.add_round(number, kind, began, ["north"])


def test_time_left_counts_the_networks_still_to_be_trained(tmp_path, monkeypatch):
    store = create_store(tmp_path)
    classifier = {"pretraining_rounds": 7, "rounds": 10}
    record = start(store, "paced", classes=["paresis", "polyp"], classifier=classifier)
    play(monkeypatch, record, datetime.now(UTC), train=[60, 120, 180])
    for stage, minutes in ("first", 3 + 7 + 10), ("second", 3 + 10), ("third", 3):
        record.observe(Progress(stage=stage, done=2, total=5, metrics={"training_loss": 1}))
        assert f"{minutes} minutes of training" in time_left_text(
            time_left(store, store.run(record.id))
        )


@pytest.mark.parametrize(
    ("kind", "done", "text"),
    [
        ("train", 4, "About 10 minutes of training left; then the evaluation."),
        ("head_gradient", 4, HEADS),
        ("train", 0, None),
        ("train", 24, None),
        ("tallies", 4, None),
    ],
)
def test_time_left_follows_the_stages_own_pace_and_not_one_long_wait(
    tmp_path, monkeypatch, kind, done, text
):
    store = create_store(tmp_path)
    record = start(store, "paced")
    earlier_stage, this_stage = range(8), [37, 67, 3000, 3030]
    play(monkeypatch, record, datetime.now(UTC), **{kind: [*earlier_stage, *this_stage]})
    record.observe(Progress(stage="any", done=done, total=24, metrics={"training_loss": 1}))
    left = time_left(store, store.run(record.id))
    assert (left and time_left_text(left)) == text


def test_approvals_invitations_and_the_last_run_of_the_same_study(tmp_path, monkeypatch):
    store = create_store(tmp_path)
    create_identity(tmp_path, Address("127.0.0.1", 9443))
    roster = [Peer(name=name, public_key=enrol_site(store, name)) for name in ("north", "south")]
    for seed in (0, 0, 1):
        run = queue_run(store, Study(), ["north", "south"])
        make_offer(store, run, Proposal(study=ResolvedStudy(seed=seed), roster=roster))
    assert rest_of_last_run(store, 2) is None
    record, began = start_next_run(store), datetime.now(UTC)
    play(monkeypatch, record, began, head_gradient=[10, 20], train=[50, 80, 110], tallies=[120])
    first = store.run(finish(record, build_report(sites=["north", "south"])))
    assert rest_of_last_run(store, 2) == first.ended_at - first.started_at
    assert rest_of_last_run(store, 3) is None
    play(monkeypatch, start_next_run(store), began, head_gradient=[1, 2, 3, 4], train=[5])
    assert rest_of_last_run(store, 2) == timedelta(seconds=70)

    consents = {open_offers(store)[3].token: "approved"}
    note_status(store, "north", SiteStatus(version=VERSION, consents=consents))
    assert approvals(store) == {"north": {2: False, 3: True}, "south": {2: False, 3: False}}
    queue(store, "invites", ["west"])
    assert list(open_invitations(store)) == ["west"]


@pytest.mark.parametrize("key", ["encoder_file", "start_from"])
@pytest.mark.parametrize("value", ["'weights.pth'", "''"])
def test_an_uploaded_study_may_name_no_file(key, value):
    with pytest.raises(StudyError, match=f"cannot name a file on the coordinator.\nRemove {key},"):
        read_uploaded_study(f"{key} = {value}".encode(), "study.toml")


def test_an_uploaded_study_is_read_as_the_command_reads_it(tmp_path):
    content = '\ufeffname = "Köln"\r\n[inclusion]\rmin_age = 18\r\n'.encode()
    (tmp_path / "study.toml").write_bytes(content)
    study = read_uploaded_study(content, "study.toml")
    assert study == read_study(tmp_path / "study.toml")
    assert (study.name, study.inclusion.min_age) == ("Köln", 18)
    with pytest.raises(StudyError, match="larger than 100,000 bytes"):
        read_uploaded_study(b"#" * 100_001, "study.toml")
