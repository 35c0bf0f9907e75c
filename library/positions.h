#pragma once

#include <string>

#include "broker/group/coordinators.h"
#include "library/home.h"

namespace millrace::library {

/// Keeps readers' positions as the offsets of consumer groups. Only for shard 0.
class Positions {
 public:
  static constexpr size_t kReaderBytesMax = 1024;

  Positions(Home home, Coordinators& coordinators)
      : home_(home), coordinators_(coordinators), turn_(home.shard.scheduler, 1) {}

  /// kNoOffset stands for no position.
  Task<Outcome> store(std::string reader, PartitionId id, Offset offset);
  Task<Outcome> load(std::string reader, PartitionId id);

 private:
  /// Finishes once the reader's coordinator can work, for callers in the order in which they came.
  Task<Outcome> await_coordinator(const std::string& reader);
  [[nodiscard]] Outcome outcome_of(KafkaError error, const std::string& reader) const;

  const Home home_;
  Coordinators& coordinators_;
  Semaphore turn_;
};

}  // namespace millrace::library
