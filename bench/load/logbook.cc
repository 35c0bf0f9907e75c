#include "bench/load/logbook.h"

#include "bench/load/cpu_time.h"

namespace millrace::bench {
namespace {

constexpr size_t kLedgerPageBytes = kMiB;

uint64_t whole_microseconds(Duration time) {
  return std::chrono::ceil<std::chrono::microseconds>(time).count();
}

}  // namespace

Logbook::Logbook(const Stage& stage) : stage_(stage) {
  const size_t page_records = std::max<size_t>(kLedgerPageBytes / stage.workload.record_bytes, 1);
  produced_.ledger = Ledger(stage.workload.partitions, static_cast<int64_t>(page_records));
  consumed_.ledger = produced_.ledger;
}

void Logbook::begin_measuring(Instant now) {
  measuring_since_ = now;
  cpu_time_before_ = thread_cpu_time();
}

void Logbook::end_warmup(Instant now) {
  produced_.end_warmup();
  consumed_.end_warmup();
  begin_measuring(now);
}

void Logbook::end_measuring(Instant now) {
  cpu_share_ = seconds(thread_cpu_time() - cpu_time_before_) / seconds(now - measuring_since_);
}

void Logbook::note_stop(Instant due, Instant now) {
  if (stage_.workload.is_paced() && due < now) {
    overdue_ = std::max(overdue_, now - due);
  }
}

void Logbook::note_stored(const Lot& lot, Offset base, Offset log_start) {
  produced_.ledger.add(lot.partition, base, lot.records, lot.crc);
  if (log_start.value > 0) {
    produced_.ledger.trim(lot.partition, log_start);
    has_trimmed_.store(true, std::memory_order_relaxed);
  }
}

void Logbook::note_refused(const Lot& lot, protocol::KafkaError error) {
  produced_.add_errors(lot.records, error);
}

void Logbook::note_answer(std::span<const Lot> lots, Instant now) {
  Volume volume{.batches = lots.size(), .requests = lots.empty() ? 0U : 1U};
  for (const Lot& lot : lots) {
    volume.records += lot.records;
    volume.value_bytes += lot.value_bytes;
    if (stage_.workload.acks != Acks::kNone) {
      note_latency(lot, now);
    }
  }
  produced_.measured += volume;
  produced_.last_record_at = now;
  produced_records_.add(volume.records);
  produced_bytes_.add(volume.value_bytes);
}

void Logbook::note_latency(const Lot& lot, Instant now) {
  const uint64_t longest = whole_microseconds(now - lot.oldest);
  if (longest > slowest_ack_us_.load(std::memory_order_relaxed)) {
    slowest_ack_us_.store(longest, std::memory_order_relaxed);
  }
  if (lot.newest == lot.oldest) {
    produced_.latency_us.record(longest, lot.records);
    return;
  }
  const Duration interval = (lot.newest - lot.oldest) / (lot.records - 1);
  for (int64_t record = 0; record < lot.records; ++record) {
    produced_.latency_us.record(whole_microseconds(now - lot.oldest - record * interval));
  }
}

Reading Logbook::reading_of(PartitionIndex partition) const {
  return {partition, stage_.read_from[partition.value],
          stage_.read_until.empty() ? kLastOffset : stage_.read_until[partition.value]};
}

Result<void> Logbook::note_batches(Bytes batches, Reading& reading, Instant now) {
  while (!reading.is_done() && batches.size() >= kBatchHeaderBytes &&
         BatchHeader(batches).size() <= batches.size()) {
    const BatchHeader header(batches);
    if (header.size() < kBatchHeaderBytes || header.last_offset() < reading.next ||
        header.crc() != batch_crc(batches.first(header.size()))) {
      return make_error(ErrorCode::kCorrupt, "the batch at offset {} of partition {} is damaged",
                        reading.next.value, reading.partition.value);
    }
    const auto records = static_cast<uint32_t>(header.record_count());
    if (!stage_.is_timed()) {
      consumed_.ledger.add(reading.partition, header.base_offset(), records, header.crc());
    } else if (const std::optional<Duration> age = age_of(header, now)) {
      consumed_.latency_us.record(whole_microseconds(*age), records);
    }
    consumed_.rewritten |= header.has_log_append_time() || header.codec() != stage_.workload.codec;
    consumed_.measured += {.records = records, .batches = 1};
    consumed_.last_record_at = now;
    consumed_records_.add(records);
    reading.next = header.last_offset() + 1;
    batches = batches.subspan(header.size());
  }
  return {};
}

void Logbook::note_deleted(Reading& reading, Offset log_start) {
  consumed_.skipped += std::min(log_start, reading.until) - reading.next;
  consumed_.ledger.trim(reading.partition, log_start);
  reading.next = log_start;
}

void Logbook::note_failure(const Error& error) {
  if (outcome_) {
    outcome_ = error;
    has_failed_ = true;
  }
}

void Logbook::add_pulse_to(Pulse& pulse) {
  pulse.has_work_left |= work_left_ > 0;
  pulse.has_failed |= has_failed_;
  pulse.has_trimmed |= has_trimmed_;
  pulse.produced_records += produced_records_.value();
  pulse.produced_bytes += produced_bytes_.value();
  pulse.consumed_records += consumed_records_.value();
  pulse.slowest_ack_us = std::max(pulse.slowest_ack_us, slowest_ack_us_.exchange(0));
}

}  // namespace millrace::bench
