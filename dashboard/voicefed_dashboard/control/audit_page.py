"""Who launched, cancelled, invited and revoked."""

from functools import partial

from voicefed_dashboard import lists
from voicefed_dashboard.access import RESTRICTED_TYPE
from voicefed_dashboard.frame import show_heading
from voicefed_dashboard.markup import show_notice
from voicefed_dashboard.paging import show_paged_table
from voicefed_dashboard.roles import require_coordinator
from voicefed_dashboard.status import time_text
from voicefed_server.store import Event, Store


def show_audit(store: Store) -> None:
    require_coordinator()
    show_heading(
        "Audit", "Who launched, cancelled, invited and revoked, here or by command. Newest first."
    )
    if events := store.events():
        lists.csv_button("audit", partial(lists.audit, store), RESTRICTED_TYPE)
        show_paged_table("Audit", ["Time", "Who", "Action", "What"], events[::-1], _row)
    else:
        show_notice("Nothing has been done yet.", "Start by inviting sites, under Sites.", "plain")


def _row(event: Event) -> list[str]:
    return [time_text(event.at), event.actor, event.action, event.subject]
