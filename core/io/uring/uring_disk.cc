#include "core/io/uring/uring_disk.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

namespace millrace {
namespace {

// Readers can pin the last descriptors for a while, and an error would take storage offline.
constexpr int kOpenAttempts = 3000;
constexpr __kernel_timespec kOpenRetryInterval{.tv_nsec = 10'000'000};

Result<void> outcome(int result, std::string_view verb, std::string_view path) {
  return result < 0 ? system_error(-result, fmt::format("cannot {} {}", verb, path))
                    : Result<void>{};
}

int flags_for(OpenOptions options) {
  const int direct = options.direct ? O_DIRECT : 0;
  switch (options.mode) {
    case OpenMode::kRead:
      return direct | O_RDONLY;
    case OpenMode::kWrite:
      return direct | O_RDWR;
    case OpenMode::kCreate:
      return direct | O_RDWR | O_CREAT;
    case OpenMode::kReplace:
      return direct | O_RDWR | O_CREAT | O_TRUNC;
  }
  __builtin_unreachable();
}

}  // namespace

Task<Result<int>> UringDisk::open_descriptor(const std::string& path, int flags) {
  int descriptor = 0;
  for (int attempt = 0; attempt < kOpenAttempts; ++attempt) {
    Operation open(services_.ring);
    io_uring_prep_openat(open.sqe(), AT_FDCWD, path.c_str(), flags | O_CLOEXEC, 0644);
    descriptor = co_await open;
    if (descriptor != -EMFILE) {
      break;
    }
    __kernel_timespec interval = kOpenRetryInterval;
    Operation pause(services_.ring);
    io_uring_prep_timeout(pause.sqe(), &interval, 0, 0);
    co_await pause;
  }
  if (descriptor == -EINVAL && (flags & O_DIRECT) != 0) {
    co_return make_error(ErrorCode::kUnsupported,
                         "the filesystem of {} has no direct I/O; set io.mode=buffered", path);
  }
  MR_CO_TRY(outcome(descriptor, "open", path));
  co_return descriptor;
}

Task<Result<std::unique_ptr<File>>> UringDisk::open(std::string path, OpenOptions options) {
  const int flags = flags_for(options);
  const auto descriptor = co_await open_descriptor(path, flags);
  MR_CO_TRY(descriptor);
  auto file = std::make_unique<UringFile>(services_, *descriptor, std::move(path), options.direct);
  if (!options.direct) {
    MR_CO_TRY(co_await file->advise(POSIX_FADV_RANDOM));
  }
  co_return std::unique_ptr<File>(std::move(file));
}

Task<Result<void>> UringDisk::read_lent(const File& file, uint64_t position, MutableBytes into) {
  const auto& source = dynamic_cast<const UringFile&>(file);
  Semaphore::Permit turn;
  if (Semaphore* const queue = services_.drives.find(source.drive())) {
    Semaphore::Permit granted = co_await queue->acquire();
    turn = std::move(granted);
  }
  while (!into.empty()) {
    Operation read(services_.ring);
    io_uring_prep_read(read.sqe(), source.descriptor(), into.data(),
                       static_cast<unsigned>(into.size()), position);
    const int count = co_await read;
    if (count <= 0) {
      co_return source.error(count == 0 ? ENODATA : -count, "read");
    }
    position += count;
    into = into.subspan(count);
  }
  co_return Result<void>{};
}

Task<> UringDisk::read_ahead_lent(const File& file, uint64_t position, size_t length) {
  const int descriptor = dynamic_cast<const UringFile&>(file).descriptor();
  for (size_t done = 0; done < length; done += UringFile::kAdviceBytesMax) {
    const auto step =
        static_cast<off_t>(std::min<size_t>(UringFile::kAdviceBytesMax, length - done));
    Operation advise(services_.ring);
    io_uring_prep_fadvise(advise.sqe(), descriptor, position + done, step, POSIX_FADV_WILLNEED);
    co_await advise;  // If it fails, the read itself will tell.
  }
}

Task<Result<void>> UringDisk::make_directory(std::string path) {
  Operation make(services_.ring);
  io_uring_prep_mkdirat(make.sqe(), AT_FDCWD, path.c_str(), 0755);
  const int result = co_await make;
  co_return outcome(result, "make the directory", path);
}

Task<Result<void>> UringDisk::sync_directory(std::string path) {
  const auto opened = co_await open_descriptor(path, O_RDONLY | O_DIRECTORY);
  MR_CO_TRY(opened);
  const Descriptor directory(*opened);
  Operation sync(services_.ring);
  io_uring_prep_fsync(sync.sqe(), directory.get(), 0);
  const int result = co_await sync;
  co_return as_final(outcome(result, "sync the directory", path));
}

Task<Result<std::vector<DirectoryEntry>>> UringDisk::list(std::string path) {
  std::vector<DirectoryEntry> entries;
  std::error_code failure;
  const std::function<void()> call = [&] {
    std::filesystem::directory_iterator entry(path, failure);
    for (; !failure && entry != end(entry); entry.increment(failure)) {
      std::error_code vanished;
      entries.push_back({entry->path().filename().string(), entry->is_directory(vanished)});
    }
    std::ranges::sort(entries, {}, &DirectoryEntry::name);
  };
  co_await services_.blocking.run(call);
  MR_CO_TRY(outcome(-failure.value(), "list", path));
  co_return entries;
}

Task<Result<void>> UringDisk::rename(std::string from, std::string to) {
  Operation rename(services_.ring);
  io_uring_prep_renameat(rename.sqe(), AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), 0);
  const int result = co_await rename;
  co_return outcome(result, "rename", from);
}

Task<Result<void>> UringDisk::remove_file(std::string path) {
  return unlink(std::move(path), 0);
}

Task<Result<void>> UringDisk::remove_directory(std::string path) {
  return unlink(std::move(path), AT_REMOVEDIR);
}

Task<Result<DiskSpace>> UringDisk::space(std::string path) {
  std::filesystem::space_info space{};
  std::error_code failure;
  const std::function<void()> call = [&] { space = std::filesystem::space(path, failure); };
  co_await services_.blocking.run(call);
  MR_CO_TRY(outcome(-failure.value(), "measure the free space of", path));
  co_return DiskSpace{.capacity = space.capacity, .available = space.available};
}

Task<Result<void>> UringDisk::unlink(std::string path, int flags) {
  Operation unlink(services_.ring);
  io_uring_prep_unlinkat(unlink.sqe(), AT_FDCWD, path.c_str(), flags);
  const int result = co_await unlink;
  co_return outcome(result, "remove", path);
}

}  // namespace millrace
