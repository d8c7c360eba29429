"""The sites: how each stands, and inviting or revoking one."""

from datetime import datetime
from functools import partial
from typing import NamedTuple

import streamlit as st

from voicefed.errors import FederationError
from voicefed.federation.wire import INVITATION_SUFFIX, VERSION
from voicefed_dashboard import lists
from voicefed_dashboard.access import RESTRICTED_TYPE
from voicefed_dashboard.control.actions import Once, can_serve
from voicefed_dashboard.downloads import download_button
from voicefed_dashboard.frame import refreshing, show_heading, showing_failures
from voicefed_dashboard.markup import (
    Tone,
    element,
    show_caption,
    show_notice,
    show_table,
    tag,
    with_detail,
)
from voicefed_dashboard.roles import may_control, require_coordinator
from voicefed_dashboard.status import run_link, time_text
from voicefed_server.enrolment import invitation_for
from voicefed_server.store import SiteSummary, Store
from voicefed_server.store.sites import revoke_site
from voicefed_server.store.watching import approvals, open_invitations

HEADINGS = ["Site", "State", "Last seen", "Version", "Key fingerprint", "Approval of open runs"]
TONES: dict[str, Tone] = {"online": "good", "offline": "caution", "revoked": "bad"}
RUNS_NAMED = 3


class Invited(NamedTuple):
    site: str
    invitation: bytes


def show_sites(store: Store) -> None:
    show_heading("Sites", "The hospitals that can take part in a run.")
    listing = st.container()  # filled last, so that it shows what an action has just changed
    if may_control() and can_serve(store):
        left, right = st.columns(2, border=True)
        with left:
            _offer_invitation(store)
        with right:
            _offer_revocation(store)
    with listing:
        _show_list(store)
        lists.csv_button("sites", partial(lists.sites, store))


@refreshing
def _show_list(store: Store) -> None:
    if not (sites := store.sites()):
        show_notice("No sites yet.", "A coordinator invites each hospital on this page.", "plain")
        return
    fingerprints, approved = lists.fingerprints(store), approvals(store)
    invitations = open_invitations(store)
    rows = (
        [
            site.name,
            _state(site, invitations.get(site.name)),
            time_text(site.seen_at) if site.seen_at else "Never",
            _version(site),
            element("code", fingerprints.get(site.name, ""), style="command unbroken"),
            _approval(approved.get(site.name, {})),
        ]
        for site in sites
    )
    show_table("Sites", HEADINGS, rows)
    show_caption("Compare each fingerprint by telephone with the one its site saw when enrolling.")


def _state(site: SiteSummary, expires_at: datetime | None) -> str:
    if expires_at:
        shown = tag(site.state, TONES.get(site.state, "plain"))
        return with_detail(shown, f"Invitation open until {time_text(expires_at)}")
    if site.state == "invited":
        return with_detail(tag("not enrolled", "plain"), "It needs a new invitation.")
    return tag(site.state, TONES[site.state])


def _version(site: SiteSummary) -> str:
    version = site.version or ""
    return with_detail(version, f"It must install {VERSION}.") if site.other_version else version


def _approval(runs: dict[int, bool]) -> str:
    unapproved_first = sorted(runs, key=runs.__getitem__)
    lines = [
        element("div", run_link(run), " approved" if runs[run] else " not approved yet")
        for run in unapproved_first[:RUNS_NAMED]
    ]
    more = f"and {len(runs) - RUNS_NAMED} more" if len(runs) > RUNS_NAMED else ""
    return element("div", *lines, more) if runs else "None open"


def _offer_invitation(store: Store) -> None:
    st.subheader("Invite a site", anchor=False)
    inviting: Once[Invited] = st.session_state.setdefault("inviting", Once())
    if invited := inviting.outcome:
        advice = (
            "Send it by a private channel: whoever uses it first becomes that site. "
            "It works once, within seven days, and cannot be downloaded again after Done."
        )
        show_notice(f"The invitation for {invited.site} is ready.", advice, "good")
        with st.container(horizontal=True):
            file = f"{invited.site}{INVITATION_SUFFIX}"
            download_button(
                "Download invitation", invited.invitation, file, RESTRICTED_TYPE, type="primary"
            )
            st.button("Done", on_click=inviting.reset)
        return
    with st.form("invite", border=False):
        name = st.text_input("Site name", max_chars=60).strip()
        replace = st.checkbox("The site has lost its key (`--replace`)")
        show_caption("This cancels any earlier invitation, and a lost key once the new one enrols.")
        if st.form_submit_button("Invite"):
            with showing_failures("Not invited."):
                actor = require_coordinator()
                inviting.do(
                    lambda: Invited(name, invitation_for(store, name, replace=replace, actor=actor))
                )
                st.rerun()


def _offer_revocation(store: Store) -> None:
    st.subheader("Revoke a site", anchor=False)
    with st.form("revoke", border=False, clear_on_submit=True, enter_to_submit=False):
        names = [site.name for site in store.sites() if site.state != "revoked"]
        name = st.selectbox("Site to revoke", names, None, key="revoked", placeholder="Choose one")
        sure = st.checkbox("I understand that this cannot be undone")
        show_caption("Its key is refused for good, and its open runs fail.")
        if st.form_submit_button("Revoke"):
            with showing_failures("Not revoked."):
                if name is None or not sure:
                    raise FederationError("Choose the site, and tick the box to confirm.")
                revoke_site(store, name, actor=require_coordinator())
                show_notice(f"Revoked {name}.", "", "good")
