#include "net/tcp/message_reader.h"

#include <cstring>
#include <utility>

#include "net/transport.h"

namespace millrace {
namespace {

Error end_of_stream() {
  return {ErrorCode::kClosed, "the connection was closed"};
}

}  // namespace

Task<Result<void>> receive_exactly(Socket& socket, MutableBytes into) {
  while (!into.empty()) {
    const Result<size_t> received = co_await socket.receive(into);
    MR_CO_TRY(received);
    if (*received == 0) {
      co_return end_of_stream();
    }
    into = into.subspan(*received);
  }
  co_return Result<void>{};
}

Task<Result<Buffer>> MessageReader::next() {
  if (buffered() < kMessagePrefixBytes) {
    MR_CO_TRY(co_await fill(kMessagePrefixBytes));
  }
  const size_t length = load_big_endian<uint32_t>(block_.data());
  if (length == 0 || length > Channel::kMessageBytesMax) {
    co_return make_error(length == 0 ? ErrorCode::kCorrupt : ErrorCode::kTooLarge,
                         "the peer announced a message of {} bytes, and one has 1 to {}", length,
                         Channel::kMessageBytesMax);
  }

  // The next message is likely to be of the same kind. If it is large, what the waiting block takes
  // of it has to be copied.
  const size_t total = kMessagePrefixBytes + length;
  const bool large = length > kSmallMessageBytesMax;
  waiting_block_bytes_ = total > kBlockBytes && !large ? kWaitingBlockBytesMax : kBlockBytes;

  if (buffered() < total) {
    if (large) {
      co_return co_await receive_large(length);
    }
    MR_CO_TRY(co_await fill(total));
  }
  co_return take(total).slice(kMessagePrefixBytes, length);
}

Task<Result<void>> MessageReader::fill(size_t count) {
  if (buffered() == 0) {
    block_.move_to(buffers_, waiting_block_bytes_);
  } else if (count > block_.capacity()) {
    block_.move_to(buffers_, kStreamBlockBytes);
  }
  while (buffered() < count) {
    const MutableBytes room = block_.room();
    const Result<size_t> received = co_await socket_.receive(room);
    MR_CO_TRY(received);
    if (*received == 0) {
      co_return end_of_stream();
    }
    block_.add(*received);
  }
  co_return Result<void>{};
}

Task<Result<Buffer>> MessageReader::receive_large(size_t length) {
  Buffer message = buffers_.allocate(length).slice(0, length);
  const size_t early = buffered() - kMessagePrefixBytes;
  std::memcpy(message.data(), take(buffered()).data() + kMessagePrefixBytes, early);
  const MutableBytes rest = message.bytes().subspan(early);
  MR_CO_TRY(co_await receive_exactly(socket_, rest));
  co_return std::move(message);
}

Buffer MessageReader::take(size_t count) {
  Buffer taken = block_.take(count);
  if (buffered() == 0 && block_.size() > waiting_block_bytes_) {
    block_ = {};
  }
  return taken;
}

}  // namespace millrace
