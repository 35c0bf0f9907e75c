#include "bench/load/producer.h"

#include <algorithm>

namespace millrace::bench {

Producer::Producer(Dialer& dialer, std::unique_ptr<Connection> connection, const Stage& stage,
                   Seat seat, BatchMaker& maker, Logbook& logbook)
    : clock_(dialer.shard().clock),
      connection_(std::move(connection)),
      stage_(stage),
      seat_(seat),
      maker_(maker),
      logbook_(logbook),
      frame_(stage.topic.name, stage.workload.acks, dialer.timeout_ms()),
      may_send_(dialer.shard().scheduler),
      may_read_(dialer.shard().scheduler) {}

Task<Result<void>> Producer::send_requests(Instant start) {
  const bool is_answered = stage_.workload.acks != Acks::kNone;
  feed_ = stage_.feed(seat_, start);
  in_flight_.resize(feed_->window());
  while (!stopping_ && feed_->due() != kNever) {
    const Instant now = clock_.now();
    const Instant due = sent_ - answered_ == in_flight_.size() ? kNever : feed_->due();
    if (due > now) {
      co_await may_send_.wait_until(due);
      continue;
    }

    std::vector<Lot>& lots = lots_of(sent_);
    feed_->take(now, lots);
    std::ranges::sort(lots, {}, &Lot::partition);
    const Bytes request = frame_.encode(static_cast<int32_t>(sent_++), lots, maker_);
    if (is_answered) {
      may_read_.notify();
    } else {
      ++answered_;
    }
    MR_CO_TRY(co_await connection_->send(request));
    if (!is_answered) {
      logbook_.note_answer(lots, clock_.now());
    }
  }
  stop();
  if (!is_answered) {
    co_return co_await await_unacknowledged();
  }
  co_return Result<void>{};
}

// Requests that wait in socket buffers are no throughput yet. A broker answers in order, so one
// more round trip shows that it has taken them all; it hangs up instead if it refused any.
Task<Result<void>> Producer::await_unacknowledged() {
  const protocol::MetadataRequest request;
  protocol::MetadataResponse reply;
  MR_CO_TRY(co_await connection_->call(request, reply));
  logbook_.note_answer({}, clock_.now());
  co_return Result<void>{};
}

Task<Result<void>> Producer::read_replies() {
  while (answered_ < sent_ || !stopping_) {
    if (answered_ == sent_) {
      co_await may_read_.wait();
      continue;
    }
    MR_CO_TRY(co_await connection_->receive());
    const Instant now = clock_.now();
    const bool window_was_full = sent_ - answered_ == in_flight_.size();
    while (answered_ < sent_ && connection_->has_reply()) {
      MR_CO_TRY(count_reply(now));
    }
    if (window_was_full) {
      may_send_.notify();
    }
  }
  co_return Result<void>{};
}

Result<void> Producer::count_reply(Instant now) {
  MR_TRY(
      connection_->take_reply<protocol::ProduceRequest>(static_cast<int32_t>(answered_), reply_));
  const std::vector<Lot>& lots = lots_of(answered_++);
  if (reply_.topics.size() != 1 || reply_.topics[0].partitions.size() != lots.size()) {
    return connection_->malformed("it does not answer for each partition that was written to");
  }
  accepted_.clear();
  for (const auto& answer : reply_.topics[0].partitions) {
    const PartitionIndex partition{answer.index};
    const auto lot = std::ranges::lower_bound(lots, partition, {}, &Lot::partition);
    if (lot == lots.end() || lot->partition != partition) {
      return connection_->malformed("it names a partition that was not written to");
    }
    if (answer.error == protocol::KafkaError::kNone) {
      logbook_.note_stored(*lot, {answer.base_offset}, {answer.log_start_offset});
      accepted_.push_back(*lot);
    } else {
      logbook_.note_refused(*lot, answer.error);
    }
  }
  logbook_.note_answer(accepted_, now);
  return {};
}

void Producer::stop() {
  if (!std::exchange(stopping_, true) && feed_) {
    logbook_.note_stop(feed_->due(), clock_.now());
  }
  may_send_.notify();
  may_read_.notify();
}

void Producer::abort() {
  stop();
  connection_->shutdown();
}

}  // namespace millrace::bench
