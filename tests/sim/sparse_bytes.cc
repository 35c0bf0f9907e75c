#include "tests/sim/sparse_bytes.h"

#include <algorithm>

namespace millrace::sim {
namespace {

constexpr std::array<char, kBlockBytes> kZeros{};

std::string_view zeros(size_t count) {
  return {kZeros.data(), count};
}

}  // namespace

std::string SparseBytes::read(uint64_t position, size_t length) const {
  if (position >= size_) {
    return {};
  }
  std::string result(std::min(length, size_ - position), '\0');
  const uint64_t end = position + result.size();
  for (auto block = blocks_.lower_bound(block_floor(position));
       block != blocks_.end() && block->first < end; ++block) {
    const uint64_t from = std::max(block->first, position);
    const uint64_t to = std::min(block->first + kBlockBytes, end);
    std::memcpy(&result[from - position], block->second->data() + from % kBlockBytes, to - from);
  }
  return result;
}

void SparseBytes::write(uint64_t position, std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, kBlockBytes - position % kBlockBytes);
    write_within_block(position, piece);
    bytes.remove_prefix(piece.size());
    position += piece.size();
    size_ = std::max(size_, position);
  }
}

void SparseBytes::resize(uint64_t size) {
  blocks_.erase(blocks_.lower_bound(size), blocks_.end());
  write_within_block(size, zeros(block_ceil(size) - size));
  size_ = size;
}

void SparseBytes::write_within_block(uint64_t position, std::string_view bytes) {
  if (!blocks_.contains(block_floor(position)) && bytes == zeros(bytes.size())) {
    return;
  }
  std::shared_ptr<Block>& block = blocks_[block_floor(position)];
  if (block.use_count() != 1) {
    block = std::make_shared<Block>(block ? *block : kZeros);
  }
  bytes.copy(block->data() + position % kBlockBytes, bytes.size());
}

}  // namespace millrace::sim
