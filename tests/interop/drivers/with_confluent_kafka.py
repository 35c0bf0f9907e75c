import sys

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import (
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)
from lines import (
    GROUP,
    INTERVAL_MS,
    TOPIC,
    batches,
    input_has_ended,
    logins,
    print_record,
    rdkafka_settings,
)


def check(error, _message=None):
    if error:
        raise KafkaException(error)


def produce(settings):
    producer = Producer(settings)
    for batch in batches():
        for key, value, headers in batch:
            producer.produce(TOPIC, value, key, headers=headers, on_delivery=check)
        producer.flush()


def consume_with(settings):
    ours = {
        "group.id": GROUP,
        "auto.offset.reset": "earliest",
        "auto.commit.interval.ms": INTERVAL_MS,
    }
    with Consumer(settings | ours) as consumer:
        consumer.subscribe([TOPIC])
        while not input_has_ended():
            if (message := consumer.poll(INTERVAL_MS / 1000)) is not None:
                check(message.error())
                print_record(message.key(), message.value(), message.headers())


def log_in(settings):
    for login in logins():
        secured = settings | rdkafka_settings(login) | {"error_cb": check}
        producer = Producer(secured)
        producer.produce(login.topic, login.user, on_delivery=check)
        producer.flush()
        # Closing waits for the last fetch.
        with Consumer(secured | {"group.id": GROUP, "fetch.wait.max.ms": 10}) as consumer:
            consumer.assign([TopicPartition(login.topic, 0, 0)])
            message = consumer.poll()
            check(message.error())
            print(message.value().decode())


def transact(settings):
    Producer(settings | {"transactional.id": "transfers"}).init_transactions()


def acls(settings):
    everything = AclBindingFilter(
        *(ResourceType.ANY, None, ResourcePatternType.ANY),
        *(None, None, AclOperation.ANY, AclPermissionType.ANY),
    )
    admin = AdminClient(settings)
    admin.describe_acls(everything).result()


COMMANDS = {
    "produce": produce,
    "consume": lambda settings: consume_with(settings | {"heartbeat.interval.ms": INTERVAL_MS}),
    "consume-kip-848": lambda settings: consume_with(settings | {"group.protocol": "consumer"}),
    "log-in": log_in,
    "transact": transact,
    "acls": acls,
}

command, address = sys.argv[1:]
COMMANDS[command]({"bootstrap.servers": address})
