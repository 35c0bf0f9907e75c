"""A settings file that was written for Kafka starts a node, however it was saved."""

import re

import pytest
import rdkafka
from clients import kcat
from confluent_kafka.admin import AdminClient, ConfigResource

pytestmark = pytest.mark.one_node("it is about how one process starts")

# The settings that Kafka 4 ships with, but for the id, the ports and two values that we look for.
STOCK = """\
# A comment: with = signs, and a backslash at its end \\
process.roles=broker,controller
node.id=7
controller.quorum.bootstrap.servers=localhost:9093

listeners=PLAINTEXT://127.0.0.1:0,CONTROLLER://:9093
inter.broker.listener.name=PLAINTEXT
advertised.listeners=PLAINTEXT://localhost:9092,CONTROLLER://localhost:9093
controller.listener.names=CONTROLLER
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL
num.network.threads=3
num.io.threads=8
socket.send.buffer.bytes=102400
socket.receive.buffer.bytes=102400
socket.request.max.bytes=104857600
log.dirs=/tmp/kraft-combined-logs
num.partitions=1
num.recovery.threads.per.data.dir=1
offsets.topic.replication.factor=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
log.retention.hours=100
log.segment.bytes=1000000000
log.retention.check.interval.ms=300000
"""


def in_settings(old, new):
    return re.sub(r"^\w.*", lambda line: line[0].replace(old, new), STOCK, flags=re.M)


SAVED = {
    "as it is": STOCK,
    "CRLF": STOCK.replace("\n", "\r\n"),
    "byte-order mark": "\ufeff" + STOCK.partition("\n")[2],
    "stray spaces": " \t" + in_settings("=", " =\t").replace("\n", " \n  ").replace(",", " , "),
    "colons": in_settings("=", ": "),
    "continued lines": in_settings(",", ", \\\r\n    ").rstrip(),
}


@pytest.mark.parametrize("form", SAVED)
def test_it_starts_with_the_same_settings_and_one_warning(node, directory, form):
    config = directory / "server.properties"
    config.write_bytes(SAVED[form].encode())
    node.start("--config", config, "--set=advertised.listeners=")
    assert f"broker 7 at {node.address}" in kcat(node, "-L").decode()

    admin = AdminClient(rdkafka.client_settings(node))
    (answer,) = admin.describe_configs([ConfigResource("broker", "7")]).values()
    settings = {name: entry.value for name, entry in answer.result().items()}
    assert settings["log.retention.ms"] == "360000000"
    assert settings["log.segment.bytes"] == "1000000000"
    assert settings["listener.security.protocol.map"].replace(" ", "").endswith("SASL_SSL:SASL_SSL")
    (warning,) = [line for line in node.log().splitlines() if " warning " in line]
    assert "no effect on Millrace: controller.listener.names, " in warning
    assert warning.endswith(", transaction.state.log.replication.factor")
