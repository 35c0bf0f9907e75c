"""Authorities and certificates that the openssl command makes, with EC keys, which are quick."""

import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path

LOOPBACK = "IP:127.0.0.1,IP:::1"


def openssl(*arguments):
    """Returns the output."""
    result = subprocess.run(["openssl", *arguments], capture_output=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@dataclass(frozen=True)
class Identity:
    certificate: Path
    key: Path
    keystore: Path  # Both of them, and the certificates of issuers below the root.

    def der(self):
        """The certificate as a TLS peer sees it."""
        return ssl.PEM_cert_to_DER_cert(self.certificate.read_text())

    def encrypted_key(self, password):
        return openssl("pkey", "-in", self.key, "-aes256", "-passout", f"pass:{password}")


class Authority:
    """A root, unless it has a `parent`. Its files, and those that it issues, are in `directory`."""

    def __init__(self, directory, parent=None):
        directory.mkdir()
        self._directory = directory
        extensions = ["basicConstraints=critical,CA:TRUE", "keyUsage=keyCertSign"]
        self._own = self._make("authority", f"/CN={directory.name}", extensions, parent)
        self.certificate = self._own.certificate
        self._chain = self.certificate.read_bytes() + parent._chain if parent else b""

    def issue(self, name, hosts=LOOPBACK):
        """Its subject reads CN=`name`,O=Millrace."""
        extensions = ["basicConstraints=CA:FALSE", f"subjectAltName={hosts}"]
        return self._make(name, f"/O=Millrace/CN={name}", extensions, self)

    def _make(self, name, subject, extensions, issuer):
        made = Identity(*(self._directory / f"{name}.{kind}" for kind in ("crt", "key", "pem")))
        signer = ["-CA", issuer.certificate, "-CAkey", issuer._own.key] if issuer else []
        openssl(
            *("req", "-x509", "-config", "/dev/null", "-days", "2", "-subj", subject, *signer),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"),
            *(word for extension in extensions for word in ("-addext", extension)),
            *("-keyout", made.key, "-out", made.certificate),
        )
        chain = issuer._chain if issuer else b""
        made.keystore.write_bytes(made.certificate.read_bytes() + chain + made.key.read_bytes())
        return made
