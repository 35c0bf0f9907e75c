#include "core/io/uring/uring_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <utility>

#include "core/io/uring/io_vectors.h"

namespace millrace {

namespace {

int set_lock(int descriptor, short type) {
  // Unlike flock(), this kind excludes the locks that Java takes.
  struct flock whole{};
  whole.l_type = type;
  return ::fcntl(descriptor, F_OFD_SETLK, &whole) == 0 ? 0 : -errno;
}

}  // namespace

UringFile::UringFile(const FileServices& services, int descriptor, std::string path, bool direct)
    : ring_(services.ring),
      polled_ring_(services.polled_ring),
      blocking_(services.blocking),
      metrics_(services.metrics),
      descriptor_(descriptor),
      drive_(services.drives.drive_of(descriptor)),
      queue_(services.drives.find(drive_)),
      path_(std::move(path)),
      direct_(direct) {}

UringFile::~UringFile() {
  if (lock_slot_) {
    set_lock(descriptor_, F_UNLCK);  // The next owner may be asking already.
    ring_.release_file(*lock_slot_);
  }
  if (polled_lock_slot_) {
    polled_ring_->release_file(*polled_lock_slot_);
  }
  // On a worker, since the last close of a deleted file frees all its blocks.
  ring_.launch([this](io_uring_sqe* sqe) {
    io_uring_prep_close(sqe, descriptor_);
    io_uring_sqe_set_flags(sqe, IOSQE_ASYNC);
  });
}

Error UringFile::error(int errno_value, std::string_view verb) const {
  return system_error(errno_value, fmt::format("cannot {} {}", verb, path_));
}

Result<void> UringFile::outcome(int result, std::string_view verb) const {
  return result < 0 ? error(-result, verb) : Result<void>{};
}

Ring* UringFile::transfer_ring() const {
  return direct_ && polled_ring_ != nullptr ? polled_ring_ : &ring_;
}

// A polled request is turned away if the drive's poll queues are full, or have gone since the
// start. Unlike a failure, that is safe to repeat: the caller still has the bytes, and no page was
// dropped.
bool UringFile::falls_back(Ring*& ring, int result) const {
  return (result == -EAGAIN || result == -EOPNOTSUPP) && std::exchange(ring, &ring_) != &ring_;
}

Task<Result<size_t>> UringFile::read_at(uint64_t position, MutableBytes into) {
  Semaphore::Permit turn;
  if (queue_ != nullptr) {
    Semaphore::Permit granted = co_await queue_->acquire();
    turn = std::move(granted);
  }
  Ring* ring = transfer_ring();
  size_t done = 0;
  while (done < into.size()) {
    Operation read(*ring);
    io_uring_prep_read(read.sqe(), descriptor_, into.data() + done,
                       static_cast<unsigned>(std::min(into.size() - done, kGiB)), position + done);
    const int count = co_await read;
    if (falls_back(ring, count)) {
      continue;
    }
    MR_CO_TRY(outcome(count, "read"));
    done += count;
    if (count == 0 || (direct_ && count % kBlockBytes != 0)) {
      break;
    }
  }
  co_return done;
}

// RWF_DSYNC means the same on the polled ring: the filesystem reports a direct write only after the
// FUA or the sync that makes it durable, however it learnt that the drive had finished.
Task<Result<void>> UringFile::write_at(uint64_t position, std::span<const Bytes> parts, Sync sync) {
  Semaphore::Permit turn;
  if (queue_ != nullptr) {
    Semaphore::Permit granted = co_await queue_->acquire();
    turn = std::move(granted);
  }
  Ring* ring = transfer_ring();
  IoVectors vectors(parts);
  while (!vectors.done()) {
    const std::span<iovec> next = vectors.next();
    Operation write(*ring);
    io_uring_prep_writev2(write.sqe(), descriptor_, next.data(), static_cast<unsigned>(next.size()),
                          position, sync == Sync::kYes ? RWF_DSYNC : 0);
    const int count = co_await write;
    if (falls_back(ring, count)) {
      continue;
    }
    MR_CO_TRY(as_final(outcome(count == 0 ? -EIO : count, "write")));
    metrics_.written_bytes.add(count);
    if (sync == Sync::kYes) {
      count_flush(count);
    } else {
      unsynced_bytes_ += count;
    }
    position += count;
    vectors.advance(count);
  }
  co_return Result<void>{};
}

Task<Result<void>> UringFile::sync() {
  const uint64_t bytes = std::exchange(unsynced_bytes_, 0);
  Operation sync(ring_);
  io_uring_prep_fsync(sync.sqe(), descriptor_, IORING_FSYNC_DATASYNC);
  const int result = co_await sync;
  if (result >= 0) {
    count_flush(bytes);
  }
  co_return as_final(outcome(result, "sync"));
}

void UringFile::count_flush(uint64_t bytes) {
  metrics_.flushes.add(1);
  metrics_.flush_bytes.record(bytes);
}

Task<Result<void>> UringFile::allocate(uint64_t position, uint64_t length) {
  Operation allocate(ring_);
  io_uring_prep_fallocate(allocate.sqe(), descriptor_, 0, static_cast<off_t>(position),
                          static_cast<off_t>(length));
  const int result = co_await allocate;
  co_return outcome(result, "reserve space for");
}

Task<Result<void>> UringFile::truncate(uint64_t size) {
  int result = 0;
  const std::function<void()> call = [&] {
    result = ::ftruncate(descriptor_, static_cast<off_t>(size)) == 0 ? 0 : -errno;
  };
  co_await blocking_.run(call);
  co_return outcome(result, "truncate");
}

Task<Result<void>> UringFile::examine(unsigned fields, struct statx& status) {
  Operation stat(ring_);
  io_uring_prep_statx(stat.sqe(), descriptor_, "", AT_EMPTY_PATH, fields, &status);
  const int result = co_await stat;
  co_return outcome(result, "examine");
}

Task<Result<uint64_t>> UringFile::size() {
  struct statx status{};
  MR_CO_TRY(co_await examine(STATX_SIZE, status));
  co_return status.stx_size;
}

Task<Result<Timestamp>> UringFile::modified() {
  struct statx status{};
  MR_CO_TRY(co_await examine(STATX_MTIME, status));
  co_return Timestamp{status.stx_mtime.tv_sec * 1000 + status.stx_mtime.tv_nsec / 1'000'000};
}

Task<Result<uint64_t>> UringFile::data_end(uint64_t from) {
  auto end = static_cast<off_t>(from);
  int result = 0;
  const std::function<void()> call = [&] {
    off_t data = 0;
    while (end >= 0 && (data = ::lseek(descriptor_, end, SEEK_DATA)) >= 0) {
      end = ::lseek(descriptor_, data, SEEK_HOLE);
    }
    result = errno == ENXIO ? 0 : -errno;
  };
  co_await blocking_.run(call);
  MR_CO_TRY(outcome(result, "examine"));
  co_return static_cast<uint64_t>(end);
}

Task<bool> UringFile::is_abandoned() {
  struct statx status{};
  const auto examined = co_await examine(STATX_NLINK, status);
  // Only a file's sole user gets a write lease. Breaking one sends a signal: make it a harmless
  // one.
  co_return examined&& status.stx_nlink == 0 && ::fcntl(descriptor_, F_SETSIG, SIGURG) == 0 &&
      ::fcntl(descriptor_, F_SETLEASE, F_WRLCK) == 0 &&
      ::fcntl(descriptor_, F_SETLEASE, F_UNLCK) == 0;
}

void UringFile::read_ahead(uint64_t position, uint32_t length) {
  for (uint32_t done = 0; done < length; done += kAdviceBytesMax) {
    ring_.launch(io_uring_prep_fadvise, descriptor_, position + done,
                 std::min(kAdviceBytesMax, length - done), POSIX_FADV_WILLNEED);
  }
}

Task<Result<void>> UringFile::drop_cache() {
  return advise(POSIX_FADV_DONTNEED);
}

Task<Result<void>> UringFile::advise(int advice) {
  Operation advise(ring_);
  io_uring_prep_fadvise(advise.sqe(), descriptor_, 0, 0, advice);
  const int result = co_await advise;
  co_return outcome(result, "advise the kernel on");
}

Result<void> UringFile::try_lock() {
  MR_TRY(outcome(set_lock(descriptor_, F_WRLCK), "lock"));
  MR_TRY(hold_in(ring_, lock_slot_));
  // The lock must outlast the writes of both rings.
  return polled_ring_ != nullptr ? hold_in(*polled_ring_, polled_lock_slot_) : Result<void>{};
}

Result<void> UringFile::hold_in(Ring& ring, std::optional<unsigned>& slot) {
  if (!slot) {
    const int held = ring.hold_file(descriptor_);
    MR_TRY(outcome(held, "hold the lock on"));
    slot = held;
  }
  return {};
}

}  // namespace millrace
