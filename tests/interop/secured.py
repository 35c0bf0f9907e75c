"""Nodes with TLS, SASL and several listeners, and what their clients need to get in."""

import re
import subprocess

import pytest
from commands import Commands
from node import TIMEOUT_S, flags_for, wait_until

MECHANISMS = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]
PROTOCOLS = ["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]
# A command with our own client, and one with librdkafka, which tries again before it gives up.
BOTH_CLIENTS = ["user list", pytest.param("topic list", marks=pytest.mark.slow)]


def listening(*protocols, **named):
    """Flags for listeners on free ports. One whose name ends in 6 is on IPv6's loopback."""
    every = {protocol: protocol for protocol in protocols} | named
    addresses = [f"{name}://{'[::1]' if name.endswith('6') else '127.0.0.1'}:0" for name in every]
    pairs = ",".join(f"{name}:{protocol}" for name, protocol in every.items())
    return ["--listen", ",".join(addresses), f"--set=listener.security.protocol.map={pairs}"]


def for_listener(name, settings):
    return {f"listener.name.{name.lower()}.{key}": value for key, value in settings.items()}


def tls_settings(authority, identity):
    return {
        "ssl.keystore.location": identity.keystore,
        "ssl.truststore.location": authority.certificate,
    }


def inline_users(**passwords):
    users = " ".join(f'user_{name}="{password}"' for name, password in passwords.items())
    module = "org.apache.kafka.common.security.plain.PlainLoginModule"
    return {"sasl.jaas.config": f"{module} required {users};"}


def start(node, listeners, settings):
    quick = {"num.partitions": 1, "connection.failed.authentication.delay.ms": 0}
    node.start("--durability=write", *listeners, *flags_for(quick | settings))


def failure_to_start(node, *arguments):
    """The log of a start that must fail."""
    node.launch(*arguments)
    status = node.process.wait(TIMEOUT_S)
    node.process = None
    assert status > 0, node.log()
    return node.log()


def address_of(node, listener):
    return re.search(rf"the listener {listener} speaks \w+ on (\S+)", node.log())[1]


def await_log(node, text):
    wait_until(lambda: text in node.log(), lambda: f"{text!r} is not in:\n{node.log()}")


def offline(program, command, *arguments, stdin=b""):
    """Runs `millrace user`, with no broker."""
    line = [program, "user", *command.split(), *arguments]
    return subprocess.run(line, input=stdin, capture_output=True, timeout=TIMEOUT_S)


def store_user(node, name, password, *options):
    """Before the node starts."""
    where = ("--data-dir", node.data_dir)
    result = offline(node.program, "set", name, *where, *options, stdin=password.encode())
    assert result.returncode == 0, result.stderr


def client_properties(authority=None, login=None, identity=None):
    """By librdkafka's names. `login` is a mechanism, a user and a password."""
    protocol = ("SASL_" if login else "") + ("SSL" if authority else "PLAINTEXT")
    properties = {"security.protocol": protocol}
    if authority:
        properties["ssl.ca.location"] = str(authority.certificate)
    if login:
        properties |= zip(("sasl.mechanism", "sasl.username", "sasl.password"), login, strict=True)
    if identity:
        properties["ssl.certificate.location"] = str(identity.certificate)
        properties["ssl.key.location"] = str(identity.key)
    return properties


class SecureCommands(Commands):
    """The client commands, aimed at one listener, with `properties` as -X flags."""

    def __init__(self, node, listener, properties):
        super().__init__(node.program, address_of(node, listener))
        self.properties = properties

    def line(self, command, *arguments):
        flags = [f"-X{name}={value}" for name, value in self.properties.items()]
        return super().line(command, *arguments, *flags)
