"""Keeps patients out of the site's log, which is often collected far from their recordings.

File names and speaker ids are patient detail. An error that could hold any is kept whole in the
site's folder, beside the ledger, and the log says only what kind it is.
"""

import logging
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

from voicefed import errors
from voicefed.federation import wire
from voicefed.federation.service import LAST_ERROR_FILE
from voicefed.files import write_whole
from voicefed.operations.logs import is_own

# Errors about the study, the protocol or the connection. One with any other code is withheld.
IMPERSONAL = {
    *(errors.FederationError.code, errors.StudyError.code, errors.EncoderError.code),
    *(wire.OTHER_VERSION, wire.NOT_APPROVED, wire.WITHDRAWN, wire.OUTSIDE_STUDY, wire.BAD_REQUEST),
    *(wire.TOO_FEW_SPEAKERS, wire.NOT_FINITE, wire.OVERFLOW, wire.BAD_PEER_KEY, *wire.REPEATABLE),
}
KINDS = {
    errors.ManifestError.code: "The manifest cannot be used; `voicefed-client check` says why.",
    errors.AudioError.code: "A recording cannot be used; `voicefed-client check` names it.",
    errors.CohortError.code: "The site's recordings cannot support the study.",
    wire.DATA_CHANGED: "The manifest or a recording changed, or a speaker was forgotten.",
}


def keep_patients_out_of_log(folder: Path) -> None:
    """Screens each record as it is made, so it holds for every logger and handler."""
    make = logging.getLogRecordFactory()

    def screened(*arguments: Any, **named: Any) -> logging.LogRecord:
        record = make(*arguments, **named)
        if not is_own(record):
            record.msg = f"{record.name} has a message, withheld since it could name a recording"
            record.args = record.exc_info = record.stack_info = None
            return record
        given = record.args if isinstance(record.args, tuple) else ()
        if given:
            record.args = tuple(
                _discreet(each, folder) if isinstance(each, BaseException) else each
                for each in given
            )
        if record.exc_info and (error := record.exc_info[1]) and error not in given:
            record.msg, record.args = f"{record.getMessage()}\n{_discreet(error, folder)}", None
        record.exc_info = None
        return record

    logging.setLogRecordFactory(screened)


def keep_details(error: BaseException, folder: Path) -> None:
    expected = isinstance(error, errors.VoicefedError)
    details = str(error) if expected else "".join(traceback.format_exception(error))
    with suppress(OSError):  # the disk may be what failed
        write_whole(folder / LAST_ERROR_FILE, details.encode(errors="backslashreplace"))


def _discreet(error: BaseException, folder: Path) -> str:
    if isinstance(error, errors.VoicefedError):
        if error.code in IMPERSONAL:
            return str(error)
        kind = KINDS.get(error.code, f"The site failed with {error.code}.")
    elif isinstance(error, OSError) and error.strerror and error.errno:
        if error.filename and Path(str(error.filename)).parent == folder:
            return str(error)
        kind = f"A file cannot be used: {error.strerror}."
    else:  # the lines of code, and none of their values
        place = "".join(traceback.format_tb(error.__traceback__))
        kind = f"The site failed with {type(error).__name__}, at\n{place.rstrip()}"
    keep_details(error, folder)
    return f"{kind}\nThe details, which may name patients, are in {folder / LAST_ERROR_FILE}."
