#include "bench/load/connection.h"

#include <algorithm>
#include <cstring>

#include "core/base/logger.h"

namespace millrace::bench {

using protocol::kLengthPrefixBytes;

Connection::Connection(std::unique_ptr<Socket> socket, const Endpoint& broker, const Clock& clock)
    : socket_(std::move(socket)),
      broker_(printable(broker.text())),
      clock_(clock),
      inbox_(16 * kKiB) {}

Task<Result<void>> Connection::watch(Task<Result<void>> step) {
  sending_since_ = clock_.now();
  const Result<void> outcome = co_await step;
  sending_since_ = kNever;
  if (!outcome && !timed_out_after_) {
    co_return make_error(ErrorCode::kPermissionDenied,
                         "cannot connect to {}: {}; check -X security.protocol and ssl.*", broker_,
                         outcome.error().message);
  }
  co_return outcome ? outcome : lost(outcome.error().message);
}

Task<Result<void>> Connection::send(Bytes frame) {
  const std::span<const Bytes> parts(&frame, 1);
  sending_since_ = clock_.now();
  const auto sent = co_await socket_->send(parts, false);
  sending_since_ = kNever;
  if (!sent) {
    co_return lost(sent.error().message);
  }
  co_return Result<void>{};
}

Task<Result<void>> Connection::receive() {
  received_ -= taken_;
  std::memmove(inbox_.data(), inbox_.data() + std::exchange(taken_, 0), received_);
  while (!has_reply()) {
    if (bytes_wanted() > kReplyBytesMax) {
      co_return malformed("its length is implausible");
    }
    inbox_.resize(std::max(inbox_.size(), bytes_wanted()));
    const MutableBytes room = MutableBytes(inbox_).subspan(received_);
    receiving_since_ = clock_.now();
    const auto count = co_await socket_->receive(room);
    receiving_since_ = kNever;
    if (!count) {
      co_return lost(count.error().message);
    }
    if (*count == 0) {
      co_return lost("it closed the connection");
    }
    received_ += *count;
  }
  co_return Result<void>{};
}

size_t Connection::bytes_wanted() const {
  if (received_ - taken_ < kLengthPrefixBytes) {
    return kLengthPrefixBytes;
  }
  return kLengthPrefixBytes + load_big_endian<uint32_t>(inbox_.data() + taken_);
}

bool Connection::has_reply() const {
  return received_ - taken_ >= bytes_wanted();
}

MutableBytes Connection::take_frame() {
  MR_ASSERT(has_reply());
  has_answered_ = true;
  const MutableBytes frame = MutableBytes(inbox_).subspan(taken_, bytes_wanted());
  taken_ += frame.size();
  return frame.subspan(kLengthPrefixBytes);
}

void Connection::enforce(Duration timeout) {
  if (std::min(sending_since_, receiving_since_) <= clock_.now() - timeout) {
    timed_out_after_ = timeout;
    shutdown();
  }
}

Error Connection::lost(std::string_view reason) const {
  if (timed_out_after_) {
    return make_error(ErrorCode::kTimedOut,
                      "the broker at {} has not answered for {:g} s: see its log, or raise "
                      "--timeout",
                      broker_, std::chrono::duration<double>(*timed_out_after_).count());
  }
  return make_error(
      ErrorCode::kClosed, "lost the broker at {} ({}): see its log{}", broker_, reason,
      has_answered_ ? "" : ", and check that -X security.protocol matches its listener");
}

Error Connection::malformed(std::string_view reason) const {
  return make_error(ErrorCode::kCorrupt,
                    "cannot read a reply from {} ({}): check that it is a Kafka listener of this "
                    "-X security.protocol",
                    broker_, reason);
}

}  // namespace millrace::bench
