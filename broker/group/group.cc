#include "broker/group/group.h"

#include <algorithm>

#include "broker/group/group_records.h"

namespace millrace {

std::vector<TopicPartition> Group::expired_offsets(const Catalog& catalog, Timestamp now,
                                                   int64_t retention_ms) const {
  const bool empty = membership.phase() == Membership::Phase::kEmpty;
  const bool settled = empty || membership.phase() == Membership::Phase::kStable;
  std::vector<TopicPartition> expired;
  for (const auto& [place, offset] : offsets) {
    const Timestamp since = empty ? std::max(stored_at, offset.committed) : offset.committed;
    const bool is_due = offset.expires == kNoTimestamp ? now.value - since.value >= retention_ms
                                                       : now >= offset.expires;
    if ((is_due && settled) || catalog.find(place.topic) == nullptr) {
      expired.push_back(place);
    }
  }
  if (!expired.empty()) {
    const auto in_use = subscribed_topics(membership.state());
    std::erase_if(expired, [&](const TopicPartition& place) {
      return catalog.find(place.topic) != nullptr && (!in_use || in_use->contains(place.topic));
    });
  }
  return expired;
}

}  // namespace millrace
