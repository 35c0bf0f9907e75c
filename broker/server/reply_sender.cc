#include "broker/server/reply_sender.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace millrace {

size_t ReplySender::add(const Exchange& exchange) {
  const protocol::Writer& reply = exchange.reply();
  size_t size = reply.bytes().size();
  size_t taken = 0;
  for (size_t gap = 0; gap < reply.gaps().size(); ++gap) {
    const size_t position = reply.gaps()[gap].position;
    add_part(reply.bytes().subspan(taken, position - taken));
    taken = position;
    size += reply.gaps()[gap].size;
    for (const Extent& extent : exchange.gap_contents(gap)) {
      if (extent.file) {
        files_.push_back(
            {.parts_before = parts_.size(), .file_bytes_before = file_bytes_, .extent = &extent});
        file_bytes_ += extent.size;
      } else {
        add_part(extent.memory.bytes().first(extent.size));
      }
    }
  }
  add_part(reply.bytes().subspan(taken));
  return size;
}

size_t ReplySender::bytes_in_memory() const {
  return std::transform_reduce(parts_.begin(), parts_.end(), size_t{0}, std::plus(),
                               std::ranges::size);
}

void ReplySender::add_part(Bytes part) {
  if (!part.empty()) {
    parts_.push_back(part);
  }
}

Task<Result<void>> ReplySender::flush() {
  Result<void> outcome = co_await send_all();
  if (reading_ahead_.running() > 0) {
    co_await reading_ahead_.drain();
  }
  parts_.clear();
  files_.clear();
  file_bytes_ = 0;
  next_to_read_ = 0;
  co_return outcome;
}

Task<Result<void>> ReplySender::send_all() {
  const std::span<const Bytes> parts = parts_;
  size_t sent = 0;
  for (const FileRange& range : files_) {
    read_ahead_of(range);
    const std::span<const Bytes> before = parts.subspan(sent, range.parts_before - sent);
    if (!before.empty()) {
      MR_CO_TRY(co_await socket_.send(before, true));
    }
    sent = range.parts_before;
    File& file = *range.extent->file;
    MR_CO_TRY(co_await socket_.send_file(file, range.extent->position, range.extent->size));
  }
  const std::span<const Bytes> rest = parts.subspan(sent);
  if (!rest.empty()) {
    MR_CO_TRY(co_await socket_.send(rest, false));
  }
  co_return Result<void>{};
}

void ReplySender::read_ahead_of(const FileRange& range) {
  const size_t end = range.file_bytes_before + range.extent->size + read_ahead_bytes_;
  while (next_to_read_ < files_.size() && files_[next_to_read_].file_bytes_before < end) {
    const Extent& next = *files_[next_to_read_++].extent;
    reading_ahead_.spawn(
        disk_.read_ahead_lent(*next.file, next.position, std::min(next.size, read_ahead_bytes_)));
  }
}

}  // namespace millrace
