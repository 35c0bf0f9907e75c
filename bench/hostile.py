#!/usr/bin/env python3
"""Measures a broker's memory, and a well-behaved client's p99, with and without hostile clients.

Those are idle connections, readers that never read, requests that stop halfway, and a batch that
inflates to 10 GiB, which comes again every second.
"""

import argparse
import contextlib
import os
import resource
import ssl
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import rude_clients as rude
import served
from bare_kafka import Api, array, string
from cluster import BenchError
from served import Broker

sys.path.insert(0, str(Path(__file__).with_name("peers")))
import certificate

MIB = 1 << 20
MEMORY_MIB = 256
MESSAGE_TOO_LARGE = 10
BATCHES_FOR_EACH_READER = 8


class Siege:
    def __init__(self, broker: Broker, arguments: argparse.Namespace) -> None:
        self.broker = broker
        self.arguments = arguments
        self.tls = None
        self.flags = ["--scenario=latency", "--warmup=0.5s", f"--duration={arguments.duration}s"]
        settings = [f"memory={MEMORY_MIB}MiB", f"shards={arguments.shards}"]
        if arguments.tls:
            pem = certificate.self_signed(broker.directory)
            self.tls = ssl.create_default_context(cafile=pem)
            self.flags += certificate.tls_flags(pem)
            settings += [f"{name}={value}" for name, value in certificate.tls_settings(pem).items()]
        broker.start(*settings)
        self.address = broker.address()
        self.filler = rude.produce(rude.plain_batch(1_000_000))
        self.bomb = rude.produce(rude.bomb(10))
        self.end_offset = 0
        self.clients: list[rude.Client] = []

    def connect(self) -> rude.Client:
        self.clients.append(rude.Client(self.address, self.tls))
        return self.clients[-1]

    def add_deaf_reader(self, writer: rude.Client) -> None:
        """Each asks for other records, which are still in memory."""
        start = self.end_offset
        while self.end_offset < start + BATCHES_FOR_EACH_READER:
            if error := writer.error_of(self.filler):
                raise BenchError(f"a well-formed batch got error {error}")
            self.end_offset += 1
        self.connect().socket.sendall(rude.fetch(start, 50 * MIB) * 10)

    @contextlib.contextmanager
    def laid(self) -> Iterator[list[rude.Client]]:
        """Yields the clients that have more to send."""
        try:
            for _ in range(self.arguments.connections):
                self.connect().call(Api.API_VERSIONS, 0)
            writer = self.connect()
            writer.call(Api.METADATA, 1, array(string(rude.TOPIC)))
            for _ in range(self.arguments.stallers):
                self.add_deaf_reader(writer)
            # What the setting allows, what the memory does, and the largest batch.
            largest = MEMORY_MIB * MIB // self.arguments.shards // 4 - 4
            stallers = []
            for half in map(rude.half_a_produce, (100 * MIB, largest, MIB)):
                for _ in range(self.arguments.stallers):
                    stallers.append(self.connect())
                    stallers[-1].send_lazily(half)
                    stallers[-1].push()
            yield stallers
        finally:
            while self.clients:
                self.clients.pop().socket.close()

    def p99_us(self, stallers: list[rude.Client]) -> int:
        bomber = self.connect()
        with self.broker.load(*self.flags) as generator:
            while generator.poll() is None:
                for staller in stallers:
                    staller.push()
                if stallers and bomber.error_of(self.bomb) != MESSAGE_TOO_LARGE:
                    raise BenchError("the batch that inflates was not refused for its size")
                with contextlib.suppress(subprocess.TimeoutExpired):
                    generator.communicate(timeout=1)
            return int(served.result_of(generator)["produce"]["latency_us"]["p99"])


def measure(broker: Broker, arguments: argparse.Namespace) -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    siege = Siege(broker, arguments)
    quiet, busy = [], []
    for _ in range(arguments.runs):
        # A new journal is being filled, or the last run's connections and files are being freed.
        os.sync()
        time.sleep(arguments.pause)
        quiet.append(siege.p99_us([]))
        with siege.laid() as stallers:
            busy.append(siege.p99_us(stallers))
        print(f"p99: {quiet[-1]:,} µs when quiet, {busy[-1]:,} µs beside them", flush=True)
    calm, besieged = statistics.median(quiet), statistics.median(busy)
    print(f"Median p99: {calm:,.0f} µs and {besieged:,.0f} µs, {besieged / calm:.2f} times as long")
    print(f"Peak resident memory: {broker.peak_mib()} MiB, with a budget of {MEMORY_MIB}")
    print(f"Connections closed for stalling: {broker.counter('client_evictions')}")


if __name__ == "__main__":
    parser = served.make_parser(__doc__)
    add = parser.add_argument
    add("--connections", type=served.positive, default=5000, help="that stay idle")
    add("--stallers", type=served.positive, default=100, help="of each kind")
    add("--shards", type=served.positive, default=1, help="of the broker")
    add("--duration", type=float, default=6, help="seconds of each measurement")
    add("--pause", type=float, default=20, help="seconds of rest before each quiet measurement")
    add("--tls", action="store_true", help="every client speaks it")
    served.main(parser, measure)
