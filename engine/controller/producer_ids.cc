#include "engine/controller/producer_ids.h"

#include <algorithm>

#include "core/base/binary.h"

namespace millrace {
namespace {

constexpr std::string_view kKey = "/producer_ids";
constexpr std::string_view kProducerIdsMagic = "MRPI";
constexpr uint16_t kProducerIdsVersion = 1;
constexpr int64_t kBlockIds = 1000;

// Kafka counts up from 0, and would need centuries at 10,000 ids a second to get here.
constexpr int64_t kFirstId = int64_t{1} << 48;
constexpr int64_t kIdsPerMillisecond = int64_t{1} << 16;  // More than commits can reserve.

}  // namespace

Task<Result<ProducerId>> ProducerIds::next() {
  const Semaphore::Permit turn = co_await turn_.acquire();
  while (next_ == block_end_) {
    const Result<void> reserved = co_await reserve_block();
    if (!reserved && reserved.error().code != ErrorCode::kConflict) {  // With another node.
      co_return reserved.error();
    }
  }
  co_return ProducerId{next_++};
}

Task<Result<void>> ProducerIds::reserve_block() {
  std::vector<MetadataChange> changes(1);
  MetadataChange& change = changes.front();
  change.key = kKey;
  int64_t start = kFirstId + std::max<int64_t>(clock_.wall_time().value, 0) * kIdsPerMillisecond;
  const auto entry = co_await store_.get(change.key);
  if (entry) {
    auto reader = BinaryReader::open(entry->value, kProducerIdsMagic, kProducerIdsVersion);
    MR_CO_TRY(reader);
    const auto reserved_end = reader->get<int64_t>();
    if (entry->value == unconfirmed_) {
      unconfirmed_.clear();
      next_ = reserved_end - kBlockIds;
      block_end_ = reserved_end;
      co_return Result<void>{};
    }
    start = std::max(start, reserved_end);
    change.expected_version = entry->version;
  } else if (entry.error().code != ErrorCode::kNotFound) {
    co_return entry.error();
  }

  BinaryWriter writer(kProducerIdsMagic, kProducerIdsVersion);
  writer.put(start + kBlockIds, random_.next());  // The second tells it from another node's.
  const std::string reservation = std::move(writer).finish();
  change.value = reservation;
  const Result<void> stored = co_await store_.commit(std::move(changes));
  if (stored.failed_with(ErrorCode::kUnavailable)) {
    unconfirmed_ = reservation;
  }
  MR_CO_TRY(stored);
  next_ = start;
  block_end_ = start + kBlockIds;
  co_return Result<void>{};
}

}  // namespace millrace
