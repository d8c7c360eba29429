"""Where a site keeps its state."""

from pathlib import Path

import platformdirs

from voicefed.errors import FederationError

DEFAULT_FOLDER = Path(platformdirs.user_data_dir("voicefed")) / "site"

KEY_FILE = "site.key"
NEXT_KEY_FILE = "next.key"  # until the coordinator has accepted it
MEMBERSHIP_FILE = "membership.json"
LOCK_FILE = "site.lock"
LOG_FILE = "site.log"
LEDGER_FILE = "ledger.sqlite"
AUDIT_FILE = "audit.jsonl"
RESULTS_FOLDER = "results"

# Of an approval.
DEFAULT_RUNS, MAX_RUNS = 1, 1000
DEFAULT_DAYS, MAX_DAYS = 7, 366


def not_enrolled(folder: Path) -> FederationError:
    return FederationError(
        f"{folder}: no site is enrolled here.\n"
        "Give its folder with --dir, or join with `voicefed-client enroll INVITATION`."
    )
