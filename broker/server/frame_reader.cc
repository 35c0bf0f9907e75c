#include "broker/server/frame_reader.h"

#include <algorithm>
#include <cstring>

#include "broker/handlers/handler.h"
#include "broker/protocol/frames.h"

namespace millrace {
namespace {

using protocol::kLengthPrefixBytes;

constexpr size_t kPrefixAndKeyBytes = kLengthPrefixBytes + sizeof(int16_t);
constexpr int32_t kShortestRequestBytes = 10;

/// What to wait with after a frame that did not fit the smallest block.
constexpr size_t kBusyIdleBlockBytes = 16 * kKiB;

/// The next frame is unlikely to fit behind one this large, so what is read of it will be copied.
constexpr size_t kLargeFrameBytes = FrameReader::kStreamBlockBytes / 2;
constexpr size_t kLookaheadBytes = kBlockBytes;

size_t block_bytes_for(size_t length) {
  return BufferPool::block_size_for(kLengthPrefixBytes + length);
}

/// The place in kHandlers of the one that takes such a request.
Result<size_t> find_handler(int16_t api_key, size_t length) {
  for (size_t place = 0; place < kHandlers.size(); ++place) {
    const protocol::Api& api = kHandlers[place]->api;
    if (api.key != api_key) {
      continue;
    }
    if (length > FrameReader::kOtherRequestBytesMax && kHandlers[place] != &kProduceHandler) {
      return make_error(ErrorCode::kTooLarge,
                        "a {} request of {} bytes exceeds the limit of {}; ask for less at a time",
                        api.name, length, FrameReader::kOtherRequestBytesMax);
    }
    return place;
  }
  return make_error(ErrorCode::kUnsupported,
                    "it sent a request with API key {}, which Millrace does not support", api_key);
}

}  // namespace

Task<Result<Frame>> FrameReader::next() {
  if (buffered() < kLengthPrefixBytes) {
    MR_CO_TRY(co_await fill(kLengthPrefixBytes));
  }
  const Result<size_t> length = frame_length();
  MR_CO_TRY(length);
  if (buffered() < kPrefixAndKeyBytes) {
    MR_CO_TRY(co_await fill(kPrefixAndKeyBytes));
  }

  const auto api_key = load_big_endian<int16_t>(block_.data() + begin_ + kLengthPrefixBytes);
  const Result<size_t> handler = find_handler(api_key, *length);
  MR_CO_TRY(handler);

  // An announcement alone takes no memory. One proof is enough for a connection, since a stall ends
  // it, and that spares a stream of large frames the copying.
  const size_t total = kLengthPrefixBytes + *length;
  const bool large = total > kStreamBlockBytes;
  const size_t proof = large && trusted_ ? 0 : std::min(total, kStreamBlockBytes);
  if (buffered() < proof) {
    MR_CO_TRY(co_await fill(proof));
  }
  trusted_ = trusted_ || large;

  Frame frame;
  frame.handler = *handler;
  if (large || kHandlers[*handler] == &kProduceHandler) {
    const size_t cost = block_bytes_for(*length);
    frame.memory = co_await memory_.share_for(cost).acquire(cost);
  }
  if (buffered() < total) {
    deadline_ = shard_.clock.now() + kArrivalTimeMax;
    const Result<void> filled = co_await fill(total);
    deadline_ = kNever;
    MR_CO_TRY(filled);
  }
  frame.bytes = cut(*length);
  co_return std::move(frame);
}

Result<size_t> FrameReader::frame_length() const {
  const auto stated = load_big_endian<int32_t>(block_.data() + begin_);
  if (stated < kShortestRequestBytes) {
    return make_error(ErrorCode::kCorrupt,
                      "a request states a length of {} bytes; is this a Kafka client?", stated);
  }
  const auto length = static_cast<size_t>(stated);
  if (length > bytes_max_) {
    return make_error(ErrorCode::kTooLarge,
                      "a request of {} bytes exceeds socket.request.max.bytes ({}); raise that, "
                      "or check that the client speaks Kafka's protocol without TLS",
                      length, bytes_max_);
  }
  const size_t cost = block_bytes_for(length);
  if (const size_t share = memory_.share_for(cost).capacity(); cost > share) {
    return make_error(ErrorCode::kTooLarge,
                      "a request of {} bytes needs a block of {}, and a shard has {} for such "
                      "requests; raise --memory",
                      length, cost, share);
  }
  return length;
}

Task<Result<void>> FrameReader::fill(size_t count) {
  make_room(count);
  const size_t limit = count > kLargeFrameBytes
                           ? std::min(block_.size(), begin_ + count + kLookaheadBytes)
                           : block_.size();
  while (buffered() < count) {
    const MutableBytes room = block_.bytes().subspan(end_, limit - end_);
    const Result<size_t> received = co_await socket_.receive(room);
    if (!received) {
      co_return Error{ErrorCode::kClosed, received.error().message};
    }
    if (*received == 0) {
      co_return Error{ErrorCode::kClosed, "the stream has ended"};
    }
    end_ += *received;
  }
  co_return Result<void>{};
}

void FrameReader::make_room(size_t count) {
  if (buffered() == 0) {
    move_to_block(idle_block_bytes_);
  } else if (begin_ + count > block_.size()) {
    move_to_block(BufferPool::block_size_for(std::max(count, kStreamBlockBytes)));
  }
}

void FrameReader::move_to_block(size_t block_bytes) {
  const bool reusable = block_.size() == block_bytes && block_.unique();
  Buffer target = reusable ? block_ : shard_.buffers.allocate(block_bytes);
  if (buffered() > 0) {
    std::memmove(target.data(), block_.data() + begin_, buffered());
  }
  end_ = buffered();
  begin_ = 0;
  block_ = std::move(target);
}

Buffer FrameReader::cut(size_t length) {
  Buffer frame = block_.slice(begin_ + kLengthPrefixBytes, length);
  begin_ += kLengthPrefixBytes + length;
  idle_block_bytes_ = kLengthPrefixBytes + length > kBlockBytes ? kBusyIdleBlockBytes : kBlockBytes;

  // Letting go of a large block leaves it to the frame, so that it is freed while still in cache.
  if (buffered() == 0 && block_.size() > idle_block_bytes_) {
    block_ = {};
    begin_ = end_ = 0;
  } else if (block_.size() > kStreamBlockBytes) {
    MR_ASSERT(buffered() <= kLookaheadBytes);
    move_to_block(idle_block_bytes_);
  }
  return frame;
}

}  // namespace millrace
