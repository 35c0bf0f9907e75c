#include "storage/log/producer_table.h"

#include <algorithm>
#include <span>

namespace millrace {
namespace {

int32_t sequence_after(const ProducerBatch& batch) {
  return static_cast<int32_t>((int64_t{batch.first_sequence} + batch.record_count) & INT32_MAX);
}

Result<std::optional<ProducerBatch>> expect_sequence(BatchHeader batch, int32_t expected) {
  if (batch.base_sequence() != expected) {
    return make_error(ErrorCode::kOutOfOrderSequence,
                      "producer {} sent sequence {}, but {} is next", batch.producer_id().value,
                      batch.base_sequence(), expected);
  }
  return std::optional<ProducerBatch>();
}

}  // namespace

ProducerTable::ProducerTable(const std::vector<ProducerState>& snapshot) {
  for (const ProducerState& producer : snapshot) {
    producers_.emplace(producer.id.value, producer);
  }
}

Result<std::optional<ProducerBatch>> ProducerTable::check(BatchHeader batch,
                                                          bool may_be_forgotten) const {
  if (batch.producer_id().value < 0) {
    return std::optional<ProducerBatch>();
  }
  const auto found = producers_.find(batch.producer_id().value);
  if (found == producers_.end()) {
    return expect_sequence(batch, may_be_forgotten ? batch.base_sequence() : 0);
  }

  const ProducerState& producer = found->second;
  if (batch.producer_epoch() < producer.epoch) {
    return make_error(ErrorCode::kStaleProducerEpoch,
                      "producer {} sent epoch {}, but has reached {}", producer.id.value,
                      batch.producer_epoch(), producer.epoch);
  }
  if (batch.producer_epoch() > producer.epoch) {
    return expect_sequence(batch, 0);
  }
  for (const ProducerBatch& earlier : std::span(producer.batches).first(producer.batch_count)) {
    if (earlier.first_sequence == batch.base_sequence() &&
        earlier.record_count == batch.record_count()) {
      return std::optional(earlier);
    }
  }
  return expect_sequence(batch, sequence_after(producer.batches.front()));
}

Result<void> ProducerTable::check_room(BatchHeader batch, Timestamp now,
                                       size_t producers_max) const {
  const int64_t id = batch.producer_id().value;
  if (producers_.size() < producers_max || id < 0 || producers_.contains(id)) {
    return {};
  }
  if (now >= full_until_) {
    full_until_ = {quietest_quarter_end().last_seen.value + kRetryTimeMs};
  }
  if (now >= full_until_) {
    return {};
  }
  return make_error(ErrorCode::kPolicyViolation,
                    "the partition has {} recent producers; reuse producers, or raise "
                    "max.producers.per.partition",
                    producers_.size());
}

void ProducerTable::add(BatchHeader batch, Timestamp now, size_t producers_max) {
  if (batch.producer_id().value < 0 || batch.is_control()) {
    return;
  }
  if (producers_.size() >= producers_max && !producers_.contains(batch.producer_id().value)) {
    const Offset cut = quietest_quarter_end().batches.front().base_offset;
    std::erase_if(producers_, [&](const auto& entry) {
      return entry.second.batches.front().base_offset <= cut;
    });
  }
  ProducerState& producer = producers_[batch.producer_id().value];
  if (producer.batch_count == 0 || producer.epoch != batch.producer_epoch()) {
    producer = {.id = batch.producer_id(), .epoch = batch.producer_epoch()};
  }
  // Compaction may have taken records out of the batch, but leaves its range of offsets.
  const auto sent = static_cast<int32_t>(int64_t{batch.last_offset_delta()} + 1);
  std::shift_right(producer.batches.begin(), producer.batches.end(), 1);
  producer.batches.front() = {.first_sequence = batch.base_sequence(),
                              .record_count = sent,
                              .base_offset = batch.base_offset()};
  if (producer.batch_count < ProducerState::kBatchesKept) {
    ++producer.batch_count;
  }
  producer.last_seen = now;
}

void ProducerTable::roll_back(Offset offset) {
  for (auto& [id, producer] : producers_) {
    ProducerBatch& newest = producer.batches.front();
    for (; producer.batch_count > 1 && newest.base_offset >= offset; --producer.batch_count) {
      std::shift_left(producer.batches.begin(), producer.batches.end(), 1);
    }
    if (newest.base_offset >= offset) {  // All that stays of it is which sequence is due.
      newest = {.first_sequence = newest.first_sequence, .base_offset = kNoOffset};
    }
  }
}

bool ProducerTable::remembers(BatchHeader batch) const {
  const auto found = producers_.find(batch.producer_id().value);
  if (found == producers_.end()) {
    return false;
  }
  const auto recent = std::span(found->second.batches).first(found->second.batch_count);
  return std::ranges::count(recent, batch.base_offset(), &ProducerBatch::base_offset) > 0;
}

const ProducerState& ProducerTable::quietest_quarter_end() const {
  std::vector<const ProducerState*> all;
  all.reserve(producers_.size());
  for (const auto& [id, producer] : producers_) {
    all.push_back(&producer);
  }
  const auto end = all.begin() + static_cast<ptrdiff_t>((all.size() - 1) / 4);
  std::ranges::nth_element(
      all, end, {}, [](const ProducerState* one) { return one->batches.front().base_offset; });
  return **end;
}

std::vector<ProducerState> ProducerTable::snapshot(Timestamp now, int64_t expiry_ms) {
  std::erase_if(producers_, [&](const auto& entry) {
    return now.value - entry.second.last_seen.value > expiry_ms;
  });
  std::vector<ProducerState> producers;
  producers.reserve(producers_.size());
  for (const auto& [id, producer] : producers_) {
    producers.push_back(producer);
  }
  std::ranges::sort(producers, {}, &ProducerState::id);
  return producers;
}

}  // namespace millrace
