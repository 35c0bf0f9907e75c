#include "net/link/link.h"

#include <algorithm>
#include <utility>

namespace millrace {
namespace {

constexpr size_t kExcuseBytesMax = 1024;

}  // namespace

Link::Link(LinkHome& home, std::unique_ptr<Channel> tcp, bool dialed)
    : home_(home),
      shard_(home.shard),
      tcp_(std::move(tcp)),
      dialed_(dialed),
      counters_(home.board.counters(tcp_->peer(), shard_.id)),
      changed_(shard_.scheduler),
      connection_turn_(shard_.scheduler, 1) {}

Task<> Link::run() {
  send_by(home_.frames_only ? nullptr : &counters_.tcp);
  Gate steering(shard_.scheduler);
  steering.spawn(steer());
  co_await read_connection();
  co_await steering.drain();
  close_path();
  path_.reset();
  send_by(nullptr);
}

Error Link::fail(Error cause) {
  if (!failure_) {
    failure_ = std::move(cause);
    tcp_->shutdown();
    changed_.notify();
  }
  return *failure_;
}

// It never waits for a send, so two ends that both send cannot block each other.
Task<> Link::read_connection() {
  while (!failure_) {
    if (!inbox_.empty()) {
      co_await changed_.wait();
      continue;
    }
    const Result<Buffer> bytes = co_await tcp_->receive();
    if (const Result<void> taken = bytes ? take_note(*bytes) : bytes.error(); !taken) {
      fail(taken.error());
    }
    changed_.notify();
  }
}

Result<void> Link::take_note(const Buffer& bytes) {
  BinaryReader reader(bytes.bytes());
  const auto kind = reader.get<Note>();
  if (kind == Note::kMessage && !reader.at_end()) {
    inbox_.push_back(bytes.slice(1, bytes.size() - 1));
    counters_.tcp.received_bytes.add(inbox_.back().size());
  } else if (kind == Note::kOffer) {
    offer_ = SessionOffer::decode(reader);
  } else if (kind == Note::kDecline) {
    refusal_ = as_text(bytes.bytes()).substr(1, kExcuseBytesMax);
  } else if (kind == Note::kSwitched) {
    // Only now, so that all that the peer has sent by TCP is taken first.
    if (attached_) {
      path_->session.start_pulling();
      home_.station->attend(*path_);
    }
  } else if (kind == Note::kLeft) {
    peer_left_with_ = reader.get<uint64_t>();
  } else {
    return Error{ErrorCode::kCorrupt, "the peer has sent a note of an unknown kind"};
  }
  return reader.ok() ? Result<void>{} : Error{ErrorCode::kCorrupt, "the peer's note is too short"};
}

Task<Result<Buffer>> Link::receive() {
  while (!failure_) {
    if (!inbox_.empty()) {
      Buffer message = std::move(inbox_.front());
      inbox_.pop_front();
      changed_.notify();
      co_return std::move(message);
    }
    if (attached_ && path_->session.inflow().has_message()) {
      home_.station->attend(*path_);
      co_return take_from_session();
    }
    co_await changed_.wait();
  }
  co_return *failure_;
}

Buffer Link::take_from_session() {
  Buffer message = path_->session.inflow().take_message();
  counters_.dpdk.received_bytes.add(message.size());
  return message;
}

Task<Result<void>> Link::send(Bytes head, std::span<const Extent> body) {
  const size_t bytes = head.size() + size_of(body);
  if (bytes >= Channel::kMessageBytesMax) {
    co_return fail(
        make_error(ErrorCode::kTooLarge, "a message of {} bytes is over the limit", bytes));
  }

  Result<void> outcome;
  for (bool sent = false; !sent && outcome && !failure_;) {
    if (way_ == &counters_.tcp) {
      const Semaphore::Permit turn = co_await connection_turn_.acquire();
      if (way_ == &counters_.tcp) {
        counters_.tcp.sent_bytes.add(bytes);
        const Result<void> written = co_await send_note(Note::kMessage, head, body);
        outcome = written;
        sent = true;
      }
    } else if (way_ == nullptr || !path_->session.outflow().has_room()) {
      co_await changed_.wait();
    } else if (parts_.empty()) {
      const Result<void> gathered = co_await gather_parts(head, body);
      outcome = gathered;
    } else {
      counters_.dpdk.sent_bytes.add(bytes);
      path_->session.outflow().push(parts_);
      home_.station->attend(*path_);
      sent = true;
    }
  }
  parts_.clear();
  co_return outcome ? status() : fail(outcome.error());
}

// The caller has the connection's turn.
Task<Result<void>> Link::send_note(Note kind, Bytes head, std::span<const Extent> body) {
  note_.assign(1, static_cast<char>(kind));
  note_ += as_text(head);
  const Bytes note = as_bytes(note_);
  const Result<void> sent = co_await tcp_->send(note, body);
  co_return sent ? sent : fail(sent.error());
}

Task<Result<void>> Link::gather_parts(Bytes head, std::span<const Extent> body) {
  parts_.push_back({.memory = shard_.buffers.allocate(head.size()), .size = head.size()});
  copy_bytes(head, parts_.back().memory.bytes());
  for (const Extent& extent : body) {
    if (!extent.file) {
      parts_.push_back(extent);
      continue;
    }
    parts_.push_back({.memory = shard_.buffers.allocate(extent.size), .size = extent.size});
    const MutableBytes into = parts_.back().memory.bytes().first(extent.size);
    const Result<size_t> read = co_await extent.file->read_at(extent.position, into);
    MR_CO_TRY(read);
    if (*read < extent.size) {
      co_return Error{ErrorCode::kIo, "a file ends before the range that was to be sent"};
    }
    shard_.metrics.read_copy_bytes.add(extent.size);
  }
  co_return Result<void>{};
}

void Link::send_by(LinkCounters::Way* way) {
  if (way_ != nullptr) {
    way_->channels.set(way_->channels.value() - 1);
  }
  way_ = way;
  if (way_ != nullptr) {
    way_->channels.add(1);
  }
  changed_.notify();
}

}  // namespace millrace
