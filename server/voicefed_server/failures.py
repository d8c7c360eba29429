"""What a site's error code means. The code is all that the coordinator learns."""

from voicefed import errors
from voicefed.federation import wire

_IN_ITS_LOG = "Ask the site to read its log, then launch again."
_SAME_VERSION = f"Install voicefed {wire.VERSION} at the site, then launch again."
_IF_DIVERGED = "If training diverged, lower the study's learning rates."

_MEANINGS = {
    errors.ManifestError.code: ("cannot use its manifest", _IN_ITS_LOG),
    errors.AudioError.code: (
        "cannot use one of its recordings",
        "Ask the site to mend or remove the recording that `voicefed-client check` names, or set "
        'unreadable = "exclude" under [inclusion] in the study.',
    ),
    errors.StudyError.code: ("cannot follow the study", _IN_ITS_LOG),
    errors.EncoderError.code: ("does not have the study's encoder", _IN_ITS_LOG),
    errors.ModelError.code: ("cannot use the model", _IN_ITS_LOG),
    errors.CohortError.code: (
        "has no recordings that can support the study",
        "Widen the study's [inclusion] rules, or choose other sites with --site.",
    ),
    wire.OTHER_VERSION: ("runs another version of voicefed", _SAME_VERSION),
    wire.BAD_REQUEST: ("did not understand a request", _SAME_VERSION),
    wire.BAD_REPLY: ("sent a malformed answer", _SAME_VERSION),
    wire.NOT_APPROVED: (
        "has not approved this run, or its approval has expired",
        "Ask the site to approve the study, then launch again.",
    ),
    wire.WITHDRAWN: (
        "has withdrawn from the study",
        "Launch again with other sites, using --site.",
    ),
    wire.OUTSIDE_STUDY: ("refused a request that goes beyond the study it approved", _IN_ITS_LOG),
    wire.DATA_CHANGED: (
        "changed its recordings or its manifest during the run",
        "Launch again once the site has finished its changes.",
    ),
    wire.DISK_FULL: ("has a full disk", "Ask the site to free some space, then launch again."),
    wire.TOO_FEW_SPEAKERS: (
        "has too few speakers in the study to take part without exposing them",
        "Widen the study's [inclusion] rules, or choose other sites with --site.",
    ),
    wire.NOT_FINITE: ("computed numbers that are not finite", _IF_DIVERGED),
    wire.OVERFLOW: ("computed numbers that are too large to be summed", _IF_DIVERGED),
    wire.BAD_PEER_KEY: (
        "met an exchange key that was not signed by the site it approved",
        "Find out who changed the key before you launch again.",
    ),
    wire.NO_KEYS: ("restarted again and again in one round", _IN_ITS_LOG),
    wire.UPLOAD_LOST: (
        "had its upload stall or break off again and again in one round",
        "Ask the site whether its network or proxy limits uploads, then launch again.",
    ),
}


def site_failure(site: str, code: str) -> errors.FederationError:
    """An unknown code is never repeated: a faulty site could have put anything in it."""
    cause, fix = _MEANINGS.get(code, ("failed unexpectedly", _IN_ITS_LOG))
    return errors.FederationError(f"Site {site} {cause}.\n{fix}")
