"""Sending sites one instruction each and waiting for their replies, visibly and not for ever."""

import time
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from datetime import timedelta

from flwr.app import ConfigRecord, Message, MessageType, RecordDict

from voicefed.errors import FederationError
from voicefed.federation import wire
from voicefed_server.link import Link, LinkGrid, Node
from voicefed_server.store.record import RunRecord
from voicefed_server.store.tables import now

MESSAGE_LIFE = timedelta(days=365)  # the deadlines are ours, not Flower's
QUIET = timedelta(seconds=3 * wire.HEARTBEAT_SECONDS)  # after this, a site counts as offline
LONGEST_ANSWER = timedelta(hours=24)  # a large site may need hours to extract its features
TICK_SECONDS = 0.5


class DroppedError(Exception):
    """A site went offline before it replied, and a quorum remains without it."""


class Asker:
    def __init__(self, link: Link, grid: LinkGrid, record: RunRecord, patience: timedelta) -> None:
        self._link, self._grid, self._record = link, grid, record
        self._patience = patience.total_seconds()
        self._began, self._tick = now(), time.monotonic()
        self._nodes: dict[str, Node] = {}
        self._awaited: dict[str, float] = {}  # since when, by offline site

    def gather(self, sites: Sequence[str], least: int) -> list[str]:
        """Wait until `least` of the sites are there, and give all that are."""
        while len(present := self.present(sites)) < least:
            self._note_offline(sites)
            self._wait()
        return present

    def ask(
        self,
        instructions: Mapping[str, wire.Instruction],
        size: int,
        can_go_on: Callable[[], bool] = lambda: False,
    ) -> Generator[tuple[str, Message], None, None]:
        """Replies of up to `size` bytes, as they come. Closing this withdraws the instructions.

        Raises `DroppedError` rather than wait for an offline site if the round `can_go_on`.
        """
        while any(site not in self._link.nodes for site in instructions):
            self._note_offline(instructions)
            self._wait()
        try:
            asked, began = self._send(instructions, size), time.monotonic()
            while asked:
                is_tick = self._wait()
                for reply in self._grid.pull_messages(asked):
                    # A reply belongs to the site that was asked, whatever it says of itself.
                    yield asked.pop(reply.metadata.reply_to_message_id), reply
                if asked and not is_tick:
                    continue
                if len(self.present(asked.values())) < len(asked) and can_go_on():
                    raise DroppedError
                self._note_offline(asked.values())
                if asked and time.monotonic() - began > LONGEST_ANSWER.total_seconds():
                    raise FederationError(
                        f"Site {min(asked.values())} has not answered one request in "
                        f"{LONGEST_ANSWER / timedelta(hours=1):.0f} hours, though it is not "
                        "offline.\nAsk the site to read its log and restart, then launch again."
                    )
        finally:
            self._grid.end_round()

    def done(self) -> None:
        """The round is over, so the run waits for no one."""
        self._note_offline(())

    def _send(self, instructions: Mapping[str, wire.Instruction], size: int) -> dict[str, str]:
        """Gives each message's id, and the site that it went to."""
        messages = []
        for site, instruction in instructions.items():
            node = self._link.nodes[site]
            if self._nodes.setdefault(site, node) is not node:
                raise FederationError(
                    f"Site {site} enrolled anew during the run.\nLaunch the study again."
                )
            node.largest_reply = max(node.largest_reply, size)
            content = RecordDict({wire.RECORD: ConfigRecord(instruction._asdict())})
            ttl = MESSAGE_LIFE.total_seconds()
            messages.append(Message(content, node.id, MessageType.QUERY, ttl=ttl))
        return dict(zip(self._grid.push_messages(messages), instructions, strict=True))

    def _wait(self) -> bool:
        """Until there is news, or it is time to look at the run and its sites. Is it time?"""
        self._link.news.wait(self._tick - time.monotonic())
        self._link.news.clear()
        if time.monotonic() < self._tick:
            return False
        self._tick = time.monotonic() + TICK_SECONDS
        self._record.require_running()
        return True

    def _is_online(self, site: str) -> bool:
        """One that is busy still sends heartbeats."""
        node = self._link.nodes.get(site)
        return bool(node and node.seen_at and now() - node.seen_at < QUIET)

    def present(self, sites: Collection[str]) -> list[str]:
        """No site is given up before it has had time to find a coordinator that just restarted."""
        return [site for site in sites if self._is_online(site) or now() - self._began < QUIET]

    def _note_offline(self, needed: Collection[str]) -> None:
        # Counted from when it was noticed, so that waking a suspended machine fails no run.
        offline = [site for site in needed if not self._is_online(site)]
        awaited = {site: self._awaited.get(site, time.monotonic()) for site in offline}
        for site, since in awaited.items():
            if time.monotonic() - since > self._patience:
                raise FederationError(
                    f"Site {site} has been offline for over {self._patience:.0f} s.\n"
                    "Start `voicefed-client run` there, or choose other sites with --site, "
                    "then launch again."
                )
        if awaited != self._awaited:
            self._awaited = awaited
            self._record.waiting_for(list(awaited))
