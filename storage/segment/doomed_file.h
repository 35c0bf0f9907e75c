#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "core/io/shard_context.h"

namespace millrace {

/// A large file that is about to lose its name. Freeing all its blocks at once can hold up every
/// write to the drive for tens of milliseconds, so this frees them a few at a time.
///
/// It is all optional: whatever is left goes when the last user closes the file.
class DoomedFile {
 public:
  /// Yields none for a file that is small, or cannot be opened.
  static Task<std::optional<DoomedFile>> hold(ShardContext& shard, std::string path);

  /// What is left of it.
  [[nodiscard]] uint64_t size() const { return size_; }

  /// For after the name has durably gone. Leaves a file alone that anybody is still reading, and
  /// stops once `hurried()`.
  Task<> shred(const std::function<bool()>& hurried);

 private:
  DoomedFile(Scheduler& scheduler, std::unique_ptr<File> file, uint64_t size)
      : scheduler_(&scheduler), file_(std::move(file)), size_(size) {}

  Scheduler* scheduler_;
  std::unique_ptr<File> file_;
  uint64_t size_;
};

}  // namespace millrace
