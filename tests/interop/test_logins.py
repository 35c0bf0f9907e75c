"""Every client logs in with every mechanism, and nothing is served before that."""

import json
import struct
import time

import pytest
import rdkafka
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from bare_kafka import Api, array, blob, request, string
from by_hand import (
    ACCEPTED,
    AUTHENTICATION_FAILED,
    UNSUPPORTED_MECHANISM,
    WRONG_PASSWORD,
    Wire,
    gets_in,
    scram_fields,
    tls_context,
)
from certificates import Authority
from commands import Commands, numbers
from matrix import driver, running
from nodes import lone_node
from secured import (
    BOTH_CLIENTS,
    MECHANISMS,
    SecureCommands,
    address_of,
    await_log,
    client_properties,
    for_listener,
    inline_users,
    listening,
    start,
    store_user,
    tls_settings,
)

pytestmark = pytest.mark.one_node("test_secure_cluster.py has clusters of its own")

# The SCRAM users have no password for the other hash, so a client cannot mix the two up unseen.
USERS = {"PLAIN": "paula", "SCRAM-SHA-256": "sam", "SCRAM-SHA-512": "sue"}
PASSWORD = "open,sesame=1"
LOGINS = {mechanism: (mechanism, user, PASSWORD) for mechanism, user in USERS.items()}
FAILURE_DELAY_S = 0.2


@pytest.fixture(scope="module")
def authority(module_directory):
    return Authority(module_directory / "ours")


@pytest.fixture(scope="module")
def served(program, module_directory, authority):
    with lone_node(program, module_directory) as node:
        for mechanism in MECHANISMS[1:]:
            store_user(node, USERS[mechanism], PASSWORD, "--mechanism", mechanism)
        settings = tls_settings(authority, authority.issue("node")) | inline_users(paula=PASSWORD)
        settings |= for_listener("STRICT", {"sasl.enabled.mechanisms": "SCRAM-SHA-512"})
        settings |= {"group.initial.rebalance.delay.ms": 0}
        listeners = listening("PLAINTEXT", "SASL_PLAINTEXT", "SASL_SSL", STRICT="SASL_PLAINTEXT")
        start(node, listeners, settings)
        yield node


@pytest.mark.parametrize(
    ("client", "command"),
    [
        pytest.param("java", "log-in", marks=pytest.mark.java),
        pytest.param("kcat", "log-in", marks=pytest.mark.slow),
        pytest.param("confluent-kafka", "log-in", marks=pytest.mark.slow),
        pytest.param("kafka-python", "log-in", marks=pytest.mark.slow),
        ("franz-go", "log-in"),
        pytest.param("sarama", "log-in", marks=pytest.mark.slow),
        ("sarama", "log-in-v0"),
    ],
)
def test_a_client_produces_and_consumes_with_each_mechanism(served, authority, client, command):
    admin = rdkafka.Admin(served)
    with running(*driver(client), command, address_of(served, "SASL_SSL")) as program:
        for login in LOGINS.values():
            [(topic, _)] = admin.create(f"{client}.{command}.{login[0]}")
            program.tell(" ".join([str(authority.certificate), *login, topic]))
        program.finish()
        assert program.lines() == list(USERS.values())


def test_the_commands_work_over_sasl_ssl(served, authority):
    properties = client_properties(authority, LOGINS["SCRAM-SHA-256"])
    del properties["sasl.mechanism"]  # That one is their default.
    millrace = SecureCommands(served, "SASL_SSL", properties)
    topic = millrace.topic(lines=numbers(0, 100))
    assert millrace.run(f"consume {topic} --to-end --group readers") == numbers(0, 100)


@pytest.mark.slow
def test_bench_works_over_sasl_ssl(served, authority):
    properties = client_properties(authority, LOGINS["SCRAM-SHA-512"])
    output = SecureCommands(served, "SASL_SSL", properties).run(
        "bench --duration 1s --warmup 0 --no-probe --json -",
        *("--partitions=2", "--producers=1", "--consumers=1", "--rate=2000"),
    )
    [run] = json.loads(output)["runs"]
    assert min(run["produce"]["records"], run["consume"]["records"]) > 0
    assert run["read_back"]["intact"]
    assert PASSWORD.encode() not in output


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_wrong_password_gets_the_same_answer_as_an_unknown_user(served, authority, mechanism):
    context = tls_context(authority)
    assert gets_in(served, *LOGINS[mechanism], "SASL_SSL", context)
    for user, password in ((USERS[mechanism], "wrong"), (USERS[mechanism], ""), ("eve", PASSWORD)):
        with Wire(served, "SASL_SSL", context) as wire:
            assert wire.log_in(mechanism, user, password) == WRONG_PASSWORD
            assert wire.rest() == b""
    await_log(served, f"it failed to log in as {USERS[mechanism]}")


def test_the_challenge_does_not_tell_whether_a_user_exists(served):
    def challenge(user):
        with Wire(served, "SASL_PLAINTEXT") as wire:
            wire.choose("SCRAM-SHA-256")
            return scram_fields(wire.challenge(user)[1])

    real, unknown, again, other = map(challenge, ("sam", "eve", "eve", "mallory"))
    assert (len(unknown["s"]), unknown["i"]) == (len(real["s"]), real["i"])
    assert unknown["s"] == again["s"] != other["s"]
    assert unknown["r"] != again["r"]


def test_a_stored_password_serves_plain_and_its_own_hash_only(served):
    assert [gets_in(served, each, "sue", PASSWORD) for each in MECHANISMS] == [True, False, True]


def test_one_user_cannot_act_as_another(served):
    with Wire(served, "SASL_PLAINTEXT") as wire:
        wire.choose("PLAIN")
        (error, message), _ = wire.offer(f"sam\0paula\0{PASSWORD}")
        assert (error, wire.rest()) == (AUTHENTICATION_FAILED, b"")
        assert "cannot act as another" in message


def test_a_wrong_bare_token_closes_the_connection(served):
    with Wire(served, "SASL_PLAINTEXT") as wire:
        assert wire.choose("PLAIN", version=0) == (0, MECHANISMS)
        wire.socket.sendall(blob(b"\0paula\0wrong"))
        assert wire.rest() == b""


@pytest.mark.parametrize("command", BOTH_CLIENTS)
def test_a_command_says_that_the_password_is_wrong(served, authority, command):
    properties = client_properties(authority, ("SCRAM-SHA-256", "sam", "not-the-one"))
    error = SecureCommands(served, "SASL_SSL", properties).error(command)
    assert WRONG_PASSWORD[1] in error
    assert "not-the-one" not in error + served.log()


@pytest.mark.parametrize(
    ("listener", "mechanism", "offered", "advice"),
    [
        ("SASL_PLAINTEXT", "DIGEST-MD5", MECHANISMS, "use SCRAM-SHA-256 or SCRAM-SHA-512"),
        ("STRICT", "PLAIN", ["SCRAM-SHA-512"], "sasl.enabled.mechanisms; use SCRAM-SHA-512"),
    ],
    ids=["obsolete", "disabled"],
)
def test_another_mechanism_is_refused_with_advice(served, listener, mechanism, offered, advice):
    with Wire(served, listener) as wire:
        assert wire.choose(mechanism) == (UNSUPPORTED_MECHANISM, offered)
        assert wire.rest() == b""
    await_log(served, advice)


def test_an_oversized_request_is_refused_before_its_body_comes(served):
    with Wire(served, "SASL_PLAINTEXT") as wire:
        wire.socket.sendall(struct.pack(">i", 8 * 1024 + 1))
        assert wire.rest() == b""
    await_log(served, "more than sasl.server.max.receive.size")


def test_asking_for_versions_does_not_keep_a_connection_open(served):
    with Wire(served, "SASL_PLAINTEXT") as wire:
        assert all(wire.api_keys() for _ in range(8))
        assert wire.rest() == b""
    await_log(served, "8 requests without logging in")


def requests_with_effects():
    """They write to `kept`, delete `doomed`, and make `created` and `asked-for`."""
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1024)
    builder.append(0, None, None, b"value", [])
    records = array(string("kept") + array(struct.pack(">i", 0) + blob(bytes(builder.build()))))
    new_topic = string("created") + struct.pack(">ih", 1, 1) + array() + array()
    timeout = struct.pack(">i", 60_000)
    return [
        request(Api.PRODUCE, 7, struct.pack(">hh", -1, -1) + timeout + records),
        request(Api.DELETE_TOPICS, 1, array(string("doomed")) + timeout),
        request(Api.CREATE_TOPICS, 2, array(new_topic) + timeout + b"\0"),
        request(Api.METADATA, 1, array(string("asked-for"))),
    ]


def test_no_other_request_is_served_before_the_login_is_complete(node):
    """It has its own node, since so many refusals would crowd others out of the log."""
    start(node, listening("PLAINTEXT", "SASL_PLAINTEXT"), inline_users(paula=PASSWORD))
    admin = rdkafka.Admin(node)
    [kept], _ = admin.create("kept"), admin.create("doomed")
    with Wire(node, "SASL_PLAINTEXT") as wire:
        others = set(wire.api_keys()) - {
            Api.API_VERSIONS,
            Api.SASL_HANDSHAKE,
            Api.SASL_AUTHENTICATE,
        }
    assert len(others) > 30
    frames = requests_with_effects() + [request(key, 0) for key in sorted(others)]

    for steps in range(3):
        for frame in frames:
            with Wire(node, "SASL_PLAINTEXT") as wire:
                if steps > 0:
                    wire.choose("SCRAM-SHA-256")
                if steps > 1:
                    wire.challenge("paula")
                wire.socket.sendall(frame)
                assert wire.rest() == b"", (steps, frame)
    for frame in requests_with_effects():
        with Wire(node, "SASL_PLAINTEXT") as wire:
            wire.choose("PLAIN")
            wire.socket.sendall(request(Api.SASL_AUTHENTICATE, 1, blob(b"\0paula\0wrong")) + frame)
            wire.rest()
    for key in others:
        await_log(node, f"API key {key} before logging in")
    assert (set(admin.metadata().topics), admin.ends([kept])) == ({"kept", "doomed"}, {kept: 0})

    with Wire(node, "SASL_PLAINTEXT") as wire:
        assert wire.log_in(*LOGINS["PLAIN"]) == ACCEPTED
        for frame in requests_with_effects():
            wire.exchange(frame)
    assert set(admin.metadata().topics) == {"kept", "created", "asked-for"}
    assert admin.ends([kept]) == {kept: 1}


def test_silence_ends_a_connection_only_before_the_login(node, authority):
    settings = tls_settings(authority, authority.issue("hasty")) | inline_users(paula=PASSWORD)
    start(node, listening("SASL_SSL"), settings | {"connections.handshake.timeout.ms": 500})
    context = tls_context(authority)
    with Wire(node, "SASL_SSL", context) as member:
        assert member.log_in(*LOGINS["PLAIN"]) == ACCEPTED
        with Wire(node, "SASL_SSL") as before_tls, Wire(node, "SASL_SSL", context) as before_sasl:
            assert (before_tls.rest(), before_sasl.rest()) == (b"", b"")
        assert member.brokers() == {1: node.address}
    await_log(node, "within connections.handshake.timeout.ms")


@pytest.mark.slow
def test_a_failed_login_waits_for_its_answer(node):
    delay = {"connection.failed.authentication.delay.ms": int(FAILURE_DELAY_S * 1000)}
    start(node, listening("SASL_PLAINTEXT"), delay)
    began = time.monotonic()
    assert not gets_in(node, "PLAIN", "eve", PASSWORD)
    assert time.monotonic() - began >= FAILURE_DELAY_S


@pytest.mark.parametrize("command", BOTH_CLIENTS)
def test_a_command_without_a_login_is_told_of_the_protocol(served, command):
    error = Commands(served.program, address_of(served, "SASL_PLAINTEXT")).error(command)
    assert "security.protocol" in error
