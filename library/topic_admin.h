#pragma once

#include <map>
#include <optional>
#include <string>

#include "broker/group/coordinators.h"
#include "library/bulletin.h"

namespace millrace::library {

/// A caller's name and millrace_topic_options.
struct TopicRequest {
  std::string name;
  int32_t partitions = 0;
  int32_t replicas = 0;
  std::map<std::string, std::optional<std::string>> settings;
};

/// Changes topics. Callers can see a change by the time that it is reported. Only for shard 0.
class TopicAdmin {
 public:
  TopicAdmin(Home home, const Settings& settings, Bulletin& bulletin, Coordinators& coordinators)
      : home_(home), settings_(settings), bulletin_(bulletin), coordinators_(coordinators) {}

  Task<Outcome> create(TopicRequest request);
  Task<Outcome> alter(TopicRequest request);
  Task<Outcome> remove(TopicRequest request);

 private:
  Task<Result<void>> apply(Uuid id, const TopicRequest& request, bool dry_run);

  const Home home_;
  const Settings& settings_;
  Bulletin& bulletin_;
  Coordinators& coordinators_;
};

/// kNotFound, or kInvalidName.
Result<const Topic*> topic_named(const Catalog& catalog, std::string_view name);

/// kPolicyViolation for the topic that holds the positions.
Result<void> check_writable(std::string_view topic);

}  // namespace millrace::library
