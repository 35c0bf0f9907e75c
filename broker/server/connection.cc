#include "broker/server/connection.h"

#include <bit>
#include <utility>

#include "net/tls/tls_socket.h"

namespace millrace {
namespace {

// As parts of the shard's memory budget.
constexpr size_t kIdleExchangesDivisor = 16;
constexpr size_t kInFlightDivisor = 64;

Result<void> check_version(const Handler& handler, int16_t version) {
  const protocol::Api& api = handler.api;
  if (api.has(version) || handler.answers_any_version) {
    return {};
  }
  return make_error(ErrorCode::kUnsupported,
                    "it sent {} version {}; use a client that speaks one of versions {} to {}",
                    api.name, version, api.min_version, api.max_version);
}

}  // namespace

ConnectionCommons::ConnectionCommons(ShardContext& shard, const Settings& settings)
    : request_memory(shard.scheduler, shard.buffers.budget()),
      exchanges(shard.scheduler, shard.buffers.budget() / kIdleExchangesDivisor),
      in_flight_max(settings.number(Setting::kConnectionsMaxInFlight)),
      in_flight_bytes_max(shard.buffers.budget() / kInFlightDivisor),
      idle_time_max(settings.number(Setting::kConnectionsMaxIdleMs)) {}

Connection::Connection(std::unique_ptr<Socket> socket, Session session, ConnectionCommons& commons,
                       Door& door)
    : socket_(std::move(socket)),
      session_(std::move(session)),
      commons_(commons),
      counters_(door.counters[session_.shard.id.value]),
      encrypts_(door.tls != nullptr),
      frames_(session_.shard, *socket_, commons.request_memory,
              session_.settings.number(Setting::kRequestMaxBytes),
              // TLS waits with a second block of the same size.
              encrypts_ ? kBlockBytes : FrameReader::kBusyIdleBlockBytes),
      sender_(session_.shard, *socket_, session_.settings.number(Setting::kReadAheadBytes)),
      slots_(std::bit_ceil(commons.in_flight_max)),
      quiet_since_(session_.shard.clock.now()),
      concurrent_(session_.shard.scheduler),
      wake_reader_(session_.shard.scheduler),
      wake_writer_(session_.shard.scheduler) {}

Task<> Connection::run() {
  Gate reading(session_.shard.scheduler);
  reading.spawn(read_requests());
  co_await write_replies();
  abort();
  co_await reading.drain();
  co_await concurrent_.drain();
}

void Connection::close_when_answered() {
  closing_ = true;
  for (size_t number = answered_; number < admitted_; ++number) {
    if (slot(number).stage != Stage::kFinished) {
      slot(number).exchange->hurry();
    }
  }
  wake_reader_.notify();
  wake_writer_.notify();
}

void Connection::abort() {
  close_when_answered();
  if (!std::exchange(aborted_, true)) {
    socket_->shutdown();
    frames_.abandon();
  }
}

void Connection::check_progress(Instant now) {
  const bool has_asked = std::exchange(admitted_seen_, admitted_) != admitted_;
  const bool has_read = std::exchange(answered_seen_, answered_) != answered_;
  is_quiet_ = !has_read && (sending_ || (!has_asked && answered_ == admitted_));
  quiet_since_ = is_quiet_ ? quiet_since_ : now;
  const auto idle_time = std::chrono::floor<std::chrono::milliseconds>(now - quiet_since_);
  const bool is_idle = commons_.idle_time_max.count() > 0 && idle_time >= commons_.idle_time_max;
  if (aborted_) {
    return;
  }
  if (const Result<void> arriving = frames_.check_arrival(now); !arriving) {
    evict(arriving.error());
  } else if (is_idle && sending_) {
    evict({ErrorCode::kTimedOut, "it has left a reply unread for connections.max.idle.ms"});
  } else if (is_idle) {
    session_.shard.logger.debug("Closing the idle connection from {}", socket_->peer().text());
    abort();
  }
}

Connection::Hoard Connection::hoard() const {
  if (!is_quiet_ || aborted_) {
    return {};
  }
  const size_t receiving = frames_.uncharged_bytes() * (encrypts_ ? 2 : 1);
  if (!sending_) {
    return {quiet_since_, receiving};
  }
  const size_t encrypting = encrypts_ ? 2 * TlsSocket::kBufferBytesMax : 0;
  return {quiet_since_, receiving + sender_.bytes_in_memory() + encrypting, in_flight_bytes_};
}

void Connection::evict(const Error& cause) {
  counters_.evictions.add(1);
  close_because(cause);
  abort();
}

void Connection::close_because(const Error& cause) {
  if (cause.code != ErrorCode::kClosed && !closing_) {
    session_.shard.logger.warn("Closing the connection from {}: {}", socket_->peer().text(),
                               cause.message);
  }
  close_when_answered();
}

Task<> Connection::read_requests() {
  while (!closing_) {
    if (!has_room()) {
      co_await wake_reader_.wait();
      continue;
    }
    Result<Frame> frame = co_await frames_.next();
    if (closing_) {
      break;
    }
    const Result<Slot*> admitted = frame ? admit(*frame) : frame.error();
    if (!admitted) {
      close_because(admitted.error());
      break;
    }
    const Task<> starting = start(**admitted, std::move(*frame));
    co_await starting;
  }
}

Result<Connection::Slot*> Connection::admit(Frame& frame) {
  session_.shard.metrics.requests.add(1);
  counters_.received_bytes.add(protocol::kLengthPrefixBytes + frame.bytes.size());
  protocol::Reader reader(frame.bytes.bytes());
  const Result<protocol::RequestHeader> header = protocol::read_request_header(reader);
  if (!header) {
    return make_error(ErrorCode::kCorrupt, "a request's header is malformed: {}",
                      header.error().message);
  }
  const Handler& handler = *kHandlers[frame.handler];
  MR_TRY(check_version(handler, header->version));
  std::unique_ptr<Exchange> exchange = commons_.exchanges.take(frame.handler);
  if (const Result<void> decoded = exchange->decode(session_, *header, reader); !decoded) {
    return make_error(ErrorCode::kCorrupt, "a {} request of version {} is malformed: {}",
                      handler.api.name, header->version, decoded.error().message);
  }
  Slot& admitted = slot(admitted_++);
  admitted = {.exchange = std::move(exchange),
              .handler = frame.handler,
              .arrived_at = session_.shard.clock.now()};
  return &admitted;
}

Task<> Connection::start(Slot& slot, Frame frame) {
  const Flow flow = kHandlers[slot.handler]->flow;
  if (flow == Flow::kAlone) {
    co_await concurrent_.drain();
  }
  if (kHandlers[slot.handler]->waits_for_others) {
    frame.memory = {};
  }
  const Task<> starting = slot.exchange->start(std::move(frame.bytes));
  co_await starting;
  slot.bytes = slot.exchange->footprint();
  in_flight_bytes_ += slot.bytes;

  if (flow == Flow::kConcurrent) {
    concurrent_.spawn(finish(slot, std::move(frame.memory)));
  } else {
    slot.stage = flow == Flow::kAlone ? Stage::kFinished : Stage::kAwaitingTurn;
    wake_writer_.notify();
  }
}

// The memory goes back when the reply is ready, not when it is sent, so that a client that does not
// read its replies holds up no other.
Task<> Connection::finish(Slot& slot, Semaphore::Permit /*memory*/) {
  const Result<void> finished = co_await slot.exchange->finish();
  slot.stage = Stage::kFinished;
  wake_writer_.notify();
  if (!finished) {
    close_because(finished.error());
  }
}

Task<> Connection::write_replies() {
  while (!closing_ || answered_ < admitted_) {
    Slot& oldest = slot(answered_);
    if (answered_ == admitted_ || oldest.stage == Stage::kRunning) {
      co_await wake_writer_.wait();
    } else if (oldest.stage == Stage::kAwaitingTurn) {
      const Task<> finishing = finish(oldest, {});
      co_await finishing;
    } else {
      co_await send_finished();
    }
  }
}

Task<> Connection::send_finished() {
  size_t end = answered_;
  for (; end < admitted_ && slot(end).stage == Stage::kFinished; ++end) {
    if (!aborted_) {
      slot(end).exchange->conclude();
      counters_.sent_bytes.add(sender_.add(*slot(end).exchange));
    }
  }
  sending_ = true;
  const Result<void> sent = co_await sender_.flush();
  sending_ = false;
  const Instant now = session_.shard.clock.now();
  if (!sent) {
    close_because(sent.error());
    abort();
  }
  while (answered_ < end) {
    const Slot& oldest = slot(answered_);
    if (kHandlers[oldest.handler]->flow == Flow::kAtItsTurn) {
      co_await oldest.exchange->release();
    }
    retire_oldest(now);
  }
  wake_reader_.notify();
}

void Connection::retire_oldest(Instant now) {
  Slot& oldest = slot(answered_++);
  counters_.request_us[oldest.handler].record((now - oldest.arrived_at) /
                                              std::chrono::microseconds(1));
  in_flight_bytes_ -= oldest.bytes;
  commons_.exchanges.give_back(oldest.handler, std::move(oldest.exchange));
}

}  // namespace millrace
