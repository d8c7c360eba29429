"""The coordinator's address and its private certificate authority, which sites pin."""

import ipaddress
import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from pydantic import BaseModel, Field, ValidationError

from voicefed.errors import FederationError
from voicefed.federation.keys import private_pem
from voicefed.federation.service import IDENTITY_FILE
from voicefed.federation.wire import Address
from voicefed.files import write_whole
from voicefed.formats import refuse_newer_json

AUTHORITY_LIFE = timedelta(days=20 * 365)
CERTIFICATE_LIFE = timedelta(days=2 * 365)


class Identity(BaseModel, frozen=True):
    format: Literal[1] = 1
    address: Address
    authority: str  # PEM certificate
    authority_key: str = Field(repr=False)


def create_identity(folder: Path, address: Address) -> None:
    key = ec.generate_private_key(ec.SECP256R1())
    name = _name("voicefed coordinator authority")
    usage = x509.KeyUsage(
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=True,
        encipher_only=False,
        decipher_only=False,
    )
    certificate = (
        _certificate(key, subject=name, issuer=name, life=AUTHORITY_LIFE)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(usage, critical=True)
        .sign(key, hashes.SHA256())
    )
    identity = Identity(
        address=address,
        authority=certificate.public_bytes(serialization.Encoding.PEM).decode(),
        authority_key=private_pem(key).decode(),
    )
    write_whole(folder / IDENTITY_FILE, identity.model_dump_json(indent=2).encode())


def read_identity(folder: Path) -> Identity:
    path = folder / IDENTITY_FILE
    try:
        refuse_newer_json(content := path.read_bytes(), path, FederationError)
        return Identity.model_validate_json(content)
    except FileNotFoundError as error:
        raise FederationError(
            f"{folder}: no coordinator has been set up here.\n"
            "Give its folder with --dir, or make one with `voicefed-server init`."
        ) from error
    except ValidationError:  # its text would quote the key
        raise FederationError(f"{path}: the file is damaged.\nRestore it from a backup.") from None


class ServingCertificate:
    """Issued at each start, and again when half of its life is over. Sites notice neither."""

    def __init__(self, identity: Identity, folder: Path) -> None:
        self._identity, self._folder = identity, folder
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.minimum_version = ssl.TLSVersion.TLSv1_3
        self._due = datetime.now(UTC)
        self.renew_if_due()

    def renew_if_due(self) -> None:
        if datetime.now(UTC) >= self._due:
            due = datetime.now(UTC) + CERTIFICATE_LIFE / 2
            chain = self._folder / "serving.pem"  # `ssl` loads keys only from files
            write_whole(chain, _issue(self._identity))
            self.context.load_cert_chain(chain)
            chain.unlink()
            self._due = due


def _issue(identity: Identity) -> bytes:
    """A new private key and its certificate, as PEM."""
    authority = x509.load_pem_x509_certificate(identity.authority.encode())
    signer = serialization.load_pem_private_key(identity.authority_key.encode(), None)
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    host: x509.GeneralName
    try:
        host = x509.IPAddress(ipaddress.ip_address(identity.address.host))
    except ValueError:
        host = x509.DNSName(identity.address.host)
    key = ec.generate_private_key(ec.SECP256R1())
    signer_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    subject = _name("voicefed coordinator")
    certificate = (
        _certificate(key, subject=subject, issuer=authority.subject, life=CERTIFICATE_LIFE)
        .add_extension(x509.SubjectAlternativeName([host]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(signer_id, critical=False)
        .sign(signer, hashes.SHA256())
    )
    return private_pem(key) + certificate.public_bytes(serialization.Encoding.PEM)


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _certificate(
    key: ec.EllipticCurvePrivateKey, *, subject: x509.Name, issuer: x509.Name, life: timedelta
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return x509.CertificateBuilder(
        issuer_name=issuer,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=1),  # a site's clock may be behind
        not_valid_after=now + life,
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
