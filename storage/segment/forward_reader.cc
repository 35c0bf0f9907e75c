#include "storage/segment/forward_reader.h"

#include <algorithm>

namespace millrace {
namespace {

constexpr uint64_t kReadBytesMax = kMiB;

// A paced reader works beside producers, whose writes queue behind each of its reads.
constexpr uint64_t kPacedReadBytesMax = 128 * kKiB;

}  // namespace

Task<Result<ForwardReader>> ForwardReader::open(ShardContext& shard, std::string path,
                                                OpenOptions options, Pace pace) {
  auto file = co_await shard.disk.open(std::move(path), options);
  MR_CO_TRY(file);
  const auto size = co_await (*file)->size();
  MR_CO_TRY(size);
  co_return ForwardReader(shard.buffers, std::move(*file), *size, std::move(pace));
}

Task<Result<Bytes>> ForwardReader::view(uint64_t position, uint64_t length) {
  if (position + length > size_) {
    co_return Bytes{};
  }
  if (position < start_ || position + length > start_ + window_.size()) {
    // Small at first, since most logs have next to nothing above their recovery point.
    step_ = std::min(
        {2 * step_, pace_ ? kPacedReadBytesMax : kReadBytesMax, uint64_t{buffers_->budget() / 64}});
    start_ = block_floor(position);
    window_ = {};
    const uint64_t end = std::min(size_, std::max(start_ + step_, position + length));
    const Buffer block = buffers_->allocate(end - start_);
    const MutableBytes into = block.bytes().first(block_ceil(end - start_));
    const auto count = co_await file_->read_at(start_, into);
    MR_CO_TRY(count);
    window_ = block.slice(0, *count);
    if (pace_) {
      const Task<Result<void>> pause = pace_(into.size());
      MR_CO_TRY(co_await pause);
    }
  }
  const bool held = position + length <= start_ + window_.size();
  co_return held ? window_.bytes().subspan(position - start_, length) : Bytes{};
}

}  // namespace millrace
