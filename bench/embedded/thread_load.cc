#include "bench/embedded/thread_load.h"

#include <poll.h>
#include <sys/prctl.h>

#include "bench/load/cpu_time.h"
#include "bench/load/driver.h"
#include "bench/load/producer.h"
#include "bench/load/sample_batch.h"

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

ThreadLoad::ThreadLoad(const Workload& workload, std::span<millrace_partition* const> partitions,
                       size_t index, size_t count)
    : workload_(workload),
      partitions_(partitions),
      records_per_batch_(workload.records_per_batch()) {
  std::mt19937_64 random(index);
  const auto time_of_day = std::chrono::system_clock::now().time_since_epoch();
  const Timestamp timestamp{std::chrono::ceil<std::chrono::milliseconds>(time_of_day).count()};
  const size_t window = workload.is_paced() ? Producer::kPacedWindow : Producer::kClosedLoopWindow;
  for (size_t number = index; number < workload.producers; number += count) {
    Writer& writer = writers_.emplace_back();
    writer.pace = pace_of(workload, number, partitions.size());
    writer.batch = random_batch(workload, timestamp, random);
    writer.next_partition = writer.pace.first_partition;
    while (writer.idle.size() < window) {
      rounds_.push_back({*this, writer});
      writer.idle.push_back(&rounds_.back());
    }
  }
  for (size_t number = 0; workload.consumers > 0 && number < partitions.size(); ++number) {
    if (number % workload.consumers % count == index) {
      readers_.push_back({*this, partitions[number]});
    }
  }
}

void ThreadLoad::start(Instant time) {
  start_ = time;
  thread_ = std::jthread([this] { run(); });
}

Result<void> ThreadLoad::finish() {
  enter(Phase::kFinishing);
  thread_.join();
  return outcome_;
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
  if (note(millrace_queue_new(kQueueCapacity + readers_.size(), &queue_))) {
    for (Reader& reader : readers_) {
      read(reader);
    }
  }
  while (seen_phase_ != Phase::kFinishing || open_reads_ > 0) {
    const Instant time = now();
    Instant next = time + kPhaseCheckInterval;
    for (Writer& writer : writers_) {
      next = std::min(next, pump(writer, time));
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
    produced_.end_warmup();
    consumed_.end_warmup();
  } else if (phase == Phase::kStopping) {
    cpu_share_ = seconds(thread_cpu_time()) / seconds(now() - start_);
    for (const Writer& writer : writers_) {
      if (workload_.is_paced()) {
        overdue_ = std::max(overdue_, now() - start_ - writer.pace.due(writer.started));
      }
    }
  } else {
    for (const Reader& reader : readers_) {
      note(millrace_interrupt(reader.partition, 0));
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
      .acks = workload_.acks == Acks::kAll ? MILLRACE_ACKS_ALL : MILLRACE_ACKS_LEADER};
  while (true) {
    if (writer.unsent == 0) {
      if (writer.idle.empty() || seen_phase_ >= Phase::kStopping || !outcome_) {
        return kNever;
      }
      const Instant due = workload_.is_paced() ? start_ + writer.pace.due(writer.started) : time;
      if (due > time) {
        return due;
      }
      writer.current = writer.idle.back();
      writer.idle.pop_back();
      writer.current->due = due;
      writer.current->unanswered = writer.unsent = writer.pace.batches_per_request;
      ++writer.started;
      ++open_rounds_;
      if (workload_.measures_end_to_end()) {
        stamp_sent_at(writer.batch, due);
      }
    }
    const millrace_then then{.callback = on_appended, .context = writer.current, .queue = queue_};
    const millrace_result accepted =
        millrace_append_batch(partitions_[writer.next_partition],
                              {writer.batch.data(), writer.batch.size()}, &options, &then);
    if (accepted.code == MILLRACE_OVERLOADED) {
      return now() + kOverloadPause;
    }
    if (accepted.code != MILLRACE_OK) {
      on_appended(writer.current, &accepted);
    }
    --writer.unsent;
    writer.next_partition = (writer.next_partition + 1) % partitions_.size();
  }
}

void ThreadLoad::on_appended(void* round, const millrace_result* result) {
  Round& answered = *static_cast<Round*>(round);
  ThreadLoad& load = answered.load;
  load.note(*result);
  if (--answered.unanswered == 0) {
    load.produced_.add_timed(answered.writer.pace.batches_per_request * load.records_per_batch_,
                             answered.due, now());
    answered.writer.idle.push_back(&answered);
    --load.open_rounds_;
  }
}

void ThreadLoad::read(Reader& reader) {
  reader.waits = seen_phase_ != Phase::kFinishing;
  const millrace_range rest{.from = reader.next, .wait_ms = reader.waits ? MILLRACE_FOREVER : 0};
  const millrace_then then{.callback = on_read, .context = &reader, .queue = queue_};
  open_reads_ += note(millrace_read(reader.partition, &rest, &then)) ? 1 : 0;
}

void ThreadLoad::on_read(void* reader, const millrace_result* result) {
  Reader& served = *static_cast<Reader*>(reader);
  ThreadLoad& load = served.load;
  --load.open_reads_;
  load.note(millrace_each_record(result->loan, on_record, &load));
  millrace_release(result->loan);
  if (result->code == MILLRACE_OVERLOADED) {
    load.read(served);
  } else if (load.note(*result) && (served.waits || result->next < result->end)) {
    served.next = result->next;
    load.read(served);
  }
}

bool ThreadLoad::on_record(void* load, const millrace_record* record) {
  ThreadLoad& self = *static_cast<ThreadLoad*>(load);
  if ((record->offset + 1) % self.records_per_batch_ != 0) {
    return true;
  }
  if (self.workload_.measures_end_to_end()) {
    const Bytes value(static_cast<const std::byte*>(record->value.data), record->value.size);
    self.consumed_.add_timed(self.records_per_batch_, sent_at_of_value(value), now());
  } else {
    self.consumed_.add(self.records_per_batch_, now());
  }
  return true;
}

/// Yields whether the call has succeeded.
bool ThreadLoad::note(const millrace_result& result) {
  if (result.code != MILLRACE_OK && outcome_) {
    outcome_ = checked(result);
    has_failed_ = true;
  }
  return result.code == MILLRACE_OK;
}

}  // namespace millrace::bench
