#include "storage/segment/segment_file.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/io/small_files.h"

namespace millrace {
namespace {

constexpr uint64_t kReserveStepBytesMin = 64 * kKiB;

// A splice costs two trips through a kernel worker. Below this a copy is cheaper.
constexpr uint64_t kSpliceBytesMin = 16 * kKiB;

// Read-ahead follows the size of the reads, so that many slow readers do not flood the page cache.
constexpr uint64_t kReadsAhead = 4;

// Copies are made in pieces, since the pool maps a large block afresh each time.
constexpr uint64_t kCopyPieceBytes = kMiB;

size_t memory_for_copy(uint64_t bytes) {
  const uint64_t rest = bytes % kCopyPieceBytes;
  return bytes - rest + (rest > 0 ? BufferPool::block_size_for(rest) : 0);
}

uint64_t largest_copy_in(size_t memory) {
  const uint64_t rest = memory % kCopyPieceBytes;
  return memory - rest + block_floor(std::bit_floor(rest));
}

}  // namespace

SegmentFile::SegmentFile(SegmentContext& context, const std::string& path, uint64_t size)
    : context_(context),
      tail_(context.tails, size),
      written_(size),
      reserved_(size),
      writer_(context.files, path, {.mode = OpenMode::kWrite, .direct = context.options.direct}),
      reader_(context.files, path, {.mode = OpenMode::kRead}) {}

void SegmentFile::recovered(uint64_t size) {
  tail_.skip_to(size);
  written_ = reserved_ = size;
}

Task<Result<void>> SegmentFile::create() {
  const std::string nothing;
  co_return co_await write_file(context_.shard.disk, path(), nothing);
}

Task<Result<void>> SegmentFile::write(uint64_t end, Sync sync, uint64_t final_size) {
  MR_ASSERT(written_ <= end && end <= size());
  if (end == written_ && (sync == Sync::kNo || !unsynced_)) {
    co_return Result<void>{};
  }
  if (end > written_ && !has_room_up_to(end)) {
    MR_CO_TRY(co_await reserve(end, final_size));
  }
  const auto file = co_await writer_.get();
  MR_CO_TRY(file);

  // A synced write covers only its own bytes, so it is enough only if all earlier ones were synced.
  unsynced_ = unsynced_ || sync == Sync::kNo;
  if (end > written_) {
    MR_CO_TRY(co_await write_blocks(**file, end, unsynced_ ? Sync::kNo : Sync::kYes));
  }
  if (sync == Sync::kYes && unsynced_) {
    MR_CO_TRY(co_await (*file)->sync());
    unsynced_ = false;
  }
  written_ = end;
  tail_.mark_written(end);
  co_return Result<void>{};
}

// A write that grows the file is serialised by the filesystem, and could run out of space halfway.
Task<Result<void>> SegmentFile::reserve(uint64_t end, uint64_t final_size) {
  MR_ASSERT(!has_room_up_to(end));
  const uint64_t step = std::clamp(end, kReserveStepBytesMin, kReserveStepBytesMax);
  const uint64_t needed = block_ceil(end) - reserved_;
  const uint64_t wanted = block_ceil(std::max(end, std::min(end + step, final_size))) - reserved_;
  const auto granted = co_await context_.space.grant(needed, wanted);
  MR_CO_TRY(granted);
  const auto file = co_await writer_.get();
  MR_CO_TRY(file);
  overgrown_ = true;
  MR_CO_TRY(co_await (*file)->allocate(reserved_, *granted));
  reserved_ += *granted;
  co_return Result<void>{};
}

Task<Result<void>> SegmentFile::write_blocks(File& file, uint64_t end, Sync sync) {
  const uint64_t start = block_floor(written_);
  if (tail_.begin() > start) {
    const auto block = co_await read_last_block(written_);
    MR_CO_TRY(block);
    tail_.restore_prefix(block->bytes());
  }

  parts_.clear();
  const uint64_t whole_end = block_floor(end);
  tail_.for_each(start, whole_end, [this](const Buffer& chunk, size_t from, size_t length) {
    parts_.emplace_back(chunk.data() + from, length);
  });
  Buffer last_block;  // A copy, since appends go on filling the tail's own.
  if (end > whole_end) {
    last_block = context_.shard.buffers.allocate(kBlockBytes);
    tail_.copy(whole_end, last_block.bytes().first(end - whole_end));
    std::memset(last_block.data() + (end - whole_end), 0, block_ceil(end) - end);
    parts_.emplace_back(last_block.bytes());
  }

  context_.shard.metrics.segment_writes.add(1);
  context_.shard.metrics.segment_bytes.add(block_ceil(end) - start);
  co_return co_await file.write_at(start, parts_, sync);
}

Task<Result<void>> SegmentFile::trim() {
  MR_ASSERT(written_ == size());
  if (overgrown_) {
    const auto file = co_await writer_.get();
    MR_CO_TRY(file);
    MR_CO_TRY(co_await (*file)->truncate(written_));
    MR_CO_TRY(co_await (*file)->sync());
    reserved_ = written_;
    overgrown_ = false;
  }
  co_return Result<void>{};
}

void SegmentFile::seal() {
  MR_ASSERT(reserved_ == size() && written_ == size());
  sealed_ = true;
  writer_.close();
  parts_ = std::vector<Bytes>();
}

Task<Result<Timestamp>> SegmentFile::modified() {
  const auto file = co_await reader_.get();
  MR_CO_TRY(file);
  co_return co_await (*file)->modified();
}

Task<Result<Buffer>> SegmentFile::read(uint64_t from, uint64_t to) {
  MR_ASSERT(from < to && to <= size());
  Buffer result;
  if (from >= tail_.begin()) {
    tail_.for_each(from, to, [&](const Buffer& chunk, size_t start, size_t length) {
      if (length == to - from) {
        result = chunk.slice(start, length);
      }
    });
  }
  if (!result.empty()) {
    co_return result;
  }

  result = context_.shard.buffers.allocate(to - from).slice(0, to - from);
  const MutableBytes into = result.bytes();
  MR_CO_TRY(co_await fill(from, into));
  co_return result;
}

Task<Result<void>> SegmentFile::fill(uint64_t from, MutableBytes whole) {
  const uint64_t to = from + whole.size();
  for (uint64_t at = from; at < to;) {  // The tail may shrink during each read.
    MutableBytes into = whole.subspan(at - from);
    if (at >= tail_.begin()) {
      tail_.copy(at, into);
    } else if (at < stable_end()) {
      into = into.first(std::min({to, tail_.begin(), stable_end()}) - at);
      MR_CO_TRY(co_await read_stable(at, into));
    } else {
      into = into.first(std::min(to, tail_.begin()) - at);
      const auto block = co_await read_last_block(at + into.size());
      MR_CO_TRY(block);
      std::memcpy(into.data(), block->data() + at % kBlockBytes, into.size());
    }
    at += into.size();
  }
  co_return Result<void>{};
}

bool SegmentFile::is_worth_splicing(uint64_t from, uint64_t to) const {
  return std::min(to, stable_end()) >= from + kSpliceBytesMin;
}

Task<Result<void>> SegmentFile::lend(uint64_t from, uint64_t to, std::vector<Extent>& out,
                                     bool final, bool reads_ahead) {
  while (from < std::min(to, tail_.begin())) {
    uint64_t until = std::min(to, tail_.begin());
    Extent extent;
    if (final && is_worth_splicing(from, until)) {
      until = std::min(until, stable_end());
      auto file = co_await reader_.get();
      MR_CO_TRY(file);
      if (reads_ahead) {
        read_ahead(**file, from, until);
      }
      extent.file = std::move(*file);
      extent.position = from;
    } else {
      auto copy = co_await read(from, until);
      MR_CO_TRY(copy);
      extent.memory = std::move(*copy);
      extent.copied = true;
    }
    extent.size = until - from;
    out.push_back(std::move(extent));
    from = until;
  }
  lend_tail(from, to, out);
  co_return Result<void>{};
}

void SegmentFile::lend_tail(uint64_t from, uint64_t to, std::vector<Extent>& out) const {
  tail_.for_each(from, to, [&](const Buffer& chunk, size_t start, size_t length) {
    out.push_back({.memory = chunk.slice(start, length), .size = length});
  });
}

Task<Result<void>> SegmentFile::lend_copies(uint64_t from, uint64_t to, std::vector<Extent>& out,
                                            bool final) {
  const uint64_t until = std::clamp(tail_.begin(), from, to);
  size_t piece = out.size();
  for (uint64_t at = from; at < until; at += kCopyPieceBytes) {
    const size_t size = std::min(until - at, kCopyPieceBytes);
    out.push_back({.memory = context_.shard.buffers.allocate_copy(size).slice(0, size),
                   .size = size,
                   .copied = true});
  }
  lend_tail(until, to, out);

  if (final && is_worth_splicing(from, until)) {  // Just where a splice would read ahead.
    const auto file = co_await reader_.get();
    MR_CO_TRY(file);
    read_ahead(**file, from, std::min(until, stable_end()));
  }
  for (uint64_t at = from; at < until; at += kCopyPieceBytes) {
    const MutableBytes into = out[piece++].memory.bytes();
    MR_CO_TRY(co_await fill(at, into));
  }
  co_return Result<void>{};
}

uint64_t SegmentFile::make_room_for_copies(uint64_t from, uint64_t to, size_t share) {
  const BufferPool& pool = context_.shard.buffers;
  const auto needed = [&] { return memory_for_copy(std::clamp(tail_.begin(), from, to) - from); };
  if (needed() == 0) {
    return to - from;
  }
  size_t room = share - std::min(share, pool.copied());
  context_.tails.make_room(std::min(room, memory_for_copy(to - from)));  // It may evict our own.
  room = std::min(room, pool.budget() - std::min(pool.budget(), pool.used()));
  return needed() <= room ? to - from : largest_copy_in(room);
}

// The partly filled block that ends at `end`, read past the page cache.
Task<Result<Buffer>> SegmentFile::read_last_block(uint64_t end) {
  const auto file = co_await writer_.get();
  MR_CO_TRY(file);
  Buffer block = context_.shard.buffers.allocate(kBlockBytes);
  const MutableBytes into = block.bytes();
  const auto count = co_await (*file)->read_at(block_floor(end), into);
  MR_CO_TRY(count);
  if (*count < end % kBlockBytes) {
    co_return too_short(end);
  }
  co_return block;
}

Task<Result<void>> SegmentFile::read_stable(uint64_t from, MutableBytes into) {
  const auto file = co_await reader_.get();
  MR_CO_TRY(file);
  const auto count = co_await (*file)->read_at(from, into);
  MR_CO_TRY(count);
  if (*count < into.size()) {
    co_return too_short(from + into.size());
  }
  co_return Result<void>{};
}

void SegmentFile::read_ahead(File& file, uint64_t from, uint64_t to) {
  const uint64_t ahead =
      std::min<uint64_t>(context_.options.read_ahead_bytes, kReadsAhead * (to - from));
  const uint64_t end = std::min(to + ahead, stable_end());
  const bool sequential =
      to <= read_ahead_end_ && read_ahead_end_ <= to + context_.options.read_ahead_bytes;
  const uint64_t start = sequential ? read_ahead_end_ : to;
  if (start < end) {
    file.read_ahead(start, static_cast<uint32_t>(end - start));
    read_ahead_end_ = end;
  }
}

Error SegmentFile::too_short(uint64_t expected) const {
  return make_error(ErrorCode::kCorrupt, "{} ends before byte {}", path(), expected);
}

}  // namespace millrace
