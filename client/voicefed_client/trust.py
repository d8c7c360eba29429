"""TLS to the one coordinator that a site trusts, and what to say when it cannot be reached."""

import ssl
from urllib.request import getproxies, proxy_bypass

import httpx

from voicefed.errors import FederationError
from voicefed.federation.wire import HOLD_SECONDS, Address, Membership

TIMEOUT_SECONDS = 2 * HOLD_SECONDS


class RevokedError(FederationError):
    """Trying again cannot help."""


def tls_context(membership: Membership) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.load_verify_locations(cadata=membership.authority)
    return context


def unreachable(membership: Membership, error: httpx.HTTPError) -> FederationError:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return FederationError(
            f"The certificate at {membership.address} is not that of the coordinator that invited "
            "this site.\nCheck this machine's date, and that no proxy inspects the connection. If "
            "the coordinator was set up anew, ask for a new invitation."
        )
    if isinstance(error, httpx.ProxyError):
        return FederationError(
            f"The proxy refused to connect to {membership.address}: {error}.\nAsk for that host "
            "and port to be allowed, and check the user name and password in HTTPS_PROXY."
        )
    cause = str(error).rstrip(".") or type(error).__name__
    if isinstance(error, httpx.HTTPStatusError):
        cause = f"it answered {error.response.status_code} {error.response.reason_phrase}"
    return FederationError(
        f"Cannot reach the coordinator at {membership.address}: {cause}.\nCheck that "
        "`voicefed-server serve` is running there, and that this machine may connect out to it"
        f"{' through the proxy in HTTPS_PROXY' if proxy_for(membership) else ''}."
    )


def proxy_for(membership: Membership) -> Address | None:
    """The proxy that httpx takes from the environment to reach the coordinator."""
    proxies = getproxies()
    proxy = proxies.get("https") or proxies.get("all")
    if not proxy or proxy_bypass(membership.address):
        return None
    url = httpx.URL(proxy if "://" in proxy else f"http://{proxy}")
    return Address(url.host, url.port or (443 if url.scheme == "https" else 80))


def refusal(membership: Membership, error: httpx.HTTPError) -> FederationError:
    """What to say when a signed call fails."""
    status = isinstance(error, httpx.HTTPStatusError) and error.response.status_code
    if status == httpx.codes.FORBIDDEN:
        return RevokedError(
            f"The coordinator at {membership.address} does not know this site's key: it has been "
            "revoked or replaced.\nTo join again, ask for a new invitation, and give it to "
            "`voicefed-client enroll --replace`."
        )
    if status == httpx.codes.UNAUTHORIZED:
        return FederationError(
            f"This machine's clock is over 5 s ahead of the coordinator's at {membership.address}, "
            "or over 5 minutes behind.\nSet both clocks from a time server."
        )
    return unreachable(membership, error)
