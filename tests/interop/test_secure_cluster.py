"""TLS and a secret between nodes, users that all nodes share, and a closed tree in ZooKeeper."""

import contextlib
import json

import pytest
import rdkafka
from by_hand import ACCEPTED, Wire, gets_in, tls_context
from certificates import Authority
from commands import Commands, numbers
from kazoo.client import KazooClient
from kazoo.exceptions import NoAuthError
from kazoo.security import OPEN_ACL_UNSAFE, make_digest_acl
from node import MORTAL, TIMEOUT_S, flags_for, wait_until
from nodes import ClusterNode, lone_node, start_all, stop_all, zookeeper_in
from secured import (
    MECHANISMS,
    SecureCommands,
    address_of,
    await_log,
    client_properties,
    failure_to_start,
    listening,
    offline,
    start,
    store_user,
    tls_settings,
)

pytestmark = pytest.mark.one_node("test_secure_cluster.py has clusters of its own")

# Every secret here has the word hush in it.
SECRET = "hush-between-the-nodes"
CREDENTIALS = "millrace:hush-zookeeper"
FOUNDER = ("SCRAM-SHA-512", "founder", "hush-founder")
LISTENERS = listening("PLAINTEXT", "SASL_PLAINTEXT", "SASL_SSL", SSL6="SSL")
PROMPT = {
    "durability": "write",
    "group.initial.rebalance.delay.ms": 0,
    "connection.failed.authentication.delay.ms": 0,
    "controlled.shutdown.enable": "false",
    "journal.bypass.bytes": 0,  # So that a record is in its segment at once.
}
CLOSED = [make_digest_acl(*CREDENTIALS.split(":"), all=True)]


@pytest.fixture(scope="module")
def zookeeper(module_directory):
    with zookeeper_in(module_directory) as server:
        yield server


@pytest.fixture(scope="module")
def authority(module_directory):
    return Authority(module_directory / "ours")


@pytest.fixture(scope="module")
def secure(authority):
    """The settings of a node that has everything."""
    return tls_settings(authority, authority.issue("node")) | {
        "security.inter.broker.protocol": "SSL",
        "listener.name.peer.ssl.client.auth": "required",
        "cluster.secret": SECRET,
        "zookeeper.credentials": CREDENTIALS,
    }


@contextlib.contextmanager
def nodes_under(chroot, count, program, directory, zookeeper):
    """Not yet started. Those that are left running must stop cleanly."""
    with contextlib.ExitStack() as stack:
        nodes = []
        for number in range(1, count + 1):
            where = (directory / f"node{number}", number, zookeeper.address() + chroot)
            node = ClusterNode(program, *where, launcher=MORTAL)
            node.flags += flags_for(PROMPT)
            nodes.append(stack.enter_context(contextlib.closing(node)))
        yield nodes
        stop_all([node for node in nodes if node.process])


@pytest.fixture(scope="module")
def nodes(program, module_directory, zookeeper, secure):
    """Node 1 stood alone at first, and got the user FOUNDER then."""
    with nodes_under("/shared/secure", 3, program, module_directory, zookeeper) as nodes:
        with lone_node(program, nodes[0].data_dir.parent) as alone:
            start(alone, [], {})
            Commands(program, alone.address).run("user set founder", stdin=FOUNDER[2].encode())
        for group in (nodes[:1], nodes[1:]):
            start_all(group, *LISTENERS, *flags_for(secure))
        for node in nodes:
            await_brokers(node, len(nodes))
        yield nodes


@pytest.fixture
def pair(program, directory, zookeeper):
    with nodes_under(f"/{directory.name}", 2, program, directory, zookeeper) as nodes:
        yield nodes


def await_brokers(node, count):
    with Wire(node, "PLAINTEXT") as wire:
        wait_until(lambda: len(wire.brokers()) == count, node.log)


def stored(node, topic):
    return b"".join(path.read_bytes() for path in node.data_dir.glob(f"{topic}-0/*.log"))


@contextlib.contextmanager
def session(zookeeper, credentials=None):
    auth_data = [("digest", credentials)] if credentials else None
    with contextlib.closing(KazooClient(zookeeper.address(), auth_data=auth_data)) as client:
        client.start(TIMEOUT_S)
        try:
            yield client
        finally:
            client.stop()


def tree(client, path):
    yield path
    for child in client.get_children(path):
        yield from tree(client, f"{path}/{child}")


def assert_closed(zookeeper, chroot):
    with session(zookeeper, CREDENTIALS) as owner, session(zookeeper) as stranger:
        paths = list(tree(owner, chroot))
        assert len(paths) > 5
        for path in paths:
            assert owner.get_acls(path)[0] == CLOSED, path
            assert b"hush" not in (owner.get(path)[0] or b""), path
            for attempt, *arguments in (
                (stranger.get, path),
                (stranger.get_children, path),
                (stranger.set, path, b"defaced"),
                (stranger.set_acls, path, OPEN_ACL_UNSAFE),
                (stranger.create, f"{path}/planted"),
                *([(stranger.delete, path)] if path != chroot else []),
            ):
                with pytest.raises(NoAuthError):
                    attempt(*arguments)


def test_records_are_replicated_over_tls(nodes, authority):
    millrace = SecureCommands(nodes[1], "SASL_SSL", client_properties(authority, FOUNDER))
    lines = b"".join(b"%d %s\n" % (number, b"x" * 1000) for number in range(3000))
    millrace.run("topic create copied --partitions 3")
    millrace.run("produce copied --partitioner round-robin", stdin=lines)
    read = millrace.run("consume copied --to-end --group readers")
    assert sorted(read.splitlines()) == sorted(lines.splitlines())
    partitions = rdkafka.Admin(nodes[0]).metadata().topics["copied"].partitions.values()
    assert [sorted(partition.isrs) for partition in partitions] == [[1, 2, 3]] * 3
    for node in nodes:
        wait_until(lambda node=node: stored(node, "copied").count(b"x" * 1000) == 1000, node.log)
        assert "hush" not in node.log() + node.metrics()
        assert "anybody who can reach" not in node.log()


@pytest.mark.parametrize("listener", ["PLAINTEXT", "SASL_PLAINTEXT", "SASL_SSL", "SSL6"])
def test_a_client_is_told_of_the_same_listener_on_every_node(nodes, authority, listener):
    expected = {node.id: address_of(node, listener) for node in nodes}
    for node in nodes:
        with Wire(node, listener, tls_context(authority) if "SSL" in listener else None) as wire:
            if "SASL" in listener:
                assert wire.log_in(*FOUNDER) == ACCEPTED
            assert wire.brokers() == expected
            assert wait_until(lambda: wire.coordinator("readers"), node.log) in expected.items()


def await_logins(nodes, user, password, expected):
    def is_known():
        ways = [gets_in(node, way, user, password) for node in nodes for way in MECHANISMS]
        return set(ways) == {expected}

    wait_until(is_known, nodes[0].log)


def test_a_change_of_users_at_one_node_reaches_all(nodes):
    first, second, third = (Commands(node.program, node.address) for node in nodes)
    second.run("user set alice", stdin=b"hush-first")
    await_logins(nodes, "alice", "hush-first", True)
    third.run("user set alice", stdin=b"hush-second")
    await_logins(nodes, "alice", "hush-second", True)
    first.run("user delete alice")
    await_logins(nodes, "alice", "hush-second", False)


@pytest.mark.slow
def test_users_are_changed_in_zookeeper_without_a_broker(program, pair, zookeeper, directory):
    closed = flags_for({"zookeeper.credentials": CREDENTIALS})
    where = [f"--set=zookeeper.connect={zookeeper.address()}/{directory.name}", *closed]

    def user(command, password=b""):
        result = offline(program, command, *where, stdin=password)
        assert result.returncode == 0, result.stderr
        return result.stdout

    user("set early", b"hush-early")
    start_all(pair, *listening("SASL_PLAINTEXT"), *closed)
    await_logins(pair, "early", "hush-early", True)
    user("set late --mechanism SCRAM-SHA-256", b"hush-late")
    user("delete early")
    assert [row["user"] for row in json.loads(user("list --json"))["users"]] == ["late"]
    await_logins(pair, "early", "hush-early", False)
    assert all(gets_in(node, "SCRAM-SHA-256", "late", "hush-late") for node in pair)
    assert_closed(zookeeper, f"/{directory.name}")


def test_the_chroot_is_closed_and_its_parent_is_not(nodes, zookeeper):
    rdkafka.Admin(nodes[0]).create("guarded", 2)
    assert_closed(zookeeper, "/shared/secure")
    with session(zookeeper) as stranger:
        assert stranger.create("/shared/neighbour") == "/shared/neighbour"


@pytest.mark.slow
def test_credentials_close_a_tree_that_was_open(pair, zookeeper, directory):
    def commands():
        return SecureCommands(pair[0], "SASL_PLAINTEXT", client_properties(login=FOUNDER))

    chroot = f"/{directory.name}"
    store_user(pair[0], *FOUNDER[1:])
    for node in pair:
        node.start(*listening("SASL_PLAINTEXT"))
    assert "anybody who can reach ZooKeeper may add users" in pair[0].log()
    assert "anybody who can reach peer.listener may read" in pair[0].log()
    topic = commands().topic("--partitions 1 --replicas 1", numbers(0, 10))
    with session(zookeeper) as stranger:
        assert stranger.get_acls(chroot)[0] == OPEN_ACL_UNSAFE
    stop_all(pair)

    start_all(pair, *listening("SASL_PLAINTEXT"), f"--set=zookeeper.credentials={CREDENTIALS}")
    assert "anybody who can reach ZooKeeper" not in pair[0].log()
    assert commands().run(f"consume {topic} --to-end") == numbers(0, 10)
    assert_closed(zookeeper, chroot)


@pytest.mark.slow
@pytest.mark.parametrize("credentials", ["millrace:hush-mistyped", ""], ids=["wrong", "none"])
def test_other_credentials_get_a_clear_error(nodes, pair, zookeeper, credentials):
    connect = f"{zookeeper.address()}/shared/secure"
    flags = flags_for({"zookeeper.connect": connect, "zookeeper.credentials": credentials})
    log = failure_to_start(pair[0], "--node-id=4", f"--zookeeper={connect}", *flags)
    for error in (log, offline(pair[0].program, "list", *flags).stderr.decode()):
        assert "denies access" in error
        assert "give every node the same zookeeper.credentials" in error
        assert "hush" not in error


@pytest.fixture(scope="module")
def flaws(module_directory, authority):
    """Settings that make a node unfit for the others."""
    foreign = Authority(module_directory / "foreign").issue("stranger")
    return {
        "no secret": {"cluster.secret": ""},
        "another secret": {"cluster.secret": "hush-of-another-cluster"},
        "no TLS": {
            "security.inter.broker.protocol": "PLAINTEXT",
            "ssl.keystore.location": "",
            "listener.name.peer.ssl.client.auth": "none",
        },
        "untrusted": {"ssl.keystore.location": foreign.keystore},
        "another host": {
            "ssl.keystore.location": authority.issue("far", "DNS:far.invalid").keystore
        },
    }


def lead_and_follow(leader, follower):
    """Gives the leader a record that the follower is to copy."""
    await_brokers(leader, 2)
    rdkafka.Admin(leader).place("private", [[leader.id, follower.id]])
    Commands(leader.program, leader.address).run("produce private --acks 1", stdin=b"confidential")
    wait_until(lambda: b"confidential" in stored(leader, "private"), leader.log)


@pytest.mark.parametrize(
    ("flaw", "reason"),
    [
        ("no secret", "the listening node has a secret and the connecting node has none"),
        ("another secret", "the two nodes have different secrets"),
        ("no TLS", "it does not speak TLS"),
        ("untrusted", "its TLS certificate is not trusted"),
    ],
    ids=["no secret", "another secret", "no TLS", "untrusted"],
)
def test_an_unfit_follower_gets_no_records(pair, secure, flaws, flaw, reason):
    leader, follower = pair
    leader.start(*flags_for(secure))
    follower.start(*flags_for(secure | flaws[flaw]))
    lead_and_follow(leader, follower)
    await_log(leader, reason)
    await_log(follower, "cannot fetch from node 1")
    stop_all(pair)
    assert b"confidential" not in stored(follower, "private")
    assert "hush" not in leader.log() + follower.log()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flaw", "reason"),
    [("untrusted", "its TLS certificate is not trusted"), ("another host", "IP address mismatch")],
    ids=["untrusted", "another host"],
)
def test_an_unfit_leader_is_followed_once_its_certificate_is_replaced(
    pair, secure, flaws, directory, flaw, reason
):
    leader, follower = pair
    keystore = directory / "keystore.pem"
    keystore.write_bytes(flaws[flaw]["ssl.keystore.location"].read_bytes())
    leader.start(*flags_for(secure | {"ssl.keystore.location": keystore}))
    follower.start(*flags_for(secure))
    lead_and_follow(leader, follower)
    await_log(follower, reason)
    assert b"confidential" not in stored(follower, "private")
    keystore.write_bytes(secure["ssl.keystore.location"].read_bytes())
    wait_until(lambda: b"confidential" in stored(follower, "private"), follower.log)
