#pragma once

#include <map>
#include <optional>

#include "broker/group/coordinator.h"
#include "broker/group/tenure.h"

namespace millrace {

/// Keeps a Coordinator for each partition of the offsets topic that one shard leads, as leadership
/// comes and goes. Its coroutines run on that shard.
class CoordinatorSeats {
 public:
  CoordinatorSeats(ShardContext& shard, Port& port, const Settings& settings, GroupCensus& census)
      : port_(port), settings_(settings), shared_(shard, census), tasks_(shard.scheduler) {}

  [[nodiscard]] ShardContext& shard() const { return shared_.shard; }
  [[nodiscard]] Port& port() const { return port_; }

  /// Follows the catalog. Finishes after stop(), once nothing is left to write.
  Task<> run();
  Task<> stop();

  Task<KafkaError> work_on(PartitionIndex index, const Coordinator::Work& work);

 private:
  struct Seat {
    std::optional<Tenure> tenure;  ///< That of the coordinator, if there is one.
    Coordinator* coordinator = nullptr;
    bool unsettled = false;  ///< As the last one left the log.
  };

  [[nodiscard]] std::optional<Tenure> tenure_here(PartitionIndex index) const;
  Seat& follow(PartitionIndex index);
  Task<> keep_filled(Seat& seat, PartitionIndex index);

  Port& port_;
  const Settings& settings_;
  Coordinator::Shared shared_;
  std::map<PartitionIndex, Seat> seats_;
  bool stopping_ = false;
  Gate tasks_;
};

}  // namespace millrace
