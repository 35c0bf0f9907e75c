import contextlib
import sys

from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaConnectionError
from lines import GROUP, INTERVAL_MS, TOPIC, batches, input_has_ended, logins, print_record


def produce(address):
    producer = KafkaProducer(bootstrap_servers=address)
    for batch in batches():
        answers = [producer.send(TOPIC, value, key, headers) for key, value, headers in batch]
        for answer in answers:
            answer.get()
    producer.close()


def consume(address):
    consumer = KafkaConsumer(
        TOPIC,
        bootstrap_servers=address,
        group_id=GROUP,
        auto_offset_reset="earliest",
        auto_commit_interval_ms=INTERVAL_MS,
        heartbeat_interval_ms=INTERVAL_MS,
    )
    while not input_has_ended():
        with contextlib.suppress(KafkaConnectionError):  # poll() may raise it during a restart.
            for messages in consumer.poll(INTERVAL_MS).values():
                for message in messages:
                    print_record(message.key, message.value, message.headers)
    consumer.close()


def log_in(address):
    for login in logins():
        settings = {
            "bootstrap_servers": address,
            "security_protocol": "SASL_SSL",
            "ssl_cafile": login.authority,
            "sasl_mechanism": login.mechanism,
            "sasl_plain_username": login.user,
            "sasl_plain_password": login.password,
        }
        with contextlib.closing(KafkaProducer(**settings)) as producer:
            producer.send(login.topic, login.user.encode()).get()
        consumer = KafkaConsumer(auto_offset_reset="earliest", **settings)
        with contextlib.closing(consumer):
            consumer.assign([TopicPartition(login.topic, 0)])
            print(next(consumer).value.decode())


command, address = sys.argv[1:]
{"produce": produce, "consume": consume, "log-in": log_in}[command](address)
