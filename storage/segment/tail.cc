#include "storage/segment/tail.h"

#include <bit>
#include <cstring>

namespace millrace {
namespace {

constexpr uint64_t kChunkBytesMax = 256 * kKiB;

}  // namespace

void TailCache::trim() {
  while (!written_.empty() && (written_bytes_ > written_bytes_max_ || buffers_.spent())) {
    written_.front().tail->drop_first();
  }
}

void TailCache::evict_all() {
  while (!written_.empty()) {
    written_.front().tail->drop_first();
  }
}

void TailCache::make_room(size_t bytes) {
  while (!written_.empty() && buffers_.used() + bytes > buffers_.budget()) {
    written_.front().tail->drop_first();
  }
}

Tail::~Tail() {
  for (const auto& chunk : chunks_) {
    (chunk->linked() ? cache_.written_bytes_ : cache_.unwritten_bytes_) -= chunk->buffer.size();
  }
}

void Tail::append(Bytes bytes) {
  while (!bytes.empty()) {
    const TailChunk& chunk = chunk_with_room(bytes.size());
    const size_t count = std::min<uint64_t>(bytes.size(), chunk.end() - end_);
    std::memcpy(chunk.buffer.data() + (end_ - chunk.position), bytes.data(), count);
    end_ += count;
    bytes = bytes.subspan(count);
  }
}

TailChunk& Tail::chunk_with_room(size_t wanted) {
  if (!chunks_.empty() && chunks_.back()->end() > end_) {
    TailChunk& last = *chunks_.back();
    if (last.linked()) {
      last.unlink();
      --written_chunks_;
      cache_.written_bytes_ -= last.buffer.size();
      cache_.unwritten_bytes_ += last.buffer.size();
    }
    return last;
  }

  // Chunks grow with the tail, so that a quiet partition wastes little and a busy one has few.
  const uint64_t size = std::min(std::max<uint64_t>(wanted, (end_ - begin_) / 4), kChunkBytesMax);
  cache_.trim();
  TailChunk& chunk = *chunks_.emplace_back(std::make_unique<TailChunk>());
  chunk.tail = this;
  chunk.position = block_floor(end_);
  chunk.buffer = cache_.buffers_.allocate(size);
  cache_.unwritten_bytes_ += chunk.buffer.size();
  return chunk;
}

void Tail::restore_prefix(Bytes block) {
  const TailChunk& first = *chunks_.front();
  MR_ASSERT(first.position == block_floor(begin_) && block.size() >= begin_ - first.position);
  std::memcpy(first.buffer.data(), block.data(), begin_ - first.position);
  begin_ = first.position;
}

void Tail::mark_written(uint64_t position) {
  for (; written_chunks_ < chunks_.size(); ++written_chunks_) {
    TailChunk& chunk = *chunks_[written_chunks_];
    if (std::min(chunk.end(), end_) > position) {
      break;
    }
    cache_.written_.push_back(chunk);
    cache_.unwritten_bytes_ -= chunk.buffer.size();
    cache_.written_bytes_ += chunk.buffer.size();
  }
  cache_.trim();
}

void Tail::copy(uint64_t from, MutableBytes into) const {
  std::byte* target = into.data();
  for_each(from, from + into.size(), [&](const Buffer& buffer, size_t start, size_t length) {
    std::memcpy(target, buffer.data() + start, length);
    target += length;
  });
}

size_t Tail::find(uint64_t position) const {
  if (!chunks_.empty() && position >= chunks_.back()->position) {
    return chunks_.size() - 1;  // The usual case, without touching the colder chunks.
  }
  const auto ends_by = [&](const auto& chunk) { return chunk->end() <= position; };
  return std::ranges::partition_point(chunks_, ends_by) - chunks_.begin();
}

void Tail::drop_first() {
  MR_ASSERT(written_chunks_ > 0);
  begin_ = std::min(chunks_.front()->end(), end_);
  cache_.written_bytes_ -= chunks_.front()->buffer.size();
  chunks_.erase(chunks_.begin());
  --written_chunks_;
}

}  // namespace millrace
