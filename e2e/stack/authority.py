"""A CA like an older EKS cluster's: neither it nor what it signs has a key identifier."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def write_certificates(folder):
    """Write ca.crt, and server.crt and server.key for 127.0.0.1."""
    ca_key, server_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    addresses = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    for file, name, key, extension in (
        ("ca.crt", "kubernetes", ca_key, x509.BasicConstraints(ca=True, path_length=None)),
        ("server.crt", "kube-apiserver", server_key, addresses),
    ):
        certificate = (
            x509.CertificateBuilder()
            .subject_name(x509.Name.from_rfc4514_string(f"CN={name}"))
            .issuer_name(x509.Name.from_rfc4514_string("CN=kubernetes"))
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(datetime.now(UTC) - timedelta(days=1))
            .not_valid_after(datetime.now(UTC) + timedelta(days=365))
            .add_extension(extension, critical=key is ca_key)
            .sign(ca_key, hashes.SHA256())
        )
        (folder / file).write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    (folder / "server.key").write_bytes(
        server_key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
    )


def trusting(folder):
    """A client's context for that CA, on any Python."""
    context = ssl.create_default_context(cafile=folder / "ca.crt")
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
