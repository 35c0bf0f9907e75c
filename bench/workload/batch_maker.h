#pragma once

#include <memory>
#include <random>
#include <vector>

#include "bench/workload/key_space.h"
#include "bench/workload/workload.h"
#include "core/base/ids.h"
#include "core/record/compressor.h"

namespace millrace::bench {

/// The records of one batch. They have arrived at their producer at even intervals.
struct Lot {
  PartitionIndex partition;
  uint32_t records = 0;
  Instant oldest{};
  Instant newest{};
  // Known once the batch is made.
  uint32_t value_bytes = 0;
  uint32_t crc = 0;
};

/// Full batches of a workload's values, built once, so that making a batch costs a copy and a
/// checksum however small its records are. Any number of threads may read it.
class Deck {
 public:
  Deck(const Workload& workload, const KeySpace& keys);

 private:
  friend class BatchMaker;

  struct RecordPlace {
    uint32_t key_start = 0;
    uint32_t end = 0;
    uint32_t value_bytes_so_far = 0;
  };

  struct Card {
    std::vector<std::byte> plain;
    std::vector<std::byte> compressed;  ///< Empty if there is no codec, or keys are still to come.
    std::vector<RecordPlace> places;
  };

  const KeySpace& keys_;
  Codec codec_;
  std::vector<Card> cards_;
};

/// Makes one thread's batches.
///
/// A batch tells consumers when its oldest record arrived through its base sequence, which means
/// nothing without a producer id. So values stay as they are, whatever their size and codec, and
/// hardly two batches are alike.
class BatchMaker {
 public:
  explicit BatchMaker(const Deck& deck);

  /// Adds the lot's batch to the end of `output`. It has at most the records of a full one.
  void make(Lot& lot, std::vector<std::byte>& output);

 private:
  void add_records(const Deck::Card& card, const Lot& lot, std::vector<std::byte>& output);

  const Deck& deck_;
  std::mt19937_64 random_{std::random_device()()};
  size_t next_card_;
  Duration time_of_day_ahead_;  ///< Of the steady clock.
  std::unique_ptr<Compressor> compressor_;
  std::vector<std::byte> plain_;
};

/// How long before `now` the oldest record of a BatchMaker's batch arrived, up to 35 minutes. None
/// if a broker has rebuilt the batch.
std::optional<Duration> age_of(BatchHeader header, Instant now);

}  // namespace millrace::bench
