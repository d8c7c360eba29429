"""Every stored format carries a number, and one from a newer voicefed is refused unread."""

import json
from contextlib import suppress

from voicefed.errors import VoicefedError


def refuse_newer(
    found: object, place: object, error: type[VoicefedError] = VoicefedError, *, known: int = 1
) -> None:
    """A `found` that is no number is left to the format's own reader, as damage."""
    if isinstance(found, int) and found > known:
        raise error(
            f"{place}: it has format {found}, which needs a newer voicefed; this one reads "
            f"formats up to {known}.\nUpgrade voicefed."
        )


def refuse_newer_json(
    content: str | bytes, place: object, error: type[VoicefedError] = VoicefedError
) -> None:
    with suppress(ValueError, RecursionError, AttributeError):  # not a JSON object
        refuse_newer(json.loads(content).get("format"), place, error)
