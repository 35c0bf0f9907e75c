#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "tests/sim/inode.h"

namespace millrace::sim {

/// A call to a Disk or a File that is about to start.
struct Operation {
  enum class Kind {
    kOpen,
    kRead,
    kWrite,
    kSync,
    kAllocate,
    kTruncate,
    kSize,
    kDropCache,
    kMakeDirectory,
    kSyncDirectory,
    kList,
    kRename,
    kRemove,
  };
  Kind kind;
  std::string_view path;
  uint64_t position = 0;
  uint64_t length = 0;
  bool direct = false;
  uint64_t number = 0;  ///< How many operations the filesystem saw before this one.
};

/// A tree of files in memory. It outlives the runtimes that use it, so that a test can restart on
/// the same files. It starts as an empty root, which is also the working directory.
class Filesystem {
 public:
  using Predicate = std::function<bool(const Operation&)>;

  Filesystem();
  Filesystem(Filesystem&&) = default;
  Filesystem& operator=(Filesystem&&) = default;

  /// What a crash at this moment could leave, with the writes in flight partly done. This
  /// filesystem and its users notice nothing, and can go on to stop cleanly.
  [[nodiscard]] Filesystem crash_image(Crash crash, uint64_t seed) const;

  /// Calls `hook` before each operation, for instance to take a crash image. Null stops it.
  void before_each(std::function<void(const Operation&)> hook) { hook_ = std::move(hook); }

  /// Fails the operations that match, as a broken (kIo) or full (kNoSpace) device would. A failed
  /// write may be partly done, and a failed sync may lose the writes that it covered. Null stops
  /// it.
  void fail_when(Predicate matches, ErrorCode code = ErrorCode::kIo);

  /// Fails one write or sync: the one that follows `skipped` others from now.
  void fail_write_or_sync(uint64_t skipped, ErrorCode code = ErrorCode::kIo);

  /// Files take whole blocks of this much, which is otherwise without limit.
  void set_capacity(uint64_t bytes) { capacity_ = bytes; }
  [[nodiscard]] DiskSpace space() const;

  [[nodiscard]] uint64_t operations() const { return operations_; }
  [[nodiscard]] uint64_t failures() const { return failures_; }
  [[nodiscard]] size_t open_files() const { return open_files_; }

  /// Direct access for tests, at once and durable. A path that is read or changed must exist.
  [[nodiscard]] bool exists(std::string_view path) const;
  [[nodiscard]] std::vector<std::string> list(std::string_view path) const;
  [[nodiscard]] uint64_t size(std::string_view path) const;
  [[nodiscard]] std::string read(std::string_view path) const;
  void overwrite(std::string_view path, uint64_t position, std::string_view bytes);
  void flip_bit(std::string_view path, uint64_t position);
  void resize(std::string_view path, uint64_t size);
  void remove(std::string_view path);

  /// Makes or replaces a file, and makes its missing parents.
  void put(std::string_view path, std::string_view contents);

  /// If not, a write with Sync::kYes is as good as one without. For showing that a test can fail.
  bool writes_sync = true;

 private:
  friend class SimDisk;
  friend class SimFile;

  /// A name in an existing directory, and what it is bound to, if anything.
  struct Place {
    std::shared_ptr<Inode> parent;
    std::string name;
    std::shared_ptr<Inode> inode;
  };

  [[nodiscard]] Result<Place> locate(std::string_view path) const;
  [[nodiscard]] Result<Place> locate_existing(std::string_view path) const;
  [[nodiscard]] Place expect(std::string_view path) const;

  /// Announces an operation, and yields the failure that it is to end in, if any.
  Result<void> begin(Operation operation);

  /// Whether `file` may grow to `size`.
  [[nodiscard]] Result<void> check_room(const Inode& file, uint64_t size,
                                        std::string_view path) const;

  std::shared_ptr<Inode> root_;
  std::optional<uint64_t> capacity_;
  std::function<void(const Operation&)> hook_;
  Predicate fails_;
  int failure_errno_ = 0;
  uint64_t operations_ = 0;
  uint64_t failures_ = 0;
  size_t open_files_ = 0;
};

}  // namespace millrace::sim
