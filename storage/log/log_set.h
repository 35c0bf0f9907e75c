#pragma once

#include <functional>
#include <map>
#include <memory>

#include "storage/log/log.h"

namespace millrace {

/// A store's logs, as its upkeep sees them.
struct LogSet {
  [[nodiscard]] Log* find(const ReplicaId& id) const {
    const auto found = logs.find(id);
    return found == logs.end() ? nullptr : found->second.get();
  }

  /// Null after the last. Logs come and go during suspensions, so a walk goes by id, from none.
  [[nodiscard]] Log* after(const ReplicaId& id) const {
    const auto found = logs.upper_bound(id);
    return found == logs.end() ? nullptr : found->second.get();
  }

  std::map<ReplicaId, std::unique_ptr<Log>> logs;

  /// Makes every log's recovery point durable, as it is now or later.
  std::function<Task<Result<void>>()> save_points;
};

}  // namespace millrace
