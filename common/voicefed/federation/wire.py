"""What a coordinator and its sites must agree on, beyond the requests themselves."""

import hashlib
import re
import socket
from collections.abc import Iterable
from datetime import datetime
from importlib.metadata import version
from typing import Annotated, Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, Field

from voicefed.errors import FederationError

VERSION = version("voicefed")  # a site answers only a coordinator that runs the same code

ENROLMENT_PATH = "/voicefed/v1/enroll"
ACTIVATE_PATH = "/v1/fleet/activate-node"  # these four are calls of Flower's Fleet API
HEARTBEAT_PATH = "/v1/fleet/send-node-heartbeat"
PULL_PATH = "/v1/fleet/pull-messages"
PUSH_PATH = "/v1/fleet/push-messages"  # answered as a pull is, so that a round is one trip

INVITATION_SUFFIX = ".invitation"
DEFAULT_PORT = 9443

HOLD_SECONDS = 20  # an idle site's pull is held open this long; proxies often cut at 30 or 60
HEARTBEAT_SECONDS = 5
KEEP_ALIVE_SECONDS = 25  # that a site keeps an unused connection

RECORD = "voicefed"  # the one record in a message's content
VALUES = "values"  # the field of an instruction that travels as its attachment
PAYLOAD = "payload"  # the one field of a site's record: masked words, shares, or JSON
PLEDGED = "pledged"  # in its place: the only sites with which it will sum this round, as JSON

# Codes that a site sends besides those of `voicefed.errors`.
UNEXPECTED = "unexpected"
BAD_REQUEST = "bad_request"
BAD_REPLY = "bad_reply"
OTHER_VERSION = "other_version"
NOT_APPROVED = "not_approved"
WITHDRAWN = "withdrawn"
OUTSIDE_STUDY = "outside_study"  # another request, too many rounds, or one that isolates speakers
DATA_CHANGED = "data_changed"
DISK_FULL = "disk_full"
TOO_FEW_SPEAKERS = "too_few_speakers"
NOT_FINITE = "not_finite"
OVERFLOW = "overflow"
BAD_PEER_KEY = "bad_peer_key"
# After these two the coordinator asks for a new exchange key, and repeats the round.
NO_KEYS = "no_keys"
UPLOAD_LOST = "upload_lost"
REPEATABLE = (NO_KEYS, UPLOAD_LOST)


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            parts = urlsplit("//" + text.strip().removeprefix("https://").removesuffix("/"))
            host = (parts.hostname or "").encode("idna").decode()
            if not re.fullmatch(r"[\w.:-]+", host) or parts.path or parts.port == 0:
                raise ValueError(text)
            return cls(host, parts.port or DEFAULT_PORT)
        except ValueError as error:
            raise FederationError(
                f'"{text}" is not an address.\nWrite HOST:PORT, as in voice.example.org:9443.'
            ) from error

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def free_address() -> Address:
    """An unused port on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return Address(*probe.getsockname())


def check_site_names(names: Iterable[str]) -> None:
    """A site's name is also a file's name, on systems that ignore case too."""
    seen = set()
    for name in names:
        if not re.fullmatch(r"[^\W_]([\w .-]{0,58}\w)?", name):
            raise FederationError(
                f'"{name}" cannot name a site.\nUse up to 60 letters, digits, spaces, dots, '
                "hyphens and underscores, with a letter or digit at each end."
            )
        if name.casefold() in seen:
            raise FederationError(f'Two sites are named "{name}".\nGive each its own name.')
        seen.add(name.casefold())


class Membership(BaseModel, frozen=True, extra="forbid"):
    """Who a site is, and which coordinator it trusts."""

    format: Literal[1] = 1
    site: str
    address: Annotated[str, AfterValidator(lambda text: str(Address.parse(text)))]
    authority: str  # PEM certificate of the coordinator's own authority, and of no other


class Invitation(Membership, frozen=True):
    secret: str = Field(repr=False)
    expires_at: datetime


class Enrolment(BaseModel, frozen=True, extra="forbid"):
    site: str
    secret: str = Field(repr=False)
    public_key: str  # PEM, on the curve P-256


class Instruction(NamedTuple):
    """The fields of the record that a site receives."""

    version: str
    offer: str  # an Offer as JSON
    step: str  # a Step of `masking`, as JSON
    request: str  # this and `values` come from `encode_request`; empty if the step needs none
    values: bytes


def reply_id(message_id: str) -> str:
    """The one id that a reply may have, so that no site can take the id of another's reply."""
    return hashlib.sha256(f"reply to {message_id}".encode()).hexdigest()
