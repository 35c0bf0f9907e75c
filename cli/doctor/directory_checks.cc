#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "bench/report/host.h"
#include "bench/report/text.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/write_probe.h"
#include "core/io/uring/uring_runtime.h"
#include "core/settings/text.h"

namespace millrace::doctor {
namespace {

constexpr std::chrono::milliseconds kProbeTime{300};  // For all directories together.
constexpr std::chrono::milliseconds kSlowSync{2};

/// A link to nothing counts as existing, since no directory can be made in its place.
std::filesystem::path nearest_entry(std::filesystem::path path) {
  struct stat status{};
  while (::lstat(path.c_str(), &status) != 0 && errno == ENOENT && path != ".") {
    path = path.has_parent_path() ? path.parent_path() : ".";
  }
  return path;
}

Verdict check_access(const std::string& directory, const std::filesystem::path& existing) {
  const Check check{"access"};
  const bool exists = existing == directory;
  const int mode = W_OK | X_OK | (exists ? R_OK : 0);
  if (::access((existing / ".").c_str(), mode) != 0) {
    const int cause = errno;
    return check.problem(
        system_error(cause, "cannot write in " + existing.string()).message,
        "give --data-dir a directory that this user may write in, or chown this one");
  }
  return check.ok(exists ? "it can be written"
                         : "it is missing, and serve would make it under " + existing.string());
}

Verdict check_space(const Patient& patient, const std::string& directory,
                    const bench::Drive& drive) {
  const Check check{"space"};
  const auto journal_bytes = static_cast<uint64_t>(patient.settings.number(Setting::kJournalBytes));
  uint64_t needed = 0;
  for (size_t shard = 0; shard < patient.shard_count(); ++shard) {
    std::error_code missing;
    const uint64_t held = std::filesystem::file_size(
        fmt::format("{}/millrace.{}.journal", directory, shard), missing);
    needed += journal_bytes - (missing ? 0 : std::min(held, journal_bytes));
  }
  const std::string found = fmt::format("{} free, of which journals will take {}",
                                        bench::size_text(static_cast<double>(drive.free_bytes)),
                                        bench::size_text(static_cast<double>(needed)));
  return drive.free_bytes >= needed
             ? check.ok(found)
             : check.problem(found, "free some space, lower journal.bytes, or use fewer --shards");
}

Verdict check_filesystem(const bench::Drive& drive) {
  const Check check{"filesystem"};
  if (drive.filesystem == "tmpfs" || drive.filesystem == "ramfs") {
    return check.note(drive.filesystem + " is in memory, so a reboot loses everything",
                      "give --data-dir a directory on a drive");
  }
  const std::vector<std::string_view> options = split_list(drive.mount_options);
  for (const std::string_view option : {"nobarrier", "barrier=0", "volatile", "fsync=volatile"}) {
    if (std::ranges::count(options, option) > 0) {
      return check.note(fmt::format("{} is mounted with {}, so a power cut may lose synced writes",
                                    drive.filesystem, option),
                        fmt::format("mount it without {}", option));
    }
  }
  if (drive.filesystem != "ext4" && drive.filesystem != "xfs") {
    return check.note(drive.filesystem.empty() ? "its type is unknown" : drive.filesystem,
                      "for direct writes in place, use ext4 or XFS on a local drive; in a "
                      "container, mount a volume");
  }
  return check.ok(fmt::format("{} ({})", drive.filesystem, drive.mount_options));
}

Verdict check_drive_cache(const bench::Drive& drive) {
  const Check check{"drive-cache"};
  if (drive.write_cache.empty()) {
    return check.note("the kernel names no drive for it",
                      "make sure that what lies under it honours syncs, or use a local drive");
  }
  const std::string name = drive.device + (drive.model.empty() ? "" : " (" + drive.model + ")");
  if (drive.write_cache != "write back") {
    return check.ok(name + " reports no volatile cache, so a sync needs no flush");
  }
  if (drive.has_fua.value_or(false)) {
    return check.ok(name + " has a volatile cache, which synced writes pass with FUA");
  }
  return check.note(name + " has a volatile cache and no FUA, so each sync flushes all of it",
                    "for faster syncs, use a drive with power-loss protection");
}

Verdict check_direct_io(const Descriptor& file) {
  const Check check{"direct-io"};
  if (::fcntl(file.get(), F_SETFL, O_DIRECT) != 0) {
    return check.problem("the filesystem has no direct I/O",
                         "use ext4 or XFS, or set io.mode=buffered");
  }
  return check.ok("the filesystem takes O_DIRECT");
}

Verdict check_sync_latency(const Descriptor& file, Duration time) {
  const Check check{"sync-latency"};
  const auto times = time_synced_writes(file, time);
  if (!times) {
    return check.problem(
        times.error().message,
        "see to free space, `ulimit -f` and errors in `dmesg`, or use ext4 or XFS");
  }
  const Duration median = (*times)[times->size() / 2];
  const std::string found =
      fmt::format("median {}, slowest {}, in {} of 4 KiB", bench::time_text(median),
                  bench::time_text(times->back()), bench::counted(times->size(), "synced write"));
  return median <= kSlowSync
             ? check.ok(found)
             : check.note(found,
                          "use an idle SSD with power-loss protection, or --durability write if a "
                          "power cut may lose the last records");
}

std::vector<Verdict> check_writes(const std::filesystem::path& existing, Duration time) {
  const Descriptor file(::open(existing.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600));
  if (file.valid()) {
    return {check_direct_io(file), check_sync_latency(file, time)};
  }
  const Check check{"direct-io"};
  const Error error = system_error(errno, "cannot make an unnamed file to try it on");
  if (error.code == ErrorCode::kUnsupported) {
    return {check.note(error.message, "try `millrace bench --data-dir DIR`, or use ext4 or XFS")};
  }
  return {check.problem(error.message, "give --data-dir a directory in which files can be made")};
}

Verdict check_completion_polling(const Patient& patient, const std::string& existing) {
  const Check check{"iopoll"};
  const Result<void> probed = probe_completion_polling(existing, patient.files.root() + "/sys");
  return probed ? check.ok("io.poll=iopoll can be used")
                : check.failed(Status::kNote, probed.error());
}

}  // namespace

std::vector<Verdict> check_directory(const Patient& patient, const std::string& directory,
                                     bool has_uring) {
  const std::filesystem::path existing = nearest_entry(directory);
  std::vector verdicts{check_access(directory, existing)};
  if (verdicts.front().status != Status::kOk) {
    return verdicts;
  }
  const bench::Drive drive = bench::describe_host({existing}, patient.files.root()).drives.front();
  verdicts.push_back(check_space(patient, directory, drive));
  verdicts.push_back(check_filesystem(drive));
  verdicts.push_back(check_drive_cache(drive));
  const Duration time = kProbeTime / std::ssize(patient.settings.directories());
  std::ranges::move(check_writes(existing, time), std::back_inserter(verdicts));
  if (has_uring) {
    verdicts.push_back(check_completion_polling(patient, existing));
  }
  return verdicts;
}

}  // namespace millrace::doctor
