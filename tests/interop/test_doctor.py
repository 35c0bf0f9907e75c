"""What `doctor` says about this host, and about made-up ones."""

import errno
import json
import os
import resource
import shutil
import subprocess

import pytest
import seccomp
from node import TIMEOUT_S

NOBODY = 65534
MIB = 1 << 20
CPUS = sorted(os.sched_getaffinity(0))[:2]
NIC = "sys/bus/pci/devices/0000:3b:00.1"
POOL = "sys/devices/system/node/node1/hugepages/hugepages-2048kB"
GOVERNOR = f"sys/devices/system/cpu/cpu{CPUS[-1]}/cpufreq/scaling_governor"
TRANSPARENT = "sys/kernel/mm/transparent_hugepage/enabled"

pytestmark = pytest.mark.one_node("it starts no node")


class Doctor:
    """Runs the command on at most two CPUs, in a directory of its own."""

    def __init__(self, program, directory):
        self.program = program
        self.directory = directory
        self.root = directory / "root"
        device = directory.stat().st_dev
        self.device = f"{os.major(device)}:{os.minor(device)}"

    def run(self, *arguments, prepare=lambda: None, **options):
        def start():
            os.sched_setaffinity(0, CPUS)
            prepare()

        return subprocess.run(
            [self.program, "doctor", *arguments],
            capture_output=True,
            text=True,
            timeout=TIMEOUT_S,
            cwd=self.directory,
            preexec_fn=start,
            env=os.environ | {"ASAN_OPTIONS": "detect_leaks=0"},  # That check needs a thread.
            **options,
        )

    def checks(self, *arguments, **options):
        """Each check by its name."""
        result = self.run("--json", *arguments, **options)
        assert result.stderr == ""
        report = json.loads(result.stdout)
        statuses = [check["status"] for check in report["checks"]]
        assert report["schema"] == 1
        assert report["problems"] == statuses.count("problem")
        assert report["notes"] == statuses.count("note")
        assert result.returncode == ("problem" in statuses)
        for check in report["checks"]:
            assert check["found"]
            assert bool(check["fix"]) == (check["status"] != "ok")
        return {check["check"]: check for check in report["checks"]}

    def checks_of(self, files):
        """Of a host that has these files alone."""
        for name, text in files.items():
            path = self.root / name.format(device=self.device)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text.format(device=self.device) + "\n")
        return self.checks("--root", self.root)

    def bind_nic(self, driver):
        (self.root / NIC).mkdir(parents=True)
        (self.root / NIC / "driver").symlink_to(f"../../drivers/{driver}")
        (self.root / NIC / "iommu_group").symlink_to("../../iommu_groups/17")

    def drop_root(self):
        """Process options for an ordinary user."""
        if os.geteuid() != 0:
            return {}
        self.program = shutil.copy(self.program, self.directory)
        os.chown(self.directory, NOBODY, NOBODY)
        return {"user": NOBODY, "group": NOBODY, "extra_groups": []}


@pytest.fixture
def doctor(program, directory):
    return Doctor(program, directory)


def assert_says(check, status, found, fix=""):
    assert check["status"] == status, check
    assert found in check["found"], check
    assert fix in (check["fix"] or ""), check


def limit(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


def test_this_host_passes_and_nothing_is_left(doctor, directory):
    before = directory.stat().st_mtime_ns
    checks = doctor.checks("--data-dir", directory / "not/yet")
    assert [check for check in checks.values() if check["status"] == "problem"] == []
    assert_says(checks["access"], "ok", f"would make it under {directory}")
    assert_says(checks["direct-io"], "ok", "O_DIRECT")
    assert "median" in checks["sync-latency"]["found"]
    assert checks["access"]["directory"] == f"{directory}/not/yet"
    assert checks["io-uring"]["directory"] is None
    assert (list(directory.iterdir()), directory.stat().st_mtime_ns) == ([], before)


def test_the_text_has_each_directory_and_its_name_stays_text(doctor, directory):
    (directory / "file").touch()
    result = doctor.run("--data-dir", b"a{}\x1b[2J\nb\xff", "--data-dir", "file")
    assert result.returncode == 1
    assert "\nData directory a{}\\x1b[2J\\x0ab\\xff\n" in result.stdout
    assert "\nData directory file\n  problem  access  cannot write in file: " in result.stdout
    assert " fix: give --data-dir" in result.stdout
    assert result.stdout.splitlines()[-1].startswith("1 problem, ")


@pytest.mark.parametrize("path", ["file/below", "dangling", "dangling/below", "x" * 300])
def test_a_place_where_no_directory_can_be(doctor, directory, path):
    (directory / "file").touch()
    (directory / "dangling").symlink_to("nowhere")
    assert_says(doctor.checks("--data-dir", path)["access"], "problem", "cannot", "--data-dir")


def test_an_ordinary_user_with_too_little_of_everything(doctor, directory):
    def restrict():
        limit(resource.RLIMIT_NPROC, 2)()
        limit(resource.RLIMIT_MEMLOCK, 0)()

    (directory / "closed").mkdir(mode=0o555)
    checks = doctor.checks("--data-dir", "closed/data", prepare=restrict, **doctor.drop_root())
    assert_says(checks["access"], "problem", "Permission denied", "chown")
    assert_says(checks["threads"], "problem", "cannot start", "ulimit -u")
    assert_says(checks["locked-memory"], "note", "0 B", "ulimit -l 8192")


@pytest.mark.parametrize(
    ("call", "action"),
    [
        ("io_uring_setup", seccomp.ERRNO(errno.EPERM)),
        ("io_uring_setup", seccomp.ERRNO(errno.ENOSYS)),
        ("io_uring_setup", seccomp.KILL_PROCESS),
        ("io_uring_enter", seccomp.ERRNO(errno.EPERM)),
        ("io_uring_register", seccomp.ERRNO(errno.EPERM)),
    ],
)
def test_io_uring_forbidden(doctor, directory, call, action):
    def forbid():
        rules = seccomp.SyscallFilter(seccomp.ALLOW)
        rules.add_rule(action, call)
        rules.load()

    checks = doctor.checks(prepare=forbid)
    assert_says(checks["io-uring"], "problem", "io_uring", "seccomp")
    assert "median" in checks["sync-latency"]["found"]
    assert list(directory.iterdir()) == []


def test_connections_are_counted_by_the_hard_limit(doctor):
    checks = doctor.checks(prepare=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 1024)))
    room = 1024 * 9 // 16 - 32 - 16 * len(CPUS)
    assert_says(checks["open-files"], "note", f"room for {room} connections", "LimitNOFILE")


def test_files_that_must_be_small(doctor):
    checks = doctor.checks(prepare=limit(resource.RLIMIT_FSIZE, 4096))
    assert_says(checks["file-size"], "problem", "less than a journal", "ulimit -f")
    assert_says(checks["sync-latency"], "problem", "File too large", "ulimit -f")


def test_journals_that_exist_need_no_more_space(doctor, directory):
    with (directory / "millrace.0.journal").open("wb") as journal:
        journal.truncate(200 * MIB)
    space = doctor.checks("--data-dir", directory)["space"]
    assert_says(space, "ok", f"will take {256 * len(CPUS) - 200} MiB")


def test_a_host_that_is_set_up_well(doctor):
    doctor.bind_nic("vfio-pci")
    files = {
        "proc/self/mountinfo": "1 0 {device} / / rw,noatime - xfs /dev/nvme0n1 rw",
        "proc/self/cgroup": "0::/node",
        "proc/sys/net/core/somaxconn": "4096",
        "proc/sys/fs/pipe-max-size": str(MIB),
        "proc/sys/fs/pipe-user-pages-hard": "0",
        "sys/fs/cgroup/node/cpu.max": "max 100000",
        "sys/fs/cgroup/node/pids.max": "max",
        "sys/dev/block/{device}/queue/write_cache": "write through",
        GOVERNOR: "performance",
        TRANSPARENT: "always [madvise] never",
        f"{NIC}/class": "0x020000",
        f"{NIC}/numa_node": "1",
        f"{POOL}/free_hugepages": "32",
        "dev/vfio/17": "",
    }
    checks = doctor.checks_of(files)
    of_this_host = {"sqpoll", "iopoll", "sync-latency", "open-files", "memory", "dpdk-module"}
    assert {name for name, check in checks.items() if check["status"] != "ok"} <= of_this_host
    assert_says(checks["dpdk-device"], "ok", "0000:3b:00.1 is bound to vfio-pci on NUMA node 1")
    assert_says(checks["hugepages"], "ok", "free on NUMA node 1")


def test_a_host_that_is_set_up_badly(doctor):
    doctor.bind_nic("vfio-pci")
    files = {
        "proc/self/mountinfo": "1 0 {device} / / rw - ext4 /dev/sda rw,nobarrier",
        "proc/sys/net/core/somaxconn": "128",
        "proc/sys/fs/pipe-max-size": "65536",
        "sys/dev/block/{device}/queue/write_cache": "write back",
        GOVERNOR: "powersave",
        TRANSPARENT: "always madvise [never]",
        f"{NIC}/class": "0x020000",
        f"{NIC}/numa_node": "1",
        f"{POOL}/free_hugepages": "0",
    }
    checks = doctor.checks_of(files)
    assert_says(checks["filesystem"], "note", "power cut", "without nobarrier")
    assert_says(checks["drive-cache"], "note", "no FUA", "power-loss protection")
    assert_says(checks["somaxconn"], "note", "128", "net.core.somaxconn=4096")
    assert_says(checks["pipes"], "note", "KiB", "fs.pipe-max-size=1048576")
    assert_says(checks["cpu-governor"], "note", "powersave", "performance")
    assert_says(checks["transparent-hugepages"], "note", "none", "echo madvise")
    assert_says(checks["dpdk-device"], "note", "cannot be used", "chown /dev/vfio/17")
    assert_says(checks["hugepages"], "note", "0 B", f"echo {16 * len(CPUS)} > /{POOL}/nr_hugepages")


@pytest.mark.skipif(len(CPUS) < 2, reason="it needs two CPUs")
def test_two_numa_nodes(doctor):
    files = {f"sys/devices/system/node/node{i}/cpulist": str(cpu) for i, cpu in enumerate(CPUS)}
    numa = doctor.checks_of(files | {"proc/sys/kernel/numa_balancing": "1"})["numa"]
    assert_says(numa, "note", "on 2 nodes", f"--cpus {CPUS[0]};")
    assert "numa_balancing=0" in numa["fix"]


@pytest.mark.parametrize(("driver", "kind"), [("ixgbe", "0x020000"), ("vfio-pci", "0x030000")])
def test_a_device_that_is_not_for_dpdk(doctor, driver, kind):
    doctor.bind_nic(driver)
    checks = doctor.checks_of({f"{NIC}/class": kind})
    assert_says(checks["dpdk-device"], "note", "no NIC", "dpdk-devbind.py")
    assert_says(checks["hugepages"], "ok", "0 B free")


CGROUP_1 = {
    "proc/self/cgroup": "3:pids:/a/b\n2:memory:/a/b\n1:cpu,cpuacct:/a/b",
    "sys/fs/cgroup/cpu,cpuacct/a/cpu.cfs_quota_us": "50000",
    "sys/fs/cgroup/cpu,cpuacct/a/cpu.cfs_period_us": "100000",
    "sys/fs/cgroup/cpu,cpuacct/a/b/cpu.cfs_quota_us": "-1",
    "sys/fs/cgroup/cpu,cpuacct/a/b/cpu.cfs_period_us": "100000",
    "sys/fs/cgroup/memory/a/b/memory.limit_in_bytes": str(256 * MIB),
    "sys/fs/cgroup/pids/pids.max": "3",
}
CGROUP_2 = {
    "proc/self/cgroup": "0::/a/b",
    "sys/fs/cgroup/a/cpu.max": "50000 100000",
    "sys/fs/cgroup/a/b/cpu.max": "400000 100000",
    "sys/fs/cgroup/a/memory.max": str(256 * MIB),
    "sys/fs/cgroup/a/b/memory.max": "max",
    "sys/fs/cgroup/a/b/pids.max": "3",
}


@pytest.mark.parametrize("files", [CGROUP_1, CGROUP_2])
def test_the_tightest_cgroup_counts(doctor, files):
    checks = doctor.checks_of(files)
    assert_says(checks["cpu-quota"], "note", "50% of a CPU", "--shards 1")
    assert_says(checks["memory"], "note", "cgroup has 256 MiB", "--memory 128MiB")
    assert_says(checks["threads"], "problem", "3 for the cgroup", "pids.max")


@pytest.mark.parametrize("arguments", [["--fix"], ["here"], ["--data-dir"], ["--data-dir", ""]])
def test_wrong_usage(doctor, arguments):
    result = doctor.run(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("error: ")


def test_help_has_an_example(doctor):
    text = doctor.run("--help", check=True).stdout
    assert "Example:" in text
    assert "--root" not in text
