#include "bench/workload/batch_maker.h"

#include "core/record/batch_builder.h"
#include "core/record/record_fields.h"

namespace millrace::bench {
namespace {

/// Enough that a drive finds little to deduplicate, and little enough to stay in a CPU's cache.
constexpr size_t kRandomDeckBytes = 512 * kKiB;
constexpr size_t kCardsMax = 65'536;
constexpr size_t kCardRecordsMax = 2'000'000;
constexpr int64_t kStampMask = INT32_MAX;

int64_t stamp_of(Instant time) {
  return (time.time_since_epoch() / std::chrono::microseconds(1)) & kStampMask;
}

class ValueSource {
 public:
  explicit ValueSource(const Workload& workload)
      : payloads_(workload.payloads.get()),
        sizes_(workload.record_range ? workload.record_range->least : workload.record_bytes,
               workload.record_range ? workload.record_range->most : workload.record_bytes) {}

  /// It is good until the next call.
  std::string_view next() {
    if (payloads_ != nullptr) {
      return payloads_->values()[taken_++ % payloads_->values().size()];
    }
    const size_t size = sizes_(random_);
    words_.resize((size / sizeof(uint64_t)) + 1);
    std::ranges::generate(words_, std::ref(random_));
    return as_text(std::as_bytes(std::span(words_)).first(size));
  }

 private:
  const Payloads* payloads_;
  size_t taken_ = 0;
  std::mt19937_64 random_{1};
  std::uniform_int_distribution<size_t> sizes_;
  std::vector<uint64_t> words_;
};

size_t card_count(const Workload& workload) {
  constexpr size_t kSizesSampled = 256;
  size_t records = kRandomDeckBytes / workload.record_bytes;
  if (workload.payloads) {
    records = std::min(workload.payloads->values().size(), kCardRecordsMax);
  } else if (workload.record_range) {
    records = std::max(records, std::min(kSizesSampled, 64 * kMiB / workload.record_bytes));
  }
  const size_t each = workload.records_per_batch();
  return std::clamp<size_t>((records + each - 1) / each, 1, kCardsMax);
}

}  // namespace

Deck::Deck(const Workload& workload, const KeySpace& keys)
    : keys_(keys), codec_(workload.codec), cards_(card_count(workload)) {
  const std::string blank_key(Workload::kKeyBytes, ' ');
  const auto key = keys.has_keys() ? BatchBuilder::Field(blank_key) : std::nullopt;
  ValueSource values(workload);
  BatchBuilder builder;
  for (Card& card : cards_) {
    builder.clear();
    size_t value_bytes = 0;
    while (card.places.size() < workload.records_per_batch()) {
      const std::string_view value = values.next();
      builder.add({.key = key, .value = value});
      value_bytes += value.size();
      const size_t after_key = varint_size(std::ssize(value)) + value.size() + varint_size(0);
      card.places.push_back({static_cast<uint32_t>(builder.size() - after_key - blank_key.size()),
                             static_cast<uint32_t>(builder.size()),
                             static_cast<uint32_t>(value_bytes)});
    }
    const Bytes plain = builder.finish();
    card.plain.assign(plain.begin(), plain.end());
    if (codec_ != Codec::kNone && !keys.has_keys()) {
      const Bytes compressed = builder.finish(codec_).subspan(kBatchHeaderBytes);
      card.compressed.assign(compressed.begin(), compressed.end());
    }
  }
}

BatchMaker::BatchMaker(const Deck& deck)
    : deck_(deck),
      next_card_(random_()),
      time_of_day_ahead_(std::chrono::system_clock::now().time_since_epoch() -
                         std::chrono::steady_clock::now().time_since_epoch()),
      compressor_(Compressor::create(deck.codec_)) {}

void BatchMaker::make(Lot& lot, std::vector<std::byte>& output) {
  const Deck::Card& card = deck_.cards_[next_card_++ % deck_.cards_.size()];
  const size_t start = output.size();
  if (deck_.codec_ == Codec::kNone) {
    add_records(card, lot, output);
  } else {
    output.insert(output.end(), card.plain.begin(), card.plain.begin() + kBatchHeaderBytes);
    if (lot.records == card.places.size() && !card.compressed.empty()) {
      output.insert(output.end(), card.compressed.begin(), card.compressed.end());
    } else {
      plain_.clear();
      add_records(card, lot, plain_);
      compressor_->add(Bytes(plain_).subspan(kBatchHeaderBytes), {}, output);
    }
  }

  const MutableBytes batch = MutableBytes(output).subspan(start);
  const auto put = [&](size_t field, auto value) { store_big_endian(&batch[field], value); };
  const int64_t time_ms =
      (lot.oldest.time_since_epoch() + time_of_day_ahead_) / std::chrono::milliseconds(1);
  put(batch_field::kLength, static_cast<int32_t>(batch.size() - batch_field::kLeaderEpoch));
  put(batch_field::kAttributes, static_cast<uint16_t>(deck_.codec_));
  put(batch_field::kLastOffsetDelta, lot.records - 1);
  put(batch_field::kBaseTimestamp, time_ms);
  put(batch_field::kMaxTimestamp, time_ms);
  put(batch_field::kBaseSequence, static_cast<int32_t>(stamp_of(lot.oldest)));
  put(batch_field::kRecordCount, lot.records);
  lot.value_bytes = card.places[lot.records - 1].value_bytes_so_far;
  lot.crc = batch_crc(batch);
  put(batch_field::kCrc, lot.crc);
}

void BatchMaker::add_records(const Deck::Card& card, const Lot& lot,
                             std::vector<std::byte>& output) {
  const std::span places = std::span(card.places).first(lot.records);
  const size_t start = output.size();
  output.insert(output.end(), card.plain.begin(), card.plain.begin() + places.back().end);
  if (deck_.keys_.has_keys()) {
    for (const Deck::RecordPlace& place : places) {
      deck_.keys_.draw(lot.partition, random_,
                       MutableBytes(output).subspan(start + place.key_start));
    }
  }
}

std::optional<Duration> age_of(BatchHeader header, Instant now) {
  if (header.base_sequence() < 0) {
    return std::nullopt;
  }
  return std::chrono::microseconds((stamp_of(now) - header.base_sequence()) & kStampMask);
}

}  // namespace millrace::bench
