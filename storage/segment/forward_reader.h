#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "core/io/shard_context.h"

namespace millrace {

/// Called with the size of each read. It may hold the reader back, or end its work with an error.
using Pace = std::function<Task<Result<void>>(uint64_t bytes)>;

/// Reads a file in aligned pieces, which suits a direct descriptor. Going back costs a new read.
class ForwardReader {
 public:
  static Task<Result<ForwardReader>> open(ShardContext& shard, std::string path,
                                          OpenOptions options, Pace pace = {});

  ForwardReader(BufferPool& buffers, std::unique_ptr<File> file, uint64_t size, Pace pace = {})
      : buffers_(&buffers), file_(std::move(file)), size_(size), pace_(std::move(pace)) {}

  [[nodiscard]] File& file() const { return *file_; }
  [[nodiscard]] uint64_t size() const { return size_; }

  /// Takes the file to end at `size`, if that is sooner.
  void limit(uint64_t size) { size_ = std::min(size_, size); }

  /// Good until the next call. Empty if the file ends before the range does.
  Task<Result<Bytes>> view(uint64_t position, uint64_t length);

 private:
  BufferPool* buffers_;
  std::unique_ptr<File> file_;
  uint64_t size_;
  Pace pace_;
  Buffer window_;
  uint64_t start_ = 0;
  uint64_t step_ = 16 * kKiB;
};

}  // namespace millrace
