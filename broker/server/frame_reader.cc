#include "broker/server/frame_reader.h"

#include <algorithm>
#include <utility>

#include "broker/handlers/handler.h"
#include "broker/protocol/frames.h"

namespace millrace {
namespace {

using protocol::kLengthPrefixBytes;

constexpr size_t kPrefixAndKeyBytes = kLengthPrefixBytes + sizeof(int16_t);
constexpr int32_t kShortestRequestBytes = 10;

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

  const auto api_key = load_big_endian<int16_t>(block_.data() + kLengthPrefixBytes);
  const Result<size_t> handler = find_handler(api_key, *length);
  MR_CO_TRY(handler);

  Frame frame;
  frame.handler = *handler;
  const size_t total = kLengthPrefixBytes + *length;
  if (total > kStreamBlockBytes) {
    Result<Semaphore::Permit> memory = co_await receive_large(*length);
    MR_CO_TRY(memory);
    frame.memory = std::move(*memory);
  } else {
    if (buffered() < total) {
      MR_CO_TRY(co_await fill(total));
    }
    if (kHandlers[*handler] == &kProduceHandler) {
      frame.memory = co_await memory_.arrived.acquire(block_bytes_for(*length));
    }
  }
  frame.bytes = cut(*length);
  co_return std::move(frame);
}

// An announcement alone takes no memory, unless the connection has shown that it keeps its word.
// That spares a stream of large frames the copying. A newcomer goes ahead of earlier ones, since
// they may all have stalled.
Task<Result<Semaphore::Permit>> FrameReader::receive_large(size_t length) {
  const bool is_prompt = last_arrival_time_ && *last_arrival_time_ <= kPromptTimeMax;
  if (!is_prompt && buffered() < kStreamBlockBytes) {
    MR_CO_TRY(co_await fill(kStreamBlockBytes));
  }
  const size_t cost = block_bytes_for(length);
  Semaphore& share = memory_.share_for(cost, is_prompt);
  const auto line = last_arrival_time_ ? Semaphore::Line::kInOrder : Semaphore::Line::kNewestFirst;
  Semaphore::Permit memory = co_await share.acquire(cost, line, &patience_);
  if (!memory) {
    co_return Error{ErrorCode::kClosed, "the connection was given up"};
  }

  arrival_ = {.share = &share, .began = shard_.clock.now()};
  const size_t total = kLengthPrefixBytes + length;
  const Result<void> filled = co_await fill(total);
  last_arrival_time_ = shard_.clock.now() - arrival_->began;
  arrival_.reset();
  MR_CO_TRY(filled);
  co_return std::move(memory);
}

Result<void> FrameReader::check_arrival(Instant now) {
  if (!arrival_) {
    return {};
  }
  if (now - arrival_->began >= kArrivalTimeMax) {
    return make_error(
        ErrorCode::kTimedOut,
        "a request took more than {} s to arrive; check the network, or send smaller requests",
        kArrivalTimeMax.count());
  }
  const std::optional<size_t> before = std::exchange(arrival_->checked_bytes, buffered());
  if (before && buffered() - *before < kProgressBytesMin && arrival_->share->is_awaited()) {
    return Error{ErrorCode::kTimedOut,
                 "a request has stopped arriving, and others need its memory; check the network, "
                 "or raise --memory"};
  }
  return {};
}

Result<size_t> FrameReader::frame_length() const {
  const auto stated = load_big_endian<int32_t>(block_.data());
  if (stated < kShortestRequestBytes) {
    return make_error(ErrorCode::kCorrupt,
                      "a request states a length of {} bytes; is this a Kafka client?", stated);
  }
  const auto length = static_cast<size_t>(stated);
  if (length > bytes_max_) {
    return make_error(
        ErrorCode::kTooLarge,
        "a request of {} bytes exceeds socket.request.max.bytes ({}); raise that, "
        "or check that the client speaks Kafka's protocol, and TLS only if the listener does",
        length, bytes_max_);
  }
  const size_t cost = block_bytes_for(length);
  if (const size_t share = memory_.huge.capacity(); cost > share) {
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
                           ? std::min(block_.capacity(), count + kLookaheadBytes)
                           : block_.capacity();
  while (buffered() < count) {
    const MutableBytes room = block_.room().first(limit - buffered());
    const Result<size_t> received = co_await socket_.receive(room);
    if (!received) {
      co_return Error{ErrorCode::kClosed, received.error().message};
    }
    if (*received == 0) {
      co_return Error{ErrorCode::kClosed, "the stream has ended"};
    }
    block_.add(*received);
  }
  co_return Result<void>{};
}

void FrameReader::make_room(size_t count) {
  if (buffered() == 0) {
    block_.move_to(shard_.buffers, idle_block_bytes_);
  } else if (count > block_.capacity()) {
    block_.move_to(shard_.buffers, BufferPool::block_size_for(std::max(count, kStreamBlockBytes)));
  }
}

Buffer FrameReader::cut(size_t length) {
  Buffer frame = block_.take(kLengthPrefixBytes + length).slice(kLengthPrefixBytes, length);
  idle_block_bytes_ =
      kLengthPrefixBytes + length > kBlockBytes ? idle_block_bytes_max_ : kBlockBytes;

  // Letting go of a large block leaves it to the frame, so that it is freed while still in cache.
  if (buffered() == 0 && block_.size() > idle_block_bytes_) {
    block_ = {};
  } else if (block_.size() > kStreamBlockBytes) {
    MR_ASSERT(buffered() <= kLookaheadBytes);
    block_.move_to(shard_.buffers, idle_block_bytes_);
  }
  return frame;
}

}  // namespace millrace
