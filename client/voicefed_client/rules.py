"""A site's standing rules, from a TOML file in its folder. Without one, a person decides."""

import hashlib
import re
from datetime import UTC, date, datetime
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationError

from voicefed.disclosure.rules import Disclosure
from voicefed.errors import VoicefedError
from voicefed.federation.consent import RULES_FILE, Proposal
from voicefed.files import parse_toml, read_small
from voicefed.formats import refuse_newer
from voicefed.study import Settings, network_rounds


class RulesError(VoicefedError):
    code = "not_approved"  # until the rules can be read, nothing is


def _fingerprint(text: str) -> str:
    digits = re.sub(r"[\s:-]", "", text.lower())
    if not re.fullmatch("[0-9a-f]{32}", digits):
        raise ValueError("this is not a key's fingerprint, as `voicefed-client studies` shows it")
    return digits


class Standing(Settings):
    """Approval in advance of any study within these limits."""

    until: date
    runs: int = Field(ge=1)  # of all studies together
    sites: dict[str, Annotated[str, AfterValidator(_fingerprint)]]
    min_sites: int = Field(3, ge=2)
    max_rounds: int = Field(50, ge=0)
    quorum: bool = False
    leave_one_site_out: bool = False

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    def objection(self, proposal: Proposal) -> str | None:
        """Why these rules do not cover a proposal, if they do not."""
        study = proposal.study
        known = all(
            self.sites.get(peer.name) == peer.fingerprint.replace("-", "")
            for peer in proposal.roster
        )
        fewest = min(len(proposal.roster), study.training.quorum or len(proposal.roster))
        objections = {
            "they have expired": datetime.now(UTC).date() > self.until,
            "they do not list every site with its key": not known,
            "they allow no quorum": study.training.quorum and not self.quorum,
            f"they need {self.min_sites} sites in every sum": fewest < self.min_sites,
            f"they allow {self.max_rounds} rounds of training": (
                sum(network_rounds(study).values()) > self.max_rounds
            ),
            "they do not allow leave-one-site-out": (
                study.evaluation.leave_one_site_out and not self.leave_one_site_out
            ),
        }
        return next((reason for reason, holds in objections.items() if holds), None)


class Rules(Settings):
    format: Literal[1] = 1
    disclosure: Disclosure = Disclosure()
    approve: Standing | None = None


@lru_cache(1)  # the file is read several times in every round
def _parse(text: str, path: Path) -> Rules:
    settings = parse_toml(text)
    refuse_newer(settings.get("format"), path, RulesError)
    return Rules.model_validate(settings)


def read_rules(folder: Path) -> Rules:
    path = folder / RULES_FILE
    try:
        return _parse(read_small(path), path)
    except FileNotFoundError:
        return Rules()
    except ValidationError as error:
        cause = "; ".join(
            f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].removeprefix('Value error, ')}"
            for problem in error.errors()
        ).replace("Extra inputs are not permitted", "unknown key")
    except ValueError as error:
        cause = str(error)
    raise RulesError(
        f"{path}: cannot read the site's rules: {cause}.\nCorrect the file, with text in straight "
        "quotes, and save it as UTF-8. Until then the site answers nothing."
    )
