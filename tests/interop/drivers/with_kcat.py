import itertools
import json
import subprocess
import sys
import threading

from lines import GROUP, INTERVAL_MS, TOPIC, batches, logins, print_record, rdkafka_settings


def options_for(record):
    _, value, headers = record
    named = [
        f"-H{name}" if field is None else f"-H{name}={field.decode()}" for name, field in headers
    ]
    return [*named, "-Z"] if value is None else named


def line_for(record):
    key, value, _ = record
    return (b"" if key is None else key + b":") + (value or b"") + b"\n"


def produce(kcat):
    # Headers are arguments, so only records with the same ones can share a run.
    for batch in batches():
        for options, records in itertools.groupby(batch, options_for):
            text = b"".join(map(line_for, records))
            subprocess.run([*kcat, "-P", "-t", TOPIC, "-K:", *options], input=text, check=True)


def encode(text):
    return None if text is None else text.encode()


def print_messages(rows):
    for message in map(json.loads, rows):
        flat = message.get("headers", [])
        headers = zip(flat[::2], map(encode, flat[1::2]), strict=True)
        print_record(encode(message["key"]), encode(message["payload"]), headers)


def consume(kcat):
    # Commits stay 5 s apart: kcat takes their interval for an unused topic setting of that name.
    settings = ["-Xauto.offset.reset=earliest", f"-Xheartbeat.interval.ms={INTERVAL_MS}"]
    # Without -E, kcat gives up when the broker goes away.
    command = [*kcat, *settings, "-E", "-J", "-u", "-G", GROUP, TOPIC]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as member:
        threading.Thread(target=lambda: (sys.stdin.read(), member.terminate()), daemon=True).start()
        print_messages(member.stdout)
    sys.exit(member.returncode)


def log_in(kcat):
    for login in logins():
        settings = [f"-X{name}={value}" for name, value in rdkafka_settings(login).items()]
        command = [*kcat, *settings, "-t", login.topic, "-p0"]
        subprocess.run([*command, "-P"], input=login.user.encode(), check=True)
        subprocess.run([*command, "-C", "-o0", "-c1", "-Xfetch.wait.max.ms=10"], check=True)


command, address = sys.argv[1:]
{"produce": produce, "consume": consume, "log-in": log_in}[command](["kcat", "-b", address])
