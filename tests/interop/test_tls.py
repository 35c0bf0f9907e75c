"""Versions, cipher suites, whom each side trusts, and the files that all this comes from."""

import random
import ssl
from ssl import TLSVersion
from types import SimpleNamespace

import pytest
import rdkafka
from bare_kafka import Api, request
from by_hand import Wire, tls_context
from certificates import Authority
from node import TIMEOUT_S, flags_for
from nodes import lone_node
from secured import (
    BOTH_CLIENTS,
    SecureCommands,
    address_of,
    await_log,
    client_properties,
    failure_to_start,
    for_listener,
    listening,
    start,
    tls_settings,
)

pytestmark = pytest.mark.one_node("test_secure_cluster.py has clusters of its own")

KEY_PASSWORD = "unlock the key"
BYTE_ORDER_MARK = b"\xef\xbb\xbf"


@pytest.fixture(scope="module")
def authority(module_directory):
    return Authority(module_directory / "ours")


@pytest.fixture(scope="module")
def foreign(module_directory):
    return Authority(module_directory / "foreign")


@pytest.fixture(scope="module")
def identity(authority):
    return authority.issue("node")


@pytest.fixture(scope="module")
def member(authority):
    return authority.issue("member")


@pytest.fixture(scope="module")
def stranger(foreign):
    return foreign.issue("stranger")


@pytest.fixture(scope="module")
def served(program, module_directory, authority, identity):
    def written(name, content):
        (module_directory / name).write_bytes(content)
        return module_directory / name

    def rewritten(name, change):
        return {
            "ssl.keystore.location": written(f"{name}.pem", change(identity.keystore.read_bytes())),
            "ssl.truststore.location": written(name, change(authority.certificate.read_bytes())),
            "ssl.client.auth": "required",
        }

    key, certificate = identity.key.read_bytes(), identity.certificate.read_bytes()
    encrypted = written("encrypted.pem", identity.encrypted_key(KEY_PASSWORD) + certificate)
    chained = Authority(module_directory / "intermediate", authority).issue("chained")
    suites = "TLS_CHACHA20_POLY1305_SHA256,TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"
    own = {
        "SSL": {},
        "REQUIRED": {"ssl.client.auth": "required"},
        "REQUESTED": {"ssl.client.auth": "requested"},
        "OLD": {"ssl.enabled.protocols": "TLSv1.2"},
        "NEW": {"ssl.enabled.protocols": "TLSv1.3"},
        "SUITES": {"ssl.cipher.suites": suites},
        "ELSEWHERE": {"ssl.keystore.location": authority.issue("far", "DNS:far.invalid").keystore},
        "CHAINED": {"ssl.keystore.location": chained.keystore},
        "ENCRYPTED": {"ssl.keystore.location": encrypted, "ssl.key.password": KEY_PASSWORD},
        "APART": {
            "ssl.keystore.location": identity.certificate,
            "ssl.key.location": written("apart.key", BYTE_ORDER_MARK + key),
        },
        "CRLF": rewritten("crlf", lambda text: text.replace(b"\n", b"\r\n")),
        "MARKED": rewritten("marked", lambda text: BYTE_ORDER_MARK + text),
    }
    settings = tls_settings(authority, identity)
    for name, values in own.items():
        settings |= for_listener(name, values)
    with lone_node(program, module_directory) as node:
        start(node, listening(**dict.fromkeys(own, "SSL")), settings)
        yield node


def talk(node, listener, context):
    """Makes a request, and returns what the two sides have agreed on."""
    with Wire(node, listener, context) as wire:
        assert wire.brokers() == {1: address_of(node, listener)}
        suite, tls = wire.socket.cipher()[0], wire.socket
        return SimpleNamespace(version=tls.version(), suite=suite, der=tls.getpeercert(True))


def alert(node, listener, context):
    """Why the node refuses. With TLS 1.3 it says so only after the client's handshake is over."""
    with pytest.raises(ssl.SSLError) as failure, Wire(node, listener, context) as wire:
        wire.socket.recv(1)
    return failure.value.reason


@pytest.mark.parametrize(
    ("version", "name", "only", "without"),
    [(TLSVersion.TLSv1_2, "TLSv1.2", "OLD", "NEW"), (TLSVersion.TLSv1_3, "TLSv1.3", "NEW", "OLD")],
    ids=["1.2", "1.3"],
)
def test_a_version_is_spoken_unless_it_is_left_out(served, authority, version, name, only, without):
    context = tls_context(authority, version=version)
    assert talk(served, "SSL", context).version == name
    assert talk(served, only, tls_context(authority)).version == name
    assert alert(served, without, context) == "TLSV1_ALERT_PROTOCOL_VERSION"


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion.TLSv1_1 is deprecated")
def test_tls_1_1_is_refused(served, authority):
    context = tls_context(authority, version=TLSVersion.TLSv1_1)
    context.set_ciphers("ALL:@SECLEVEL=0")
    assert alert(served, "SSL", context) == "TLSV1_ALERT_PROTOCOL_VERSION"


def test_only_the_named_cipher_suites_are_used(served, authority):
    assert talk(served, "SUITES", tls_context(authority)).suite == "TLS_CHACHA20_POLY1305_SHA256"
    context = tls_context(authority, version=TLSVersion.TLSv1_2)
    assert talk(served, "SUITES", context).suite == "ECDHE-ECDSA-AES128-GCM-SHA256"
    context.set_ciphers("ECDHE-ECDSA-AES256-GCM-SHA384")
    assert talk(served, "SSL", context).suite == "ECDHE-ECDSA-AES256-GCM-SHA384"
    assert alert(served, "SUITES", context) == "SSLV3_ALERT_HANDSHAKE_FAILURE"


def test_cbc_suites_are_refused_by_default(served, authority):
    context = tls_context(authority, version=TLSVersion.TLSv1_2)
    context.set_ciphers("ECDHE-ECDSA-AES128-SHA256:ECDHE-ECDSA-AES256-SHA")
    assert alert(served, "SSL", context) == "SSLV3_ALERT_HANDSHAKE_FAILURE"


@pytest.mark.parametrize("listener", ["CHAINED", "ENCRYPTED", "APART", "CRLF", "MARKED"])
def test_each_form_of_the_files_is_read(served, authority, identity, member, listener):
    shown = talk(served, listener, tls_context(authority, member)).der
    assert (shown == identity.der()) == (listener != "CHAINED")


@pytest.mark.parametrize("version", [TLSVersion.TLSv1_2, TLSVersion.TLSv1_3], ids=["1.2", "1.3"])
def test_a_client_certificate_must_be_trusted(served, authority, member, stranger, version):
    trusted, untrusted, bare = (
        tls_context(authority, it, version) for it in (member, stranger, None)
    )
    for listener in ("REQUIRED", "REQUESTED"):
        talk(served, listener, trusted)
        assert alert(served, listener, untrusted) == "TLSV1_ALERT_UNKNOWN_CA"
        await_log(served, f"to {listener}: its TLS certificate is not trusted")
    talk(served, "REQUESTED", bare)
    missing = ("SSLV3_ALERT_HANDSHAKE_FAILURE", "TLSV13_ALERT_CERTIFICATE_REQUIRED")
    assert alert(served, "REQUIRED", bare) in missing
    await_log(served, "did not return a certificate")


def test_a_command_says_that_its_certificate_is_missing(served, authority):
    error = SecureCommands(served, "REQUIRED", client_properties(authority)).error("user list")
    assert "certificate required" in error


@pytest.mark.parametrize("command", BOTH_CLIENTS)
def test_a_command_refuses_an_untrusted_node(served, foreign, command):
    error = SecureCommands(served, "SSL", client_properties(foreign)).error(command)
    assert "certificate is not trusted" in error or "certificate verify failed" in error


@pytest.mark.parametrize("command", BOTH_CLIENTS)
def test_a_command_refuses_another_hosts_certificate(served, authority, command):
    millrace = SecureCommands(served, "ELSEWHERE", client_properties(authority))
    error = millrace.error(command)
    assert "address mismatch" in error or "certificate verify failed" in error
    millrace.properties["ssl.endpoint.identification.algorithm"] = "none"
    assert millrace.json(command)[f"{command.split()[0]}s"] == []


def test_a_plaintext_client_gets_no_answer_from_a_tls_port(served):
    with Wire(served, "SSL") as wire:
        wire.socket.sendall(request(Api.API_VERSIONS, 0))
        assert wire.rest()[:1] in (b"", b"\x15")  # At most an alert.
    await_log(served, "to SSL: it does not speak TLS")


def test_a_start_with_unusable_files_names_the_fix(node, directory, identity, stranger):
    encrypted = directory / "encrypted.key"
    encrypted.write_bytes(identity.encrypted_key(KEY_PASSWORD))
    for settings, complaint in (
        ({"ssl.keystore.location": directory / "missing.pem"}, "missing.pem: No such file"),
        ({"ssl.key.location": stranger.key}, "it must be the certificate's"),
        ({"ssl.key.location": encrypted}, "ssl.key.password"),
        ({"ssl.key.location": encrypted, "ssl.key.password": "not-the-one"}, "ssl.key.password"),
        ({"ssl.client.auth": "required"}, "set ssl.truststore.location"),
        ({"ssl.cipher.suites": "TLS_ROT13"}, "OpenSSL has no TLS_ROT13"),
    ):
        flags = flags_for({"ssl.keystore.location": identity.keystore} | settings)
        log = failure_to_start(node, *listening("SSL"), *flags)
        assert complaint in log
        assert "not-the-one" not in log


def test_the_next_connection_gets_a_replaced_certificate(node, directory, authority, identity):
    keystore, draft = directory / "keystore.pem", directory / "draft.pem"
    keystore.write_bytes(identity.keystore.read_bytes())
    start(node, listening("SSL"), {"ssl.keystore.location": keystore})
    context, renewed = tls_context(authority), authority.issue("renewed")

    def shown():
        return {talk(node, "SSL", context).der for _shard in range(2)}

    with Wire(node, "SSL", context) as early:
        draft.write_bytes(renewed.keystore.read_bytes())
        draft.replace(keystore)
        assert shown() == {renewed.der()}

        mismatched = identity.certificate.read_bytes() + renewed.key.read_bytes()
        for broken in (identity.keystore.read_bytes()[:200], mismatched):
            keystore.write_bytes(broken)
            assert shown() == {renewed.der()}
        keystore.unlink()
        assert shown() == {renewed.der()}

        keystore.write_bytes(identity.keystore.read_bytes())
        assert shown() == {identity.der()}
        assert early.brokers() == {1: node.address}
    node.stop()
    assert node.log().count("going on with the TLS files as they were") == 3
    assert node.log().count("reloaded the TLS files") == 2


def test_replaced_authorities_judge_the_next_connection(
    node, directory, authority, foreign, identity, member, stranger
):
    trusted = directory / "trusted.pem"
    trusted.write_bytes(authority.certificate.read_bytes())
    settings = {"ssl.truststore.location": trusted, "ssl.client.auth": "required"}
    start(node, listening("SSL"), tls_settings(authority, identity) | settings)
    with Wire(node, "SSL", tls_context(authority, member)) as early:
        assert early.brokers()
        trusted.write_bytes(foreign.certificate.read_bytes())
        talk(node, "SSL", tls_context(authority, stranger))
        assert alert(node, "SSL", tls_context(authority, member)) == "TLSV1_ALERT_UNKNOWN_CA"
        assert early.brokers()


def test_megabytes_come_back_intact_from_memory_and_from_files(node, authority, identity):
    chance = random.Random(1)
    # Around the size of a TLS record, and far to either side.
    sizes = [1, 100, 16_383, 16_384, 16_385, 70_000, 900_000] * 6
    values = [chance.randbytes(size) for size in sizes]
    properties = client_properties(authority)

    def read_back():
        found = []
        with rdkafka.consumer(node, [("large", 0)], properties) as consumer:
            while len(found) < len(values) and (message := consumer.poll(TIMEOUT_S)):
                assert not message.error()
                found.append(message.value())
        return found == values

    start(node, listening("SSL"), tls_settings(authority, identity))
    producer = rdkafka.producer(node, properties)
    for value in values:
        producer.produce("large", value)
    assert producer.flush(TIMEOUT_S) == 0
    assert read_back()

    node.stop()
    start(node, listening("SSL"), tls_settings(authority, identity) | {"tail.cache.bytes": 0})
    assert read_back()
