#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <system_error>
#include <thread>

#include "bench/report/text.h"
#include "cli/doctor/checks.h"
#include "core/io/descriptor_plan.h"
#include "core/io/uring/uring_runtime.h"
#include "core/settings/text.h"
#include "core/settings/units.h"

namespace millrace::doctor {
namespace {

uint64_t soft_limit(int resource) {
  rlimit limit{};
  ::getrlimit(resource, &limit);
  return limit.rlim_cur;
}

std::string bytes_text(uint64_t bytes) {
  return bytes == RLIM_INFINITY ? "unlimited" : bench::size_text(static_cast<double>(bytes));
}

std::string count_text(uint64_t count) {
  return count == RLIM_INFINITY ? "unlimited" : bench::grouped(static_cast<double>(count));
}

Verdict check_open_files(const Patient& patient) {
  constexpr size_t kConnectionsWanted = 10'000;
  const Check check{"open-files"};
  const DescriptorPlan plan = DescriptorPlan::for_shards(patient.shard_count());
  const std::string found =
      fmt::format("the hard limit, {}, has room for {} connections and {} segment files",
                  count_text(soft_limit(RLIMIT_NOFILE)), count_text(plan.connections),
                  count_text(plan.segments));
  return plan.connections >= kConnectionsWanted
             ? check.ok(found)
             : check.note(
                   found,
                   "raise it: `ulimit -Hn 1048576` as root, or LimitNOFILE=1048576 under systemd");
}

Verdict check_file_size(const Patient& patient) {
  const Check check{"file-size"};
  const uint64_t limit = soft_limit(RLIMIT_FSIZE);
  if (limit == RLIM_INFINITY) {
    return check.ok("unlimited");
  }
  const std::string found = "no file may grow past " + bytes_text(limit);
  const std::string fix = "`ulimit -f unlimited`, or LimitFSIZE=infinity under systemd";
  return limit < static_cast<uint64_t>(patient.settings.number(Setting::kJournalBytes))
             ? check.problem(found + ", which is less than a journal", fix)
             : check.note(found, fix);
}

Verdict check_locked_memory(const Patient& patient) {
  constexpr uint64_t kShardBytes = 160 * kKiB;  // Two rings, as with io.poll=iopoll.
  const Check check{"locked-memory"};
  const uint64_t limit = soft_limit(RLIMIT_MEMLOCK);
  const uint64_t wanted = kShardBytes * patient.shard_count();
  const std::string found =
      fmt::format("{}, and the rings may take {}", bytes_text(limit), bytes_text(wanted));
  const uint64_t advised = std::max<uint64_t>(2 * wanted, 8 * kMiB);
  return limit >= wanted
             ? check.ok(found)
             : check.note(found, fmt::format("`ulimit -l {}`, or LimitMEMLOCK={} under systemd",
                                             advised / kKiB, advised));
}

// Only trying takes account of exemptions, and of the threads that others have.
bool can_start_threads(size_t count) {
  std::mutex gate;
  std::vector<std::jthread> threads;
  const std::lock_guard closed(gate);
  try {
    while (threads.size() < count) {
      threads.emplace_back([&gate] { const std::lock_guard passed(gate); });
    }
  } catch (const std::system_error&) {
    return false;
  }
  return true;
}

Verdict check_threads(const Patient& patient) {
  constexpr size_t kShardThreadsMin = 4;   // Itself, its two helpers and a worker of the kernel's.
  constexpr size_t kShardThreadsMax = 27;  // With every worker that its ring allows.
  const Check check{"threads"};
  const uint64_t user = soft_limit(RLIMIT_NPROC);
  const uint64_t group = patient.files.cgroup_limit("pids", "pids.max").value_or(RLIM_INFINITY);
  const size_t least = kShardThreadsMin * patient.shard_count();
  const size_t most = kShardThreadsMax * patient.shard_count();
  const std::string limits =
      fmt::format("{} for the user and {} for the cgroup", count_text(user), count_text(group));
  const std::string fix =
      "raise `ulimit -u` and the cgroup's pids.max (LimitNPROC and TasksMax under systemd), or use "
      "fewer --shards";
  if (group <= least || !can_start_threads(least)) {
    return check.problem(fmt::format("{}: the shards cannot start their {}", limits, least), fix);
  }
  const std::string found = fmt::format("{}, and the shards take up to {}", limits, most);
  return std::min(user, group) > most ? check.ok(found) : check.note(found, fix);
}

Verdict check_backlog(const Patient& patient) {
  const Check check{"somaxconn"};
  const auto limit = patient.files.number("/proc/sys/net/core/somaxconn");
  const auto wanted = static_cast<uint64_t>(patient.settings.number(Setting::kListenBacklog));
  const std::string fix = fmt::format("`sysctl net.core.somaxconn={}`", wanted);
  if (!limit) {
    return check.note("the limit cannot be read", fix);
  }
  const std::string found = count_text(*limit) + " connections may wait to be accepted";
  return *limit >= wanted ? check.ok(found) : check.note(found, fix);
}

Verdict check_pipes(const Patient& patient) {
  const Check check{"pipes"};
  const auto size = patient.files.number("/proc/sys/fs/pipe-max-size");
  if (!size || *size < kPipeBytes) {
    return check.note(size ? "fetches are spliced through pipes of at most " + bytes_text(*size)
                           : "their limit cannot be read",
                      fmt::format("`sysctl fs.pipe-max-size={}`", kPipeBytes));
  }
  const auto page_bytes = static_cast<uint64_t>(::sysconf(_SC_PAGESIZE));
  const uint64_t wanted = kPipeBytes * kIdlePipesMax * patient.shard_count();
  for (const std::string name : {"pipe-user-pages-hard", "pipe-user-pages-soft"}) {
    const uint64_t pages = patient.files.number("/proc/sys/fs/" + name).value_or(0);
    if (pages != 0 && pages < wanted / page_bytes) {
      return check.note(fmt::format("a user gets {} of pipes, and the shards keep {}",
                                    bytes_text(pages * page_bytes), bytes_text(wanted)),
                        fmt::format("`sysctl fs.{}={}`", name, 4 * wanted / page_bytes));
    }
  }
  return check.ok(fmt::format("each shard can keep {} of {}, to splice fetches through",
                              kIdlePipesMax, bytes_text(kPipeBytes)));
}

/// In CPUs. Version 2 has the quota and its period in one file.
std::optional<double> cpu_quota_of(const KernelFiles& files, const std::string& group) {
  std::string text = files.line(group + "/cpu.max");
  if (text.empty()) {
    text = files.line(group + "/cpu.cfs_quota_us") + " " + files.line(group + "/cpu.cfs_period_us");
  }
  const std::vector<std::string_view> words = split_list(text, ' ');
  if (words.size() != 2) {
    return std::nullopt;
  }
  const Result<double> quota = parse_real(words[0]);
  const Result<double> period = parse_real(words[1]);
  return quota && period && *period > 0 ? std::optional(*quota / *period) : std::nullopt;
}

Verdict check_cpu_quota(const Patient& patient) {
  const Check check{"cpu-quota"};
  std::optional<double> lowest;
  for (const std::string& group : patient.files.cgroups("cpu")) {
    if (const auto quota = cpu_quota_of(patient.files, group)) {
      lowest = std::min(*quota, lowest.value_or(*quota));
    }
  }
  if (!lowest) {
    return check.ok("none");
  }
  const std::string found = fmt::format("the cgroup gets {:.0f}% of a CPU", 100 * *lowest);
  if (*lowest >= static_cast<double>(patient.shard_count())) {
    return check.ok(found);
  }
  return check.note(
      found + ", so busy shards will be paused",
      fmt::format("give the cgroup a cpuset in place of the quota, or serve with --shards {}",
                  std::max(static_cast<int>(*lowest), 1)));
}

Verdict check_memory(const Patient& patient) {
  const Check check{"memory"};
  const auto machine = static_cast<uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  uint64_t limit = machine;
  for (const char* const file : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    limit = std::min(limit, patient.files.cgroup_limit("memory", file).value_or(limit));
  }
  const uint64_t budget = kDefaultShardMemoryBytes * patient.shard_count();
  const std::string found =
      fmt::format("the {} has {}, and the shards' budget is {}",
                  limit < machine ? "cgroup" : "machine", bytes_text(limit), bytes_text(budget));
  if (budget <= limit / 4 * 3) {  // The budget leaves out the heap, sockets and the page cache.
    return check.ok(found);
  }
  const uint64_t advised =
      std::max<uint64_t>(limit / 2, kShardMemoryBytesMin * patient.shard_count());
  return check.note(
      found, fmt::format("serve with --memory {}MiB, or give it more: under load it may be killed",
                         advised / kMiB));
}

}  // namespace

std::vector<Verdict> check_limits(const Patient& patient) {
  return {check_open_files(patient), check_file_size(patient), check_locked_memory(patient),
          check_threads(patient),    check_backlog(patient),   check_pipes(patient),
          check_cpu_quota(patient),  check_memory(patient)};
}

}  // namespace millrace::doctor
