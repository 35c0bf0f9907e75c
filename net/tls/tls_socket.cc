#include "net/tls/tls_socket.h"

#include <algorithm>
#include <array>

#include "core/io/file_copier.h"

namespace millrace {
namespace {

constexpr size_t kSealedRecordBytes = TlsSession::kRecordBytes + TlsSession::kOverheadBytes;

/// Cuts parts into full records, so that small parts share one.
class RecordCutter {
 public:
  explicit RecordCutter(std::span<const Bytes> parts) : parts_(parts) {
    for (const Bytes part : parts) {
      left_ += part.size();
    }
  }

  [[nodiscard]] size_t left() const { return left_; }

  /// Encrypts at most `count` records.
  Result<void> seal(TlsSession& session, size_t count) {
    std::array<std::byte, TlsSession::kRecordBytes> gathered;
    for (; count > 0 && left_ > 0; --count) {
      const size_t size = std::min(left_, gathered.size());
      Bytes record = take(size);
      if (record.size() < size) {
        copy_bytes(record, gathered);
        for (size_t filled = record.size(); filled < size; filled += record.size()) {
          record = take(size - filled);
          copy_bytes(record, std::span(gathered).subspan(filled));
        }
        record = std::span(gathered).first(size);
      }
      MR_TRY(session.encrypt(record));
    }
    return {};
  }

 private:
  /// As much of `size` as lies in one part.
  Bytes take(size_t size) {
    while (part_.empty()) {
      part_ = parts_.front();
      parts_ = parts_.subspan(1);
    }
    const Bytes piece = part_.first(std::min(size, part_.size()));
    part_ = part_.subspan(piece.size());
    left_ -= piece.size();
    return piece;
  }

  std::span<const Bytes> parts_;  ///< Those after `part_`.
  Bytes part_;
  size_t left_ = 0;
};

}  // namespace

TlsSocket::TlsSocket(ShardContext& shard, std::unique_ptr<Socket> plain,
                     std::unique_ptr<TlsSession> session)
    : shard_(shard), plain_(std::move(plain)), session_(std::move(session)) {
  if (session_) {
    session_memory_.emplace(shard_.buffers, kSessionBytes);
  }
}

Task<Result<void>> TlsSocket::await_peer() {
  const Result<Bytes> received = co_await refill(kBlockBytes);
  arrived_ = received.value_or(Bytes{});
  if (arrived_.empty()) {
    co_return Error{ErrorCode::kClosed, "it closed the connection during the TLS handshake"};
  }
  co_return Result<void>{};
}

// A server makes its session only once the client has spoken, so that silence costs it nothing.
Task<Result<void>> TlsSocket::handshake(TlsContext& context, std::string host) {
  session_memory_.emplace(shard_.buffers, kSessionBytes);
  Result<bool> complete = false;
  const std::function<void()> step = [&] {
    if (is_shut_) {
      return;
    }
    if (!session_) {
      session_ = std::make_unique<TlsSession>(context, host);
    }
    session_->feed(std::exchange(arrived_, {}));
    complete = session_->advance_handshake();
  };
  for (size_t total = 0; !*complete;) {
    if (arrived_.empty() && (session_ || context.options().role == TlsRole::kServer)) {
      MR_CO_TRY(co_await await_peer());
    }
    total += arrived_.size();
    if (total > kHandshakeBytesMax) {
      co_return make_error(ErrorCode::kTooLarge, "its TLS handshake exceeds {} bytes",
                           kHandshakeBytesMax);
    }
    co_await shard_.offload.run(step);
    if (is_shut_) {
      co_return Error{ErrorCode::kClosed, "the TLS handshake was given up"};
    }
    const Result<void> sent = co_await send_output(false);  // After a failure, that is the alert.
    MR_CO_TRY(complete);
    MR_CO_TRY(sent);
  }
  co_return Result<void>{};
}

std::unique_ptr<TlsSession> TlsSocket::take_session() {
  session_->keep_input();
  session_memory_.reset();
  return std::move(session_);
}

Task<Result<size_t>> TlsSocket::receive(MutableBytes into) {
  while (true) {
    Result<size_t> count = session_->decrypt(into);
    if (!session_->has_input()) {
      inbox_ = {};
    }
    if (!count || *count > 0 || session_->has_ended()) {
      co_return count;
    }
    const size_t wanted = std::min(into.size(), kBufferBytesMax);
    const Result<Bytes> arrived = co_await refill(wanted);
    MR_CO_TRY(arrived);
    if (arrived->empty()) {
      co_return size_t{0};
    }
    session_->feed(*arrived);
  }
}

Task<Result<Bytes>> TlsSocket::refill(size_t wanted) {
  inbox_ = shard_.buffers.allocate(wanted);
  const MutableBytes room = inbox_.bytes();
  const Result<size_t> count = co_await plain_->receive(room);
  MR_CO_TRY(count);
  co_return Bytes(room.first(*count));
}

Task<Result<void>> TlsSocket::send(std::span<const Bytes> parts, bool more) {
  constexpr size_t kRecordsMax = kBufferBytesMax / kSealedRecordBytes;
  RecordCutter records(parts);
  const size_t sealed_bytes = records.left() + kRecordsMax * TlsSession::kOverheadBytes;
  const Buffer outbox = shard_.buffers.allocate(std::min(sealed_bytes, kBufferBytesMax));
  while (records.left() > 0) {
    session_->give_room(outbox.bytes());
    if (const Result<void> sealed = records.seal(*session_, kRecordsMax); !sealed) {
      session_->take_output();
      co_return Error{ErrorCode::kClosed, sealed.error().message};
    }
    const bool goes_on = more || records.left() > 0;
    MR_CO_TRY(co_await send_output(goes_on));
  }
  co_return Result<void>{};
}

Task<Result<void>> TlsSocket::send_output(bool more) {
  const TlsSession::Output output = session_->take_output();
  const std::array<Bytes, 2> both{output.in_room, as_bytes(output.beyond)};
  if (both[0].empty() && both[1].empty()) {
    co_return Result<void>{};
  }
  const std::span<const Bytes> parts(both.data(), both[1].empty() ? 1 : 2);
  co_return co_await plain_->send(parts, more);
}

Task<Result<void>> TlsSocket::send_file(File& file, uint64_t position, size_t length) {
  const FileCopier copier{shard_.disk, shard_.buffers, shard_.metrics};
  co_return co_await copier.send(*this, file, position, length);
}

void TlsSocket::shutdown() {
  is_shut_ = true;
  plain_->shutdown();
}

}  // namespace millrace
