"""A certificate for comparisons over TLS."""

import subprocess
from pathlib import Path


def self_signed(directory: Path) -> Path:
    """Returns a PEM file with a key and a certificate for 127.0.0.1, which is its own authority."""
    path = directory / "loopback.pem"
    command = ["openssl", "req", "-x509", "-nodes", "-days=2", "-subj=/CN=loopback"]
    command += ["-newkey=ec", "-pkeyopt=ec_paramgen_curve:P-256", "-keyout=-", "-out=-"]
    command += ["-addext=subjectAltName=IP:127.0.0.1"]
    path.write_bytes(subprocess.run(command, capture_output=True, check=True).stdout)
    return path


def tls_settings(pem: Path) -> dict[str, str]:
    """They make the listener called PLAINTEXT speak TLS, in Millrace and in Kafka."""
    return {
        "listener.security.protocol.map": "PLAINTEXT:SSL,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "PLAINTEXT",
        **{f"ssl.{store}.type": "PEM" for store in ("keystore", "truststore")},
        **{f"ssl.{store}.location": str(pem) for store in ("keystore", "truststore")},
    }


def tls_flags(pem: Path) -> list[str]:
    """For `millrace bench`."""
    return ["-X", "security.protocol=SSL", "-X", f"ssl.ca.location={pem}"]
