#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/base/bytes.h"
#include "core/base/ids.h"
#include "core/base/result.h"
#include "core/runtime/task.h"

namespace millrace {

/// The most that is reserved ahead of a file that grows.
constexpr uint64_t kReserveStepBytesMax = 64 * kMiB;

enum class Sync {
  kNo,   ///< The bytes survive the death of the process.
  kYes,  ///< The bytes of this write, and no others, also survive a power cut.
};

/// An open file. It belongs to the shard that opened it, which closes it by destroying it once no
/// operation is in flight. Errors name the path.
///
/// A failed write or sync is always kIo, on a full disk too: the kernel may have dropped the pages,
/// so it must not be repeated. allocate() is how to learn of a full disk without harm.
///
/// With OpenOptions::direct, every position, length and address is a multiple of kBlockBytes.
class File {
 public:
  virtual ~File() = default;

  /// Yields the number of bytes read, which is short only at the end of the file.
  virtual Task<Result<size_t>> read_at(uint64_t position, MutableBytes into) = 0;

  /// Writes all of `parts`, back to back. They must not change until it finishes.
  virtual Task<Result<void>> write_at(uint64_t position, std::span<const Bytes> parts,
                                      Sync sync) = 0;

  /// Makes all finished writes, and the size, survive a power cut.
  virtual Task<Result<void>> sync() = 0;

  /// Reserves space, and grows the file with zeros to cover the range.
  virtual Task<Result<void>> allocate(uint64_t position, uint64_t length) = 0;

  virtual Task<Result<void>> truncate(uint64_t size) = 0;
  virtual Task<Result<uint64_t>> size() = 0;
  virtual Task<Result<Timestamp>> modified() = 0;

  /// A position, `from` or later, after which the file holds only zeros. It reads no data.
  virtual Task<Result<uint64_t>> data_end(uint64_t from) = 0;

  /// Whether nothing else leads to the file: no name, and no other descriptor in any process.
  virtual Task<bool> is_abandoned() = 0;

  /// Starts to bring the range into the page cache, and returns at once.
  virtual void read_ahead(uint64_t position, uint32_t length) = 0;

  /// Drops the file's clean pages, so that reads show what the device holds.
  virtual Task<Result<void>> drop_cache() = 0;

  /// Locks the file until it is closed. kBusy if another open file holds the lock, Java's included.
  /// If the process dies, the lock lasts until the last of this shard's writes has landed.
  virtual Result<void> try_lock() = 0;
};

/// For implementations: the outcome of a write or a sync, whose every failure is kIo.
inline Result<void> as_final(Result<void> outcome) {
  if (!outcome) {
    outcome.error().code = ErrorCode::kIo;
  }
  return outcome;
}

enum class OpenMode {
  kRead,     ///< An existing file. The kernel reads nothing ahead unless told to.
  kWrite,    ///< An existing file, for reading and writing.
  kCreate,   ///< The same, but made if it is missing.
  kReplace,  ///< The same, and emptied.
};

struct OpenOptions {
  OpenMode mode = OpenMode::kRead;
  bool direct = false;  ///< Bypass the page cache.
};

struct DirectoryEntry {
  std::string name;
  bool is_directory = false;
};

struct DiskSpace {
  uint64_t capacity = 0;
  uint64_t available = 0;  ///< To a user without privileges.
};

/// One shard's way to the filesystem. A new, renamed or removed name survives a power cut only
/// after sync_directory() on its parent.
class Disk {
 public:
  virtual ~Disk() = default;

  virtual Task<Result<std::unique_ptr<File>>> open(std::string path, OpenOptions options) = 0;

  /// Fills `into` from a file that is on loan, as for Socket::send_file().
  virtual Task<Result<void>> read_lent(const File& file, uint64_t position, MutableBytes into) = 0;
  /// File::read_ahead() for such a file. It finishes once the drive has been asked.
  virtual Task<> read_ahead_lent(const File& file, uint64_t position, size_t length) = 0;

  /// kAlreadyExists if the name is taken.
  virtual Task<Result<void>> make_directory(std::string path) = 0;
  virtual Task<Result<void>> sync_directory(std::string path) = 0;

  /// Sorted by name.
  virtual Task<Result<std::vector<DirectoryEntry>>> list(std::string path) = 0;

  /// Moves a file, replacing any at `to`, or a directory.
  virtual Task<Result<void>> rename(std::string from, std::string to) = 0;

  /// Those who have the file open can go on using it.
  virtual Task<Result<void>> remove_file(std::string path) = 0;

  /// The directory must be empty.
  virtual Task<Result<void>> remove_directory(std::string path) = 0;

  /// Of the filesystem that holds `path`.
  virtual Task<Result<DiskSpace>> space(std::string path) = 0;
};

}  // namespace millrace
