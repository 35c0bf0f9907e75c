#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/record/batch_header.h"
#include "engine/api/engine.h"
#include "tests/sim/seeded_random.h"

namespace millrace {

using TopicPointer = std::shared_ptr<const Topic>;

struct BatchShape {
  size_t value_bytes = 100;
  int32_t records = 1;
  Timestamp time{1000};  ///< Of the first record. Each one after it is 10 ms later.
  Codec codec = Codec::kNone;
  ProducerId producer = kNoProducer;
  int16_t epoch = 0;
  int32_t sequence = 0;
  std::optional<std::string> key;
};

/// A batch of random values.
std::string make_batch(sim::SeededRandom& random, const BatchShape& shape);

/// Cuts a run of batches apart. Bytes at the end that are not a whole batch come last.
std::vector<std::string> split_batches(std::string_view bytes);

struct Write {
  TopicPointer topic;
  int32_t partition = 0;
  std::string batch;
};

struct Fetch {
  struct Item {
    TopicPointer topic;
    int32_t partition = 0;
    Offset offset;
    size_t bytes_max = SIZE_MAX;
    Offset until = kLastOffset;
    bool deferrable = false;
  };
  std::vector<Item> items;
  size_t bytes_max = SIZE_MAX;
  size_t bytes_min = 0;
  Duration wait{0};
  Duration loan{0};  ///< How long the extents are held before their bytes are looked at.
  std::optional<Duration> hurry_after;
};

struct Fetched {
  std::optional<Error> error;
  Offset high_watermark;
  Offset next;
  std::string bytes;
  size_t bytes_from_files = 0;
};

/// What a front does with a Port. Its calls are awaited on the port's shard.
struct Front {
  Task<std::unique_ptr<Appends>> submit(std::vector<Write> writes) const;
  static Task<std::vector<Result<Offset>>> finish(std::unique_ptr<Appends> appends);
  Task<std::vector<Result<Offset>>> append(std::vector<Write> writes) const;
  Task<std::vector<Fetched>> read(Fetch fetch) const;

  ShardContext& shard;
  Port& port;
  Acks acks = Acks::kAll;
  Instant deadline = kNever;  ///< Of appends.
};

}  // namespace millrace
