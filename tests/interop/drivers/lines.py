"""What the Python drivers share of the protocol that ../matrix.py describes."""

import select
import sys
from collections import namedtuple

TOPIC = "orders"
GROUP = "readers"
INTERVAL_MS = 100  # Of heartbeats and commits.

Login = namedtuple("Login", "authority mechanism user password topic")


def _parse_field(text):
    return None if text == "null" else text.encode()


def _format_field(field):
    return "null" if field is None else field.decode()


def _parse_record(text):
    key, value, *rest = text.split(",")
    headers = [(name, _parse_field(field)) for name, field in (h.split("=") for h in rest)]
    return _parse_field(key), _parse_field(value), headers


def format_record(key, value, headers):
    named = [f"{name}={_format_field(field)}" for name, field in headers or ()]
    return ",".join([_format_field(key), _format_field(value), *named])


def print_record(key, value, headers):
    print(format_record(key, value, headers), flush=True)


def batches():
    """Yields the records of each line of input, which count as sent when the next is asked for."""
    for line in sys.stdin:
        yield [_parse_record(text) for text in line.split()]
        print("sent", flush=True)


def logins():
    return (Login(*line.split()) for line in sys.stdin)


def rdkafka_settings(login):
    return {
        "security.protocol": "SASL_SSL",
        "ssl.ca.location": login.authority,
        "sasl.mechanism": login.mechanism,
        "sasl.username": login.user,
        "sasl.password": login.password,
    }


def input_has_ended():
    return bool(select.select([sys.stdin], [], [], 0)[0])
