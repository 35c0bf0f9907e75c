// The C functions for partitions' handles, offsets and readers' positions.

#include <cstring>

#include "library/api/boundary.h"
#include "library/lookups.h"
#include "library/murmur2.h"

namespace millrace::library {
namespace {

Result<std::string> reader_of(const char* reader) {
  MR_TRY(require(reader, "the reader's name"));
  const size_t size = ::strnlen(reader, Positions::kReaderBytesMax + 1);
  const auto is_control = [](char each) { return static_cast<unsigned char>(each) < ' '; };
  if (size == 0 || size > Positions::kReaderBytesMax ||
      std::any_of(reader, reader + size, is_control)) {
    return make_error(ErrorCode::kInvalidName,
                      "a reader's name has 1 to {} bytes, and no control characters",
                      Positions::kReaderBytesMax);
  }
  return std::string(reader, size);
}

Result<Desk::Work> search_for(PartitionId id, int32_t what, int64_t value) {
  if (what == MILLRACE_FIND_EPOCH_END) {
    const LeaderEpoch epoch{static_cast<int32_t>(std::clamp<int64_t>(value, -1, INT32_MAX))};
    return [id, epoch](Desk& desk) { return find_epoch_end(desk.home(), id, epoch); };
  }
  if (what != MILLRACE_FIND_TIME && what != MILLRACE_FIND_LATEST_TIME) {
    return make_error(ErrorCode::kInvalidArgument, "{} is none of MILLRACE_FIND_*", what);
  }
  using enum OffsetQuery::Kind;
  const OffsetQuery query{what == MILLRACE_FIND_TIME ? kAtOrAfter : kLatestTime, {value}};
  return [id, query](Desk& desk) { return find(desk.home(), id, query); };
}

}  // namespace

extern "C" {
#pragma GCC visibility push(default)

int32_t millrace_partition_for(millrace_bytes key, int32_t partitions) {
  if (key.data == nullptr || partitions < 1) {
    return -1;
  }
  const uint32_t hash = murmur2({static_cast<const std::byte*>(key.data), key.size});
  return static_cast<int32_t>(hash & INT32_MAX) % partitions;
}

millrace_result millrace_partition_open(millrace_engine* engine, const char* topic, int32_t index,
                                        millrace_partition** partition) {
  return guarded([&]() -> Outcome {
    MR_TRY(require(partition, "the place for the handle"));
    *partition = nullptr;
    MR_TRY(check_open(engine));
    MR_TRY(require(topic, "the topic's name"));
    const auto edition = engine->node->bulletin().latest();
    const Result<const Topic*> named = topic_named(edition->catalog, topic);
    MR_TRY(named);
    const PartitionId id{(*named)->id, {index}};
    if (!(*named)->has(id.index)) {
      return make_error(ErrorCode::kNotFound, "{} has no partition {}, only 0 to {}", topic, index,
                        (*named)->partitions.size() - 1);
    }
    *partition = new millrace_partition{engine->node, id, check_writable(topic).has_value()};
    return located(edition->catalog, id, {});
  });
}

void millrace_partition_free(millrace_partition* partition) {
  const Uncancellable uncancellable;
  delete partition;
}

millrace_result millrace_locate(const millrace_partition* partition) {
  return guarded([&]() -> Outcome {
    MR_TRY(check_open(partition));
    const auto edition = partition->node->bulletin().latest();
    MR_TRY(topic_of(edition->catalog, partition->id));
    return located(edition->catalog, partition->id, {});
  });
}

millrace_result millrace_measure(millrace_partition* partition, const millrace_then* then) {
  return drive(then, [&](const Caller& caller) -> Outcome {
    MR_TRY(check_open(partition));
    return hand_to_leader(*partition, caller,
                          [id = partition->id](Desk& desk) { return measure(desk.home(), id); });
  });
}

millrace_result millrace_find(millrace_partition* partition, int32_t what, int64_t value,
                              const millrace_then* then) {
  return drive(then, [&](const Caller& caller) -> Outcome {
    MR_TRY(check_open(partition));
    Result<Desk::Work> search = search_for(partition->id, what, value);
    MR_TRY(search);
    return hand_to_leader(*partition, caller, std::move(*search));
  });
}

millrace_result millrace_trim(millrace_partition* partition, int64_t before,
                              const millrace_then* then) {
  return drive(then, [&](const Caller& caller) -> Outcome {
    MR_TRY(check_open(partition));
    MR_TRY(partition->check_writable());
    if (before < MILLRACE_END) {
      return make_error(ErrorCode::kInvalidArgument, "{} is not an offset", before);
    }
    const Offset end = before == MILLRACE_END ? kNoOffset : Offset{std::max<int64_t>(before, 0)};
    return hand_to_leader(*partition, caller, [id = partition->id, end](Desk& desk) {
      return trim_head(desk.home(), id, end);
    });
  });
}

millrace_result millrace_store_position(millrace_partition* partition, const char* reader,
                                        int64_t offset, const millrace_then* then) {
  static_assert(MILLRACE_START == kNoOffset.value);
  return drive(then, [&](const Caller& caller) -> Outcome {
    MR_TRY(check_open(partition));
    const Result<std::string> name = reader_of(reader);
    MR_TRY(name);
    if (offset < MILLRACE_START) {
      return make_error(ErrorCode::kInvalidArgument, "{} is not an offset", offset);
    }
    Positions& positions = partition->node->positions();
    return hand_to(partition->node->desk({0}), caller,
                   [&positions, whose = *name, id = partition->id, offset](Desk&) {
                     return positions.store(whose, id, Offset{offset});
                   });
  });
}

millrace_result millrace_load_position(millrace_partition* partition, const char* reader,
                                       const millrace_then* then) {
  return drive(then, [&](const Caller& caller) -> Outcome {
    MR_TRY(check_open(partition));
    const Result<std::string> name = reader_of(reader);
    MR_TRY(name);
    Positions& positions = partition->node->positions();
    return hand_to(partition->node->desk({0}), caller,
                   [&positions, whose = *name, id = partition->id](Desk&) {
                     return positions.load(whose, id);
                   });
  });
}

#pragma GCC visibility pop
}  // extern "C"

}  // namespace millrace::library
