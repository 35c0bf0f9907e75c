#pragma once

#include <map>
#include <vector>

#include "broker/group/membership.h"
#include "engine/api/catalog.h"

namespace millrace {

struct Group {
  explicit Group(GroupRules rules) : membership(rules) {}

  /// By Kafka's rules: all of them once the group has been empty for `retention_ms`, and those that
  /// no member has a use for as long after their commit. Also those of topics that are gone.
  [[nodiscard]] std::vector<TopicPartition> expired_offsets(const Catalog& catalog, Timestamp now,
                                                            int64_t retention_ms) const;

  Membership membership;
  std::map<TopicPartition, CommittedOffset> offsets;  ///< Only what is durable.
  Timestamp stored_at = kNoTimestamp;                 ///< Of its last generation.
  size_t writes_in_flight = 0;
};

}  // namespace millrace
