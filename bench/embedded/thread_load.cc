#include "bench/embedded/thread_load.h"

#include <poll.h>
#include <sys/prctl.h>

#include "bench/load/driver.h"
#include "core/io/interruption.h"

namespace millrace::bench {
namespace {

constexpr size_t kQueueCapacity = 65'536;
constexpr std::chrono::milliseconds kPhaseCheckInterval{5};
constexpr std::chrono::microseconds kOverloadPause{200};

}  // namespace

Result<void> checked(const millrace_result& result) {
  if (result.code == MILLRACE_OK) {
    return {};
  }
  const bool is_misuse = result.code == MILLRACE_INVALID_ARGUMENT;
  return Error{is_misuse ? ErrorCode::kInvalidArgument : ErrorCode::kIo, result.message};
}

ThreadLoad::ThreadLoad(const Stage& stage, std::span<millrace_partition* const> partitions,
                       Share share, const Deck& deck, Logbook& logbook)
    : stage_(stage), partitions_(partitions), logbook_(logbook), maker_(deck) {
  const Workload& workload = stage.workload;
  const std::vector<PartitionIndex>& all = stage.topic.leaders.front().partitions;
  for (size_t number = share.index; number < workload.producers; number += share.count) {
    writers_.push_back({.seat = {.producer = number, .partitions = all}});
  }
  for (const PartitionIndex partition : all) {
    if (workload.consumers > 0 &&
        partition.value % workload.consumers % share.count == share.index) {
      readers_.push_back({*this, logbook.reading_of(partition)});
    }
  }
}

void ThreadLoad::start(Instant time) {
  for (Writer& writer : writers_) {
    writer.feed = stage_.feed(writer.seat, time);
    while (writer.idle.size() < writer.feed->window()) {
      rounds_.push_back({*this, writer});
      writer.idle.push_back(&rounds_.back());
    }
  }
  logbook_.begin_work();
  thread_ = std::jthread([this] { run(); });
}

void ThreadLoad::finish(bool reads_rest) {
  enter(reads_rest ? Phase::kReadingRest : Phase::kFinishing);
  thread_.join();
}

Duration ThreadLoad::cpu_time() {
  clockid_t clock{};
  timespec time{};
  if (thread_.joinable() && ::pthread_getcpuclockid(thread_.native_handle(), &clock) == 0) {
    ::clock_gettime(clock, &time);
  }
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

void ThreadLoad::run() {
  ::prctl(PR_SET_TIMERSLACK, 1);
  logbook_.begin_measuring(now());
  if (note(checked(millrace_queue_new(kQueueCapacity + readers_.size(), &queue_)))) {
    for (Reader& reader : readers_) {
      read(reader);
    }
  }
  bool has_work_left = true;
  while (seen_phase_ <= Phase::kStopping || open_reads_ > 0) {
    const Instant time = now();
    Instant next = time + kPhaseCheckInterval;
    for (Writer& writer : writers_) {
      next = std::min(next, pump(writer, time));
    }
    if ((stage_.quotas.empty() ? open_reads_ : open_rounds_) == 0 &&
        std::exchange(has_work_left, false)) {
      logbook_.finish_work();
    }
    if (seen_phase_ == Phase::kStopping && open_rounds_ == 0 && !is_drained_.exchange(true)) {
      is_drained_.notify_all();
    }
    sleep_until(next);
    follow_phase();
    millrace_queue_run(queue_, 0);
  }
  millrace_queue_free(queue_);
}

void ThreadLoad::follow_phase() {
  const Phase phase = phase_;
  if (std::exchange(seen_phase_, phase) == phase) {
    return;
  }
  if (phase == Phase::kMeasured) {
    logbook_.end_warmup(now());
  } else if (phase == Phase::kStopping) {
    logbook_.end_measuring(now());
    for (const Writer& writer : writers_) {
      logbook_.note_stop(writer.feed->due(), now());
    }
  } else {
    for (const Reader& reader : readers_) {
      note(checked(millrace_interrupt(partitions_[reader.reading.partition.value], 0)));
    }
  }
}

void ThreadLoad::sleep_until(Instant time) const {
  pollfd results{.fd = millrace_queue_descriptor(queue_), .events = POLLIN};
  const timespec pause{.tv_nsec = std::max(time - now(), Duration::zero()).count()};
  ::ppoll(&results, 1, &pause, nullptr);
}

Instant ThreadLoad::pump(Writer& writer, Instant time) {
  const millrace_append_options options{
      .acks = stage_.workload.acks == Acks::kAll ? MILLRACE_ACKS_ALL : MILLRACE_ACKS_LEADER};
  while (true) {
    if (writer.unsent == 0) {
      if (writer.idle.empty() || seen_phase_ >= Phase::kStopping || !logbook_.outcome()) {
        return kNever;
      }
      if (const Instant due = writer.feed->due(); due > time) {
        return due;
      }
      begin_round(writer, time);
    }
    Append& append = writer.current->appends[writer.unsent - 1];
    scratch_.clear();
    maker_.make(*append.lot, scratch_);
    const millrace_then then{.callback = on_appended, .context = &append, .queue = queue_};
    const millrace_result accepted =
        millrace_append_batch(partitions_[append.lot->partition.value],
                              {scratch_.data(), scratch_.size()}, &options, &then);
    if (accepted.code == MILLRACE_OVERLOADED) {
      return now() + kOverloadPause;
    }
    --writer.unsent;
    if (accepted.code != MILLRACE_OK) {
      on_appended(&append, &accepted);
    }
  }
}

void ThreadLoad::begin_round(Writer& writer, Instant time) {
  Round& round = *(writer.current = writer.idle.back());
  writer.idle.pop_back();
  writer.feed->take(time, round.lots);
  round.appends.clear();
  for (Lot& lot : round.lots) {
    round.appends.push_back({&round, &lot});
  }
  round.unanswered = writer.unsent = round.lots.size();
  ++open_rounds_;
}

void ThreadLoad::on_appended(void* append, const millrace_result* result) {
  const Append& answered = *static_cast<Append*>(append);
  Round& round = *answered.round;
  ThreadLoad& load = round.load;
  if (load.note(checked(*result))) {
    load.logbook_.note_stored(*answered.lot, {result->offset}, {result->start});
  }
  if (--round.unanswered == 0) {
    load.logbook_.note_answer(round.lots, now());
    round.writer.idle.push_back(&round);
    --load.open_rounds_;
  }
}

void ThreadLoad::read(Reader& reader) {
  if (reader.reading.is_done() || seen_phase_ == Phase::kFinishing ||
      (seen_phase_ == Phase::kReadingRest && interrupted())) {
    return;
  }
  reader.waits = seen_phase_ != Phase::kReadingRest && stage_.is_timed();
  const millrace_range rest{.from = reader.reading.next.value,
                            .wait_ms = reader.waits ? MILLRACE_FOREVER : 0};
  const millrace_then then{.callback = on_read, .context = &reader, .queue = queue_};
  if (note(checked(millrace_read(partitions_[reader.reading.partition.value], &rest, &then)))) {
    ++open_reads_;
  }
}

void ThreadLoad::on_read(void* reader, const millrace_result* result) {
  Reader& served = *static_cast<Reader*>(reader);
  ThreadLoad& load = served.load;
  --load.open_reads_;
  if (result->loan != nullptr) {
    load.count_loan(result->loan, served.reading);
    millrace_release(result->loan);
  }
  if (result->code == MILLRACE_OUT_OF_RANGE && result->start > served.reading.next.value) {
    load.logbook_.note_deleted(served.reading, {result->start});
    load.read(served);
  } else if (result->code == MILLRACE_OVERLOADED ||
             (load.note(checked(*result)) && load.logbook_.outcome() &&
              (served.waits || result->next < result->end))) {
    load.read(served);
  }
}

void ThreadLoad::count_loan(const millrace_loan* loan, Reading& reading) {
  const auto bytes_of = [](millrace_bytes chunk) {
    return Bytes(static_cast<const std::byte*>(chunk.data), chunk.size);
  };
  size_t count = 0;
  const millrace_bytes* const chunks = millrace_loan_chunks(loan, &count);
  scratch_.clear();
  for (size_t index = 0; count > 1 && index < count; ++index) {
    const Bytes chunk = bytes_of(chunks[index]);
    scratch_.insert(scratch_.end(), chunk.begin(), chunk.end());
  }
  note(logbook_.note_batches(count == 1 ? bytes_of(*chunks) : scratch_, reading, now()));
}

/// Yields whether it is a success.
bool ThreadLoad::note(const Result<void>& outcome) {
  if (!outcome) {
    logbook_.note_failure(outcome.error());
  }
  return outcome.has_value();
}

}  // namespace millrace::bench
