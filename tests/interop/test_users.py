"""Where users come from, who may change them, and that their passwords stay out of sight."""

import json

import pytest
import rdkafka
from by_hand import ACCEPTED, Wire, gets_in, tls_context
from certificates import Authority
from clients import java
from commands import Commands
from confluent_kafka.admin import AdminClient, ConfigResource
from node import TIMEOUT_S, flags_for
from nodes import lone_node
from secured import (
    MECHANISMS,
    SecureCommands,
    address_of,
    client_properties,
    failure_to_start,
    for_listener,
    inline_users,
    listening,
    offline,
    start,
    store_user,
    tls_settings,
)

pytestmark = pytest.mark.one_node("test_secure_cluster.py has clusters of its own")

ADMIN = ("SCRAM-SHA-512", "admin", "the-admins-password")
GUEST = ("PLAIN", "guest", "the-guests-password")
PASSWORD = "pässword, with = and spaces"
SIMPLE_LISTENERS = listening("PLAINTEXT", "SASL_PLAINTEXT")


@pytest.fixture(scope="module")
def authority(module_directory):
    return Authority(module_directory / "ours")


@pytest.fixture(scope="module")
def served(program, module_directory, authority):
    with lone_node(program, module_directory) as node:
        store_user(node, *ADMIN[1:])
        settings = tls_settings(authority, authority.issue("node")) | inline_users(guest=GUEST[2])
        settings["ssl.client.auth"] = "requested"
        settings["super.users"] = "User:admin;User:CN=operator,O=Millrace"
        start(node, listening("SASL_PLAINTEXT", "SASL_SSL", "SSL"), settings)
        yield node


@pytest.fixture(scope="module")
def admin(served, authority):
    return SecureCommands(served, "SASL_SSL", client_properties(authority, ADMIN))


def rows(listing, user):
    return [
        (row["mechanism"], row["iterations"]) for row in listing["users"] if row["user"] == user
    ]


def ways_in(node, user, password):
    return [mechanism for mechanism in MECHANISMS if gets_in(node, mechanism, user, password)]


@pytest.mark.slow
def test_users_are_kept_offline_and_online_and_survive_a_kill(node):
    def user(command):
        return offline(node.program, command, "--data-dir", node.data_dir)

    store_user(node, "alice", PASSWORD, "--iterations", "5000")
    store_user(node, "bob", PASSWORD)
    assert user("delete bob").returncode == 0
    assert b"there is no user bob" in user("delete bob").stderr
    listing = json.loads(user("list --json").stdout)
    assert rows(listing, "alice") == [("SCRAM-SHA-256", 5000), ("SCRAM-SHA-512", 5000)]
    assert rows(listing, "bob") == []

    start(node, SIMPLE_LISTENERS, {})
    assert b"reach a running node with --brokers" in user("list").stderr
    Commands(node.program, node.address).run("user set carol", stdin=PASSWORD.encode())
    node.kill()
    start(node, SIMPLE_LISTENERS, {})
    found = [ways_in(node, name, PASSWORD) for name in ("alice", "bob", "carol")]
    assert found == [MECHANISMS, [], MECHANISMS]


def test_a_change_holds_for_the_next_login_and_spares_open_connections(served, admin):
    name = "zoë=a,b/c"  # SCRAM has to escape it.
    admin.run("user set", name, stdin=b"first")
    with Wire(served, "SASL_PLAINTEXT") as early:
        assert early.log_in("SCRAM-SHA-256", name, "first") == ACCEPTED
        admin.run("user set", name, stdin=b"second")
        assert (ways_in(served, name, "first"), ways_in(served, name, "second")) == ([], MECHANISMS)

        admin.run("user delete --mechanism SCRAM-SHA-256", name)
        assert rows(admin.json("user list"), name) == [("SCRAM-SHA-512", 4096)]
        assert ways_in(served, name, "second") == ["PLAIN", "SCRAM-SHA-512"]

        admin.run("user delete", name)
        assert ways_in(served, name, "second") == []
        assert early.brokers()


@pytest.mark.parametrize(
    ("name", "form"), [("unix", "{}\n"), ("windows", "{}\r\n"), ("marked", "\ufeff{}\r\n")]
)
def test_a_password_is_read_without_its_line_end_and_mark(served, admin, name, form):
    admin.run(f"user set {name}", stdin=form.format(PASSWORD).encode())
    assert ways_in(served, name, PASSWORD) == MECHANISMS


@pytest.mark.parametrize(
    "stdin",
    [b"\r\n", b"hunter2\nmore\n", "hunter2".encode("utf-16"), b"hunter2" * 200],
    ids=["empty", "two lines", "UTF-16", "long"],
)
def test_an_unusable_password_is_refused_and_not_repeated(admin, stdin):
    error = admin.error("user set nobody", stdin=stdin, status=2)
    assert "give one line of 1 to 1024 bytes of UTF-8" in error
    assert "hunter2" not in error
    assert rows(admin.json("user list"), "nobody") == []


def test_a_file_gives_the_commands_their_properties(served, admin, directory):
    file = directory / "admin.properties"
    lines = ["# The admin.", *(f"{name}={value}" for name, value in admin.properties.items())]
    file.write_text("\r\n".join(lines), encoding="utf-8-sig")
    millrace = Commands(served.program, admin.address)
    millrace.run(f"user set filed -F {file}", stdin=PASSWORD.encode())
    assert ways_in(served, "filed", PASSWORD) == MECHANISMS
    assert millrace.json(f"topic list -F {file}")["topics"] == []


def test_only_super_users_see_and_change_users(served, admin, authority):
    def through(listener, **who):
        return SecureCommands(served, listener, client_properties(authority, **who))

    operator = authority.issue("operator")
    through("SSL", identity=operator).run("user set hired", stdin=PASSWORD.encode())
    for principal, millrace in {
        "guest": through("SASL_SSL", login=GUEST, identity=operator),  # The login counts.
        "CN=admin,O=Millrace": through("SSL", identity=authority.issue("admin")),
        "ANONYMOUS": through("SSL"),
    }.items():
        refusal = f"User:{principal} is not in super.users"
        assert refusal in millrace.error("user list")
        assert refusal in millrace.error("user set hired", stdin=b"stolen")
    assert ways_in(served, "hired", PASSWORD) == MECHANISMS
    assert "User:CN=operator,O=Millrace at 127.0.0.1 has changed the user hired" in served.log()


@pytest.mark.java
def test_kafkas_tool_adds_describes_and_deletes_a_user(served, authority, directory, classpath):
    file = directory / "admin.properties"
    file.write_text(
        f"security.protocol=SASL_SSL\nsasl.mechanism={ADMIN[0]}\n"
        f"ssl.truststore.type=PEM\nssl.truststore.location={authority.certificate}\n"
        "sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required "
        f'username="{ADMIN[1]}" password="{ADMIN[2]}";\n'
    )

    def configs(*arguments):
        where = ("--bootstrap-server", address_of(served, "SASL_SSL"), "--command-config", file)
        who = ("--entity-type", "users", "--entity-name", "jay")
        tool = "org.apache.kafka.tools.ConfigCommand"
        return java(classpath, tool, *where, *who, *arguments).stdout.decode()

    both = "SCRAM-SHA-256=[iterations=8192,password=beans],SCRAM-SHA-512=[password=beans]"
    configs("--alter", "--add-config", both)
    assert ways_in(served, "jay", "beans") == MECHANISMS
    configs("--alter", "--delete-config", "SCRAM-SHA-512")
    assert ways_in(served, "jay", "beans") == ["PLAIN", "SCRAM-SHA-256"]
    assert configs("--describe").rstrip().endswith("'jay' are SCRAM-SHA-256=iterations=8192")


def test_inline_users_come_from_a_file_written_for_kafka(node, directory):
    file = directory / "server.properties"
    lines = [
        "listener.name.sasl_plaintext.plain.sasl.jaas.config=\\",
        "  org.apache.kafka.common.security.plain.PlainLoginModule required \\",
        '  username="broker" \\',
        '  password="not-a-user" \\',
        '  user_alice="alice-secret" \\',
        f'  user_bob="{PASSWORD}; #";',
    ]
    file.write_text("\r\n".join(lines), encoding="utf-8")
    listeners = listening("SASL_PLAINTEXT", OTHER="SASL_PLAINTEXT")
    start(node, [*listeners, "--config", file], {})
    assert ways_in(node, "alice", "alice-secret") == ["PLAIN"]
    assert ways_in(node, "bob", f"{PASSWORD}; #") == ["PLAIN"]
    assert ways_in(node, "bob", "alice-secret") == ways_in(node, "broker", "not-a-user") == []
    assert not gets_in(node, "PLAIN", "alice", "alice-secret", "OTHER")


@pytest.mark.slow
def test_no_secret_is_shown_or_stored(node, directory, authority):
    """Every secret here has the word hush in it."""
    identity, key = authority.issue("discreet"), directory / "encrypted.key"
    key.write_bytes(identity.encrypted_key("hush-key"))
    settings = tls_settings(authority, identity) | inline_users(inline="hush-inline")
    settings |= for_listener("SASL_SSL", inline_users(own="hush-listener"))
    settings |= {"ssl.key.location": key, "ssl.key.password": "hush-key", "logging.level": "debug"}
    settings |= {"cluster.secret": "hush-between-the-nodes"}
    store_user(node, "stored", "hush-offline")
    start(node, listening("PLAINTEXT", "SASL_PLAINTEXT", "SASL_SSL"), settings)

    Commands(node.program, node.address).run("user set added", stdin=b"hush-online")
    assert ways_in(node, "stored", "hush-offline") == MECHANISMS
    assert ways_in(node, "inline", "hush-inline") == ["PLAIN"]
    assert gets_in(node, "PLAIN", "own", "hush-listener", "SASL_SSL", tls_context(authority))
    assert ways_in(node, "added", "hush-mistyped") == []
    assert ways_in(node, "hush-online", "added") == []  # The two fields, mixed up.

    client = AdminClient(rdkafka.client_settings(node))
    [described] = client.describe_configs([ConfigResource("broker", "1")]).values()
    entries = described.result(TIMEOUT_S)
    for name in ("ssl.key.password", "sasl.jaas.config", "cluster.secret"):
        assert (entries[name].is_sensitive, entries[name].value) == (True, None)
    values = [(one.value, [s.value for s in one.synonyms.values()]) for one in entries.values()]
    assert "hush" not in str(values) + node.metrics()
    node.stop()
    assert "hush" not in node.log()
    files = [path for path in node.data_dir.rglob("*") if path.is_file()]
    assert any(b"stored" in path.read_bytes() for path in files)
    assert [path for path in files if b"hush" in path.read_bytes()] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("sasl.jaas.config", 'PlainLoginModule required user_a="hush'),
        ("sasl.jaas.config", 'OtherLoginModule required password="hush";'),
        ("listener.name.plaintext.sasl.jaas.config", "hush"),
        ("ssl.key.password", "hush" * 100),
        ("ssl.keystore.password", "hush"),
        ("cluster.secret", "hush"),
        ("cluster.secert", "hush"),
        ("zookeeper.credentials", "hush"),
    ],
    ids=lambda text: text[:24],
)
def test_a_refused_setting_is_named_without_its_secret(node, name, value):
    log = failure_to_start(node, *flags_for({name: value}))
    assert name.removeprefix("listener.name.plaintext.") in log
    assert "hush" not in log


def test_plain_takes_the_password_that_was_set_last(program, directory):
    with lone_node(program, directory) as node:
        store_user(node, "ann", "the old one")
        store_user(node, "ann", "the new one", "--mechanism=SCRAM-SHA-512")
        start(node, listening("SASL_PLAINTEXT"), {})
        assert gets_in(node, "PLAIN", "ann", "the new one")
        assert not gets_in(node, "PLAIN", "ann", "the old one")
