#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "bench/workload/payloads.h"
#include "core/base/bytes.h"
#include "core/base/result.h"
#include "core/base/time.h"
#include "core/record/batch_header.h"

namespace millrace::bench {

/// The values are those of Kafka's Produce request.
enum class Acks : int16_t { kNone = 0, kLeader = 1, kAll = -1 };

/// What happens in a run.
enum class Course {
  kSteady,     ///< A warm-up, and the measured time.
  kRetention,  ///< The same, but it goes on until a segment has been deleted.
  kBacklog,    ///< Consumers read cold data: first alone, then beside the producers.
  kRamp,       ///< A steady step at each of a series of rising rates.
};

std::string_view name_of(Acks acks);
std::string_view name_of(Codec codec);

using SettingMap = std::map<std::string, std::string>;

struct SizeRange {
  size_t least = 0;
  size_t most = 0;
  friend bool operator==(const SizeRange&, const SizeRange&) = default;
};

/// What one run asks of a broker.
struct Workload {
  static constexpr size_t kPartitionsMax = 100'000;
  static constexpr size_t kClientsMax = 10'000;
  static constexpr size_t kKeysMax = 10'000'000;
  static constexpr size_t kKeyBytes = 12;
  static constexpr double kSkewMax = 10;
  static constexpr size_t kRequestBytesMax = 64 * kMiB;
  static constexpr size_t kGeneratorBytesMax = 4 * kGiB;
  static constexpr Duration kDurationMax = std::chrono::days(365);
  static constexpr Duration kLingerMax = std::chrono::minutes(1);

  std::string name = "custom";
  Course course = Course::kSteady;
  size_t partitions = 16;
  size_t replicas = 0;  ///< 0 means the brokers' default.
  size_t producers = 4;
  bool one_leader_per_producer = false;  ///< If not, each producer writes to every leader.
  size_t consumers = 0;                  ///< They share out the partitions.

  size_t record_bytes = kKiB;                ///< Of a value; the mean, if they differ.
  std::optional<SizeRange> record_range;     ///< Sizes are spread evenly over it.
  std::shared_ptr<const Payloads> payloads;  ///< Without them, values are random.
  size_t keys = 0;                           ///< 0 means that records have none.
  double skew = 0;                           ///< The exponent of Zipf's law for the keys.

  size_t batch_bytes = 16 * kKiB;  ///< Of values. A batch always holds at least one record.
  size_t batches_per_request = 1;  ///< Each for another partition.
  uint64_t records_per_s = 0;      ///< Over all producers. 0 means as fast as the broker answers.
  std::optional<Duration> linger;  ///< Paced records then arrive one by one, and wait for others.
  Acks acks = Acks::kAll;
  Codec codec = Codec::kNone;

  uint64_t backlog_bytes = 0;
  Duration max_p99 = std::chrono::milliseconds(10);  ///< What a ramp's step must hold.
  Duration warmup = std::chrono::seconds(1);
  Duration duration = std::chrono::seconds(5);
  Duration deletion_patience = std::chrono::seconds(60);  ///< How long kRetention may overrun.
  SettingMap settings;  ///< Those that a scenario needs. The user's override them.

  [[nodiscard]] size_t records_per_batch() const;
  /// More than a full batch takes on the wire, uncompressed.
  [[nodiscard]] size_t batch_wire_bytes_max() const;
  [[nodiscard]] bool is_paced() const { return records_per_s > 0; }
  [[nodiscard]] bool lingers() const { return is_paced() && linger; }

  /// How many nodes it takes at least.
  [[nodiscard]] size_t nodes() const { return std::max<size_t>(replicas, 1); }

  /// Producers and leaders are both dealt in turn into this many teams. A producer writes to the
  /// leaders of its team.
  [[nodiscard]] size_t teams(size_t leaders) const {
    return one_leader_per_producer ? std::min(producers, leaders) : 1;
  }

  /// kInvalidArgument names the flag to change.
  [[nodiscard]] Result<void> validate() const;

  /// One line for a person.
  [[nodiscard]] std::string describe() const;

  friend bool operator==(const Workload&, const Workload&) = default;
};

}  // namespace millrace::bench
