#include "library/lookups.h"

namespace millrace::library {

Task<Result<TimedOffset>> find_offset(Home home, PartitionId id, OffsetQuery query) {
  const Result<PartitionRef> partition = home.partition(id);
  MR_CO_TRY(partition);
  if (query.kind == OffsetQuery::Kind::kStart || query.kind == OffsetQuery::Kind::kEnd) {
    co_return co_await home.port.find_offset(*partition, query);
  }
  // The end comes first, or records that arrive during the search would be passed over.
  const OffsetQuery end_query{.kind = OffsetQuery::Kind::kEnd};
  const Result<TimedOffset> end = co_await home.port.find_offset(*partition, end_query);
  MR_CO_TRY(end);
  const Result<TimedOffset> found = co_await home.port.find_offset(*partition, query);
  MR_CO_TRY(found);
  co_return found->offset == kNoOffset ? *end : *found;
}

Task<Outcome> find(Home home, PartitionId id, OffsetQuery query) {
  const Result<TimedOffset> found = co_await find_offset(home, id, query);
  MR_CO_TRY(found);
  Outcome outcome;
  outcome.offset = found->offset.value;
  outcome.timestamp = found->timestamp.value;
  co_return outcome;
}

Task<Outcome> find_epoch_end(Home home, PartitionId id, LeaderEpoch epoch) {
  const Result<PartitionRef> partition = home.partition(id);
  MR_CO_TRY(partition);
  const Result<EpochEnd> end = co_await home.port.find_epoch_end(*partition, epoch);
  MR_CO_TRY(end);
  Outcome outcome;
  outcome.number = end->epoch.value;
  outcome.offset = end->offset.value;
  co_return outcome;
}

Task<Outcome> measure(Home home, PartitionId id) {
  const Result<PartitionRef> partition = home.partition(id);
  MR_CO_TRY(partition);
  const Result<uint64_t> bytes = co_await home.port.stored_bytes(*partition);
  MR_CO_TRY(bytes);
  const OffsetQuery start_query{.kind = OffsetQuery::Kind::kStart};
  const Result<TimedOffset> start = co_await home.port.find_offset(*partition, start_query);
  MR_CO_TRY(start);
  const OffsetQuery end_query{.kind = OffsetQuery::Kind::kEnd};
  const Result<TimedOffset> end = co_await home.port.find_offset(*partition, end_query);
  MR_CO_TRY(end);
  Outcome outcome;
  outcome.start = start->offset.value;
  outcome.end = end->offset.value;
  outcome.bytes = *bytes;
  co_return outcome;
}

Task<Outcome> trim_head(Home home, PartitionId id, Offset before) {
  const Result<PartitionRef> partition = home.partition(id);
  MR_CO_TRY(partition);
  const Result<Offset> start = co_await home.port.delete_records(*partition, before);
  Outcome outcome = outcome_of_change(start);
  outcome.start = start.value_or(kNoOffset).value;
  co_return outcome;
}

}  // namespace millrace::library
