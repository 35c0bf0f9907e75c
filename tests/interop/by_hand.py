"""TLS, SASL and a few requests, step by step. A client library would hide the node's answers, and
would never send them out of turn.
"""

import base64
import contextlib
import hashlib
import hmac
import ssl

from bare_kafka import Api, BareConnection, array, blob, string
from node import TIMEOUT_S
from secured import address_of

UNSUPPORTED_MECHANISM = 33
AUTHENTICATION_FAILED = 58
ACCEPTED = (0, "")
WRONG_PASSWORD = (AUTHENTICATION_FAILED, "the user name or the password is wrong")


def tls_context(authority, identity=None, version=None):
    context = ssl.create_default_context(cafile=authority.certificate)
    if identity:
        context.load_cert_chain(identity.keystore)
    if version:
        context.minimum_version = context.maximum_version = version
    return context


def address_in(reply):
    host, port = reply.string(), reply.number(4)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class Wire(BareConnection):
    """A connection to one listener, over TLS if there is a `context`."""

    def __init__(self, node, listener, context=None):
        super().__init__(address_of(node, listener), TIMEOUT_S, context)

    def rest(self):
        """All that the node sends until it closes the connection."""
        data = b""
        with contextlib.suppress(ConnectionResetError, ssl.SSLEOFError):
            while part := self.socket.recv(4096):
                data += part
        return data

    def api_keys(self):
        reply = self.call(Api.API_VERSIONS, 0)
        reply.number(2)
        return [reply.take("h4x")[0] for _ in reply.count()]

    def brokers(self):
        """Each one's address, by its id."""
        reply, found = self.call(Api.METADATA, 1, array()), {}
        for _ in reply.count():
            node_id, address, _rack = reply.number(4), address_in(reply), reply.string()
            found[node_id] = address
        return found

    def coordinator(self, group):
        """Its id and address, or None while there is none."""
        reply = self.call(Api.FIND_COORDINATOR, 0, string(group))
        return None if reply.number(2) else (reply.number(4), address_in(reply))

    def choose(self, mechanism, version=1):
        """The error, and the mechanisms on offer."""
        reply = self.call(Api.SASL_HANDSHAKE, version, string(mechanism))
        return reply.number(2), [reply.string() for _ in reply.count()]

    def offer(self, token):
        """The error with its message, and the node's token."""
        reply = self.call(Api.SASL_AUTHENTICATE, 1, blob(token.encode()))
        return (reply.number(2), reply.string()), reply.read(reply.number(4)).decode()

    def challenge(self, user):
        """SCRAM's first round. Returns its two messages."""
        first = f"n={user.replace('=', '=3D').replace(',', '=2C')},r=nonce"
        verdict, challenge = self.offer(f"n,,{first}")
        assert verdict == ACCEPTED, verdict
        return first, challenge

    def log_in(self, mechanism, user, password):
        """The error with its message."""
        error, offered = self.choose(mechanism)
        assert error == 0, offered
        if mechanism == "PLAIN":
            return self.offer(f"\0{user}\0{password}")[0]
        return self._prove(mechanism.replace("SCRAM-SHA-", "sha"), user, password)

    def _prove(self, digest, user, password):
        first, challenge = self.challenge(user)
        fields = scram_fields(challenge)
        salt, iterations = base64.b64decode(fields["s"]), int(fields["i"])
        salted = hashlib.pbkdf2_hmac(digest, password.encode(), salt, iterations)
        final = f"c=biws,r={fields['r']}"
        transcript = f"{first},{challenge},{final}".encode()
        key = hmac.digest(salted, b"Client Key", digest)
        signature = hmac.digest(hashlib.new(digest, key).digest(), transcript, digest)
        proof = bytes(a ^ b for a, b in zip(key, signature, strict=True))
        verdict, answer = self.offer(f"{final},p={base64.b64encode(proof).decode()}")
        if verdict == ACCEPTED:
            expected = hmac.digest(hmac.digest(salted, b"Server Key", digest), transcript, digest)
            assert base64.b64decode(scram_fields(answer)["v"]) == expected, answer
        return verdict


def scram_fields(message):
    return dict(field.split("=", 1) for field in message.split(","))


def gets_in(node, mechanism, user, password, listener="SASL_PLAINTEXT", context=None):
    with Wire(node, listener, context) as wire:
        verdict = wire.log_in(mechanism, user, password)
        assert verdict in (ACCEPTED, WRONG_PASSWORD), verdict
        return verdict == ACCEPTED and bool(wire.brokers())
