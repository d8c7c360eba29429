"""A team's settings: where its dashboard is, who signs people in, and who has which role."""

import ipaddress
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AnyHttpUrl, BaseModel, Field, SecretStr, ValidationError

from voicefed.errors import VoicefedError
from voicefed.files import TOML_FIX, read_toml, reading
from voicefed.formats import refuse_newer

Role = Literal["viewer", "coordinator"]

LOOPBACK = "127.0.0.1"
SECRET_COMMAND = "python -c 'import secrets; print(secrets.token_urlsafe())'"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def _protected(url: AnyHttpUrl) -> AnyHttpUrl:
    if url.scheme != "https" and not is_loopback(url.host or ""):
        raise ValueError("it must start with https://")
    return url


def _bare(url: AnyHttpUrl) -> AnyHttpUrl:
    if url.path != "/" or url.query or url.fragment or url.username or url.password:
        raise ValueError("it must end after the host or port, as https://voice.example.org does")
    return url


def _email(text: str) -> str:
    # Only ASCII: lowering the case of other letters could turn one person's address into another's.
    if not (text.isascii() and re.fullmatch(r"[^@\s*,;<>]+@[^@\s*,;<>]+", text.strip())):
        raise ValueError("it must be one whole e-mail address, in ASCII")
    return text.strip().lower()


def _given(secret: SecretStr) -> SecretStr:
    if not secret.get_secret_value():
        raise ValueError("it is empty; the provider shows it when a client is registered")
    return secret


def _unguessable(secret: SecretStr) -> SecretStr:
    text = secret.get_secret_value()
    if len(text) < 32 or len(set(text)) < 10:
        raise ValueError(f"it must be 32 or more random characters, as from {SECRET_COMMAND}")
    return secret


ProtectedUrl = Annotated[AnyHttpUrl, AfterValidator(_protected)]
Emails = tuple[Annotated[str, AfterValidator(_email)], ...]


class Provider(BaseModel, frozen=True, extra="forbid"):
    metadata_url: ProtectedUrl
    client_id: str = Field(min_length=1)
    client_secret: Annotated[SecretStr, AfterValidator(_given)]


class Team(BaseModel, frozen=True, extra="forbid"):
    format: Literal[1] = 1
    address: Annotated[ProtectedUrl, AfterValidator(_bare)]
    cookie_secret: Annotated[SecretStr, AfterValidator(_unguessable)]
    login_hours: float = Field(12, gt=0, le=720)
    coordinators: Emails = ()
    viewers: Emails = ()
    provider: Provider

    @property
    def origin(self) -> str:
        """As a browser writes it: in lower case, and without a default port."""
        return str(self.address).removesuffix("/")

    def role_of(self, claims: Mapping[str, Any]) -> Role | None:
        """Many providers let anyone type in any address, so an unverified one gives no role."""
        email, verified = claims.get("email"), claims.get("email_verified")
        if not (isinstance(email, str) and email.isascii()) or verified not in (True, "true"):
            return None
        if email.lower() in self.coordinators:
            return "coordinator"
        return "viewer" if email.lower() in self.viewers else None

    def streamlit_secrets(self) -> dict[str, Any]:
        return {
            "auth": {
                "redirect_uri": f"{self.origin}/oauth2callback",
                "cookie_secret": self.cookie_secret.get_secret_value(),
                "server_metadata_url": str(self.provider.metadata_url),
                "client_id": self.provider.client_id,
                "client_secret": self.provider.client_secret.get_secret_value(),
            }
        }


def read_team(path: Path) -> Team:
    """No error here repeats a value, which could be a secret."""
    with reading(path, "the team's settings", TOML_FIX):
        settings = read_toml(path, secret=True)
    refuse_newer(settings.get("format"), path)
    try:
        return Team.model_validate(settings)
    except ValidationError as error:
        problems = (
            f"{path}: {'.'.join(map(str, each['loc']))}: {each['msg']}.".replace(
                "Value error, ", ""
            )
            for each in error.errors()
        )
        fix = "Correct the file; docs/dashboard-access.md lists its keys."
        raise VoicefedError("\n".join([*problems, fix])) from None


def require_safe_host(host: str, team: Team | None) -> None:
    if host != LOOPBACK and (team is None or team.address.scheme != "https"):
        raise VoicefedError(
            f"cannot listen on {host}: a host other than {LOOPBACK} needs sign-in and TLS.\n"
            "Give --team a file with an https address, and put a reverse proxy at that address."
        )
