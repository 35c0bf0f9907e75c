#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "core/base/bytes.h"

namespace millrace::sim {

/// The contents of a file. Blocks of zeros take no memory, and copies share their blocks.
class SparseBytes {
 public:
  [[nodiscard]] uint64_t size() const { return size_; }

  /// Only zeros lie beyond.
  [[nodiscard]] uint64_t data_end() const {
    return blocks_.empty() ? 0 : std::min(size_, blocks_.rbegin()->first + kBlockBytes);
  }

  /// Short at the end.
  [[nodiscard]] std::string read(uint64_t position, size_t length) const;

  /// Both fill any gap with zeros.
  void write(uint64_t position, std::string_view bytes);
  void resize(uint64_t size);

 private:
  using Block = std::array<char, kBlockBytes>;

  void write_within_block(uint64_t position, std::string_view bytes);

  std::map<uint64_t, std::shared_ptr<Block>> blocks_;  ///< By position. Zero beyond `size_`.
  uint64_t size_ = 0;
};

}  // namespace millrace::sim
