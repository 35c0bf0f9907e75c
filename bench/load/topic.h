#pragma once

#include <string>
#include <vector>

#include "bench/load/dialer.h"
#include "bench/load/stage.h"

namespace millrace::bench {

/// The topic that a run makes for itself.
struct TopicPlan {
  std::vector<Endpoint> brokers;  ///< The first that answers is asked for the others.
  std::string name;
  size_t partitions = 0;
  size_t replicas = 0;  ///< 0 means the brokers' default.
  SettingMap settings;
};

/// Finishes once each of `nodes` knows of them all, and of a controller.
Task<Result<void>> await_cluster(Dialer& dialer, const std::vector<Endpoint>& nodes);

Task<Result<void>> create_topic(Dialer& dialer, const TopicPlan& plan);

/// Finishes once every partition has all its replicas in sync and has accepted one small record,
/// since a broker may announce a topic long before it has opened the logs.
Task<Result<Topic>> await_writable(Dialer& dialer, const TopicPlan& plan);

Task<Result<void>> delete_topic(Dialer& dialer, const TopicPlan& plan);

}  // namespace millrace::bench
