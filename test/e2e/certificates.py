"""A certificate authority for tests."""

import ipaddress
from datetime import datetime, timedelta, timezone
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


class Authority:
    def __init__(self, folder: Path, name: str = "authority") -> None:
        self.folder, self.name = folder, name
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.file = folder / f"{name}.pem"
        signs_certificates = x509.KeyUsage(
            True, False, False, False, False, True, True, False, False
        )
        self.file.write_bytes(
            self._sign(name, self.key, x509.BasicConstraints(True, None), signs_certificates)
        )

    def issue(self, name: str) -> tuple[Path, Path]:
        """The files of a certificate for this machine, and of its key."""
        key = ec.generate_private_key(ec.SECP256R1())
        hosts = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
        certificate_file, key_file = self.folder / f"{name}.crt", self.folder / f"{name}.key"
        certificate_file.write_bytes(self._sign(name, key, x509.SubjectAlternativeName(hosts)))
        key_file.write_bytes(
            key.private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.PKCS8,
                serialization.NoEncryption(),
            )
        )
        return certificate_file, key_file

    def _sign(self, name: str, key: ec.EllipticCurvePrivateKey, *uses: x509.ExtensionType) -> bytes:
        now, day = datetime.now(timezone.utc), timedelta(days=1)
        builder = x509.CertificateBuilder(
            _name(self.name),
            _name(name),
            key.public_key(),
            x509.random_serial_number(),
        )
        builder = builder.not_valid_before(now - day).not_valid_after(now + day)
        for extension in (
            *uses,
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()),
        ):
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return builder.sign(self.key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
