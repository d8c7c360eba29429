"""A length of time, as coarsely as an estimate deserves."""

from datetime import timedelta


def span_text(span: timedelta) -> str:
    seconds = span.total_seconds()
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{round(seconds / size)} {unit}"
    return f"{max(5, 5 * round(seconds / 5))} seconds"
