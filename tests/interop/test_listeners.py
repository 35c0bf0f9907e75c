"""Several listeners on one node: each has its own protocol, and tells of its own address."""

import re

import pytest
import rdkafka
from by_hand import ACCEPTED, Wire, tls_context
from certificates import Authority
from node import TIMEOUT_S, wait_until
from nodes import lone_node
from secured import (
    PROTOCOLS,
    address_of,
    client_properties,
    for_listener,
    inline_users,
    listening,
    start,
    tls_settings,
)

pytestmark = pytest.mark.one_node("test_secure_cluster.py has clusters of its own")

LOGIN = ("PLAIN", "paula", "open-sesame")
LISTENERS = {f"{protocol}{family}": protocol for protocol in PROTOCOLS for family in "46"}
# A network with nothing but its own loopback, where a wildcard address exposes nothing.
ISOLATED = (
    *("unshare", "--user", "--map-root-user", "--net"),
    *("sh", "-c", 'ip link set lo up && exec "$@"', "sh"),
)


@pytest.fixture(scope="module")
def authority(module_directory):
    return Authority(module_directory / "ours")


@pytest.fixture(scope="module")
def settings(authority):
    return tls_settings(authority, authority.issue("node")) | inline_users(paula=LOGIN[2])


@pytest.fixture(scope="module")
def served(program, module_directory, settings):
    with lone_node(program, module_directory) as node:
        advertised = {"advertised.listeners": "OUTSIDE://gateway.invalid:19092"}
        start(node, listening(**LISTENERS, OUTSIDE="PLAINTEXT"), settings | advertised)
        yield node


@pytest.mark.parametrize("listener", LISTENERS)
def test_a_client_is_told_the_address_of_its_own_listener(served, authority, listener):
    address = address_of(served, listener)
    assert address.startswith("[::1]:" if listener.endswith("6") else "127.0.0.1:")
    with Wire(served, listener, tls_context(authority) if "SSL" in listener else None) as wire:
        if "SASL" in listener:
            assert wire.log_in(*LOGIN) == ACCEPTED
        assert wire.brokers() == {1: address}
        assert wait_until(lambda: wire.coordinator("readers"), served.log) == (1, address)


def test_an_advertised_address_replaces_that_of_its_listener(served):
    with Wire(served, "OUTSIDE") as wire:
        assert wire.brokers() == {1: "gateway.invalid:19092"}


@pytest.mark.slow
def test_all_listeners_lead_to_the_same_topics(served, authority):
    """Not with the commands: Debian's librdkafka cannot match an IPv6 address to a certificate."""
    partitions = rdkafka.Admin(served).create("shared")
    for listener in LISTENERS:
        tls, login = "SSL" in listener and authority, "SASL" in listener and LOGIN
        way = client_properties(tls, login) | {"bootstrap.servers": address_of(served, listener)}
        producer = rdkafka.producer(served, way)
        producer.produce("shared", listener)
        assert producer.flush(TIMEOUT_S) == 0
    values = [message.value().decode() for message in rdkafka.read_all(served, partitions)]
    assert values == list(LISTENERS)


@pytest.mark.slow
def test_the_start_warns_of_each_listener_that_is_open_to_the_network(program, directory, settings):
    exposed = [*PROTOCOLS, "MUTUAL", "OPTIONAL", "HASHED"]
    addresses = [f"{name}://0.0.0.0:0" for name in exposed] + ["LOCAL://127.0.0.1:0"]
    protocols = "MUTUAL:SSL,OPTIONAL:SSL,HASHED:SASL_PLAINTEXT,LOCAL:PLAINTEXT"
    own = {"listener.security.protocol.map": protocols}
    own |= for_listener("MUTUAL", {"ssl.client.auth": "required"})
    own |= for_listener("OPTIONAL", {"ssl.client.auth": "requested"})
    own |= for_listener("HASHED", {"sasl.enabled.mechanisms": "SCRAM-SHA-256"})
    with lone_node(program, directory, ISOLATED) as node:
        start(node, ["--listen", ",".join(addresses)], settings | own)
    assert dict(re.findall(r"the listener (\w+) on \S+ ([\w ]+)", node.log())) == {
        "PLAINTEXT": "has no authentication",
        "SSL": "has no authentication",
        "OPTIONAL": "has no authentication",
        "SASL_PLAINTEXT": "takes PLAIN passwords unencrypted",
    }
