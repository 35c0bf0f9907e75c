"""Several nodes of the real program, joined by a real ZooKeeper."""

import contextlib
import signal
from collections import Counter

import cluster
import rdkafka
from node import MORTAL, TIMEOUT_S, Node, flags_for, reserved_port, wait_until

REPLICATED = {"default.replication.factor": 3, "min.insync.replicas": 2}


class ClusterNode(Node):
    """`flags` hold for all its starts. `all_logs_path` collects the logs of those that are over."""

    def __init__(self, program, directory, node_id, zookeeper, **where):
        directory.mkdir()
        super().__init__(program, directory, **where)
        self.id = node_id
        self.all_logs_path = directory / "all.log"
        self.flags = ["--node-id", str(node_id), "--zookeeper", zookeeper]
        self.flags += ["--peer-listen", f"{self.host}:0", *flags_for(REPLICATED)]

    def __repr__(self):
        return f"node {self.id}"

    def command(self, *arguments):
        return super().command(*self.flags, *arguments)

    def launch(self, *arguments, **process_options):
        self._keep_log()
        super().launch(*arguments, **process_options)

    def all_logs(self):
        paths = (self.all_logs_path, self.log_path)
        return "".join(path.read_text() for path in paths if path.exists())

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None
        self._keep_log()

    def _keep_log(self):
        self.all_logs_path.write_text(self.all_logs())
        self.log_path.unlink(missing_ok=True)


def start_all(nodes, *arguments):
    for node in nodes:
        node.launch(*arguments)
    for node in nodes:
        node.await_ready()


def stop_all(nodes):
    for node in nodes:
        node.process.send_signal(signal.SIGTERM)
    for node in nodes:
        assert node.process.wait(TIMEOUT_S) == 0, node.log()
        node.process = None


@contextlib.contextmanager
def zookeeper_in(directory, **where):
    server = cluster.ZooKeeper(directory / "zookeeper", prefix=MORTAL, **where)
    try:
        server.start()
        yield server
    finally:
        server.kill()


class Cluster:
    """Stands in for a Node: what is done to it is done to every one of its nodes."""

    def __init__(self, nodes):
        self.nodes = nodes
        self.program, self.data_dir = nodes[0].program, nodes[0].data_dir
        self.address = None

    def start(self, *arguments):
        """Returns when every replica is in sync, and every leader knows what is committed."""
        start_all(self.nodes, *arguments)
        self.address = self.nodes[0].address
        for node in self.nodes:
            self._await_whole_at(rdkafka.Admin(node))

    def _await_whole_at(self, admin):
        def is_whole():
            found = admin.metadata()
            partitions = [p for topic in found.topics.values() for p in topic.partitions.values()]
            in_sync = all(len(each.isrs) == len(each.replicas) for each in partitions)
            return in_sync and len(found.brokers) == len(self.nodes)

        wait_until(is_whole, self.log)
        topics = admin.metadata().topics
        if partitions := [(name, index) for name in topics for index in topics[name].partitions]:
            admin.ends(partitions)

    def stop(self):
        stop_all([node for node in self.nodes if node.process])

    def freeze(self):
        for node in self.nodes:
            node.freeze()

    def kill(self):
        for node in self.nodes:
            node.kill()

    def log(self):
        return "\n".join(f"{node}:\n{node.log()}" for node in self.nodes)

    def counters(self):
        totals = Counter()
        for node in self.nodes:
            totals.update(node.counters())
        return dict(totals)


@contextlib.contextmanager
def loopback_cluster(program, directory, size=3):
    """Not yet started. Its nodes keep their ports, and must stop cleanly if left running."""
    with contextlib.ExitStack() as stack:
        zookeeper = stack.enter_context(zookeeper_in(directory)).address()
        nodes = []
        for number in range(1, size + 1):
            where = {"port": stack.enter_context(reserved_port()), "launcher": MORTAL}
            node = ClusterNode(program, directory / f"node{number}", number, zookeeper, **where)
            nodes.append(stack.enter_context(contextlib.closing(node)))
        whole = Cluster(nodes)
        yield whole
        whole.stop()


@contextlib.contextmanager
def lone_node(program, directory, launcher=()):
    """Not yet started. If it is left running, it must stop cleanly."""
    node = Node(program, directory, launcher=(*launcher, *MORTAL))
    try:
        yield node
        if node.process:
            node.stop()
    finally:
        if node.process:
            node.process.kill()
            node.process.wait()


def node_or_cluster(program, directory, replicas):
    if replicas > 1:
        return loopback_cluster(program, directory, replicas)
    return lone_node(program, directory)
