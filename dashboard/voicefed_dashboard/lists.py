"""The coordinator's lists as CSV files: whole, and read when the button is pressed."""

from collections.abc import Callable
from datetime import datetime

from voicefed.federation.consent import Peer
from voicefed_dashboard.downloads import download_button
from voicefed_dashboard.export import table_csv
from voicefed_dashboard.pieces import Grid, Number, Table
from voicefed_server.store import Store
from voicefed_server.store.sites import site_keys


def csv_button(name: str, table: Callable[[], Table], mime: str = "text/csv") -> None:
    download_button("Save as CSV", lambda: table_csv(table()), f"{name}.csv", mime)


def runs(store: Store) -> Table:
    rows: Grid = [
        [
            *(str(run.id), run.study_name, run.state),
            *map(_time, (run.launched_at, run.started_at, run.ended_at)),
            Number("", run.auc),
            {True: "yes", False: "no", None: ""}[run.synthetic],
            run.error or run.reasons,
        ]
        for run in store.runs()
    ]
    columns = ["Run", "Study", "State", "Launched", "Started", "Ended", "AUC", "Synthetic"]
    return Table("Runs", "", [*columns, "Detail"], rows)


def sites(store: Store) -> Table:
    known = fingerprints(store)
    rows = [
        [
            *(site.name, site.state),
            *map(_time, (site.enrolled_at, site.seen_at, site.revoked_at)),
            *(site.version or "", known.get(site.name, "")),
        ]
        for site in store.sites()
    ]
    columns = ["Site", "State", "Enrolled", "Last seen", "Revoked", "Version", "Key fingerprint"]
    return Table("Sites", "", columns, rows)


def audit(store: Store) -> Table:
    rows = [[_time(each.at), each.actor, each.action, each.subject] for each in store.events()]
    return Table("Audit", "", ["Time", "Who", "Action", "What"], rows)


def fingerprints(store: Store) -> dict[str, str]:
    keys = site_keys(store).items()
    return {name: Peer(name=name, public_key=key.decode()).fingerprint for name, key in keys}


def _time(moment: datetime | None) -> str:
    return moment.isoformat(timespec="seconds") if moment else ""
