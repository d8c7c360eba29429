"""A site's Flower ClientApp. Whatever leaves the site is made here: an answer, or a code."""

import errno
import json
import logging
from functools import lru_cache
from pathlib import Path
from typing import Protocol

from cryptography.hazmat.primitives.asymmetric import ec
from flwr.app import ConfigRecord, Context, Error, Message, RecordDict
from flwr.clientapp import ClientApp
from pydantic import TypeAdapter

from voicefed.errors import VoicefedError
from voicefed.federation import wire
from voicefed.federation.consent import Offer
from voicefed.federation.local import Member
from voicefed.federation.masking import STEP, Mask, NewKey, Plain, Step, Unmask
from voicefed.federation.requests import EachRequest, Summed, SumRequest, decode_request
from voicefed_client.discretion import keep_details
from voicefed_client.fleet import record_of
from voicefed_client.masker import Masker, PledgedError
from voicefed_client.refusals import VersionError

log = logging.getLogger(__name__)

_INSTRUCTION = TypeAdapter(wire.Instruction)
_read_offer = lru_cache(1)(Offer.model_validate_json)  # every round of a run brings the same


class Policy(Protocol):
    """What the site has agreed to, and its record of what it sent."""

    def admit(self, offer: Offer) -> Member:
        """Who answers for this run. Raises a `VoicefedError` unless the offer is approved."""

    def record(self, offer: Offer | None, kind: str, payload: bytes) -> None:
        """Called before anything leaves. If it raises, no answer does."""


class RequestError(VoicefedError):
    code = wire.BAD_REQUEST


def client_app(
    policy: Policy, name: str, key: ec.EllipticCurvePrivateKey, folder: Path
) -> ClientApp:
    """`name` and `key` are the site's own, as a roster lists them."""
    app, masker = ClientApp(), Masker(name, key, folder)

    def answer(
        offer: Offer, step: Step, request: SumRequest | EachRequest | None
    ) -> tuple[str, str, bytes]:
        """The kind of the answer, the field that it goes in, and its bytes."""
        member = policy.admit(offer)
        match step, request:
            case NewKey(), None:
                return step.kind, wire.PAYLOAD, masker.new_key(offer).model_dump_json().encode()
            case Unmask(), None:
                return step.kind, wire.PAYLOAD, masker.unmask(offer, step)
            case Mask(), Summed():
                try:
                    return request.kind, wire.PAYLOAD, masker.mask(offer, step, request, member.sum)
                except PledgedError as pledge:
                    return wire.PLEDGED, wire.PLEDGED, json.dumps(pledge.sites).encode()
            case Plain(), EachRequest():
                return request.kind, wire.PAYLOAD, member.each(request).model_dump_json().encode()
        raise RequestError(
            f"Refused a request that does not go with the step {step.kind}.\nTell the coordinator."
        )

    @app.query()
    def query(message: Message, context: Context) -> Message:
        offer = None
        try:
            offer, step, request = _understand(message)
            kind, field, payload = answer(offer, step, request)
            policy.record(offer, kind, payload)
            record = ConfigRecord({field: payload})
            return Message(RecordDict({wire.RECORD: record}), reply_to=message)
        except Exception as error:
            code = _explain(error, folder)
        try:
            policy.record(offer, "refusal", code.encode())
        except Exception:  # the disk may be what failed, and the coordinator must hear of that
            log.exception("The refusal could not be recorded")
        return Message(Error(0, code), reply_to=message)

    return app


def _understand(message: Message) -> tuple[Offer, Step, SumRequest | EachRequest | None]:
    try:
        fields = dict(record_of(message))
        if fields["version"] != wire.VERSION:
            raise VersionError(fields["version"])
        given = _INSTRUCTION.validate_python(fields)
        request = decode_request(given.request, given.values) if given.request else None
        return _read_offer(given.offer), STEP.validate_json(given.step), request
    except (KeyError, ValueError) as error:
        raise RequestError(
            f"Refused a request that voicefed does not define: {error}\nTell the coordinator."
        ) from error


def _explain(error: Exception, folder: Path) -> str:
    """Keep the details at the site, and give the code that may leave it."""
    code = error.code if isinstance(error, VoicefedError) else wire.UNEXPECTED
    if _is_full_disk(error):
        code = wire.DISK_FULL
    # The log is given the error itself, so that `discretion` can screen it.
    if code in wire.REPEATABLE:
        log.info("%s The round will be repeated with new masks.", error)
    else:
        log.error("%s\nThe coordinator is told only: %s", error, code)
        keep_details(error, folder)
    return code


def _is_full_disk(error: BaseException | None) -> bool:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return True
    return error is not None and _is_full_disk(error.__cause__)
