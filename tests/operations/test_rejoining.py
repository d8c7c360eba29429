"""A site that enrols anew, or forgets a speaker from another shell, loses no protection."""

import pytest

from voicefed.errors import FederationError
from voicefed.federation.wire import free_address
from voicefed.files import cache_folder
from voicefed_client import audit
from voicefed_client.enrolment import enroll, own_peer
from voicefed_client.forgetting import Purger, forget
from voicefed_client.ledger import Ledger
from voicefed_client.pinning import count_forgotten
from voicefed_server.coordinator import start_coordinator
from voicefed_server.enrolment import invite, set_up
from voicefed_server.store.sites import revoke_site, site_keys


@pytest.mark.parametrize("lost", [False, True], ids=["revoked", "lost key"])
def test_a_site_that_enrols_anew_keeps_its_records(tmp_path, monkeypatch, lost):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder, site = tmp_path / "coordinator", tmp_path / "site"
    set_up(folder, free_address())
    with start_coordinator(folder) as coordinator:
        enroll(site, *(spent := invite(folder, ["north"], tmp_path / "first")))
        first = own_peer(site)
        with Ledger(site) as ledger:
            ledger.sql("INSERT INTO forgotten (speaker) VALUES ('p1')")
        with pytest.raises(FederationError, match="add --replace"):
            enroll(site, *spent)
        with pytest.raises(FederationError, match="refused this invitation"):
            enroll(site, *spent, replace=True)
        assert own_peer(site) == first
        (site / "site.key").unlink() if lost else revoke_site(coordinator.store, "north")
        enroll(site, *invite(folder, ["north"], tmp_path, replace=True), replace=True)
        assert site_keys(coordinator.store)["north"].decode() == own_peer(site).public_key
    assert own_peer(site) != first
    with Ledger(site) as ledger:
        assert (count_forgotten(ledger), audit.verify(ledger).entries) == (1, 3)


def test_a_running_site_purges_a_cache_that_forget_did_not_see(tmp_path, monkeypatch):
    (tmp_path / "site.key").touch()
    (tmp_path / "last-error.txt").write_text("p1")
    (cached := cache_folder("features") / "abc-0.features").touch()
    with Ledger(tmp_path) as ledger:
        ledger.sql("INSERT INTO contents VALUES ('p1', 'abc-0')")
        (purger := Purger(ledger)).follow()
        with monkeypatch.context() as patch:
            patch.setenv("VOICEFED_CACHE", str(tmp_path / "other"))
            assert forget(ledger, "P1").purged == 0
        assert cached.exists()
        purger.follow()
    assert not cached.exists()
    assert not (tmp_path / "last-error.txt").exists()
