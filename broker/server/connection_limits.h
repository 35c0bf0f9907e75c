#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "core/base/result.h"
#include "core/settings/settings.h"

namespace millrace {

/// Counts a node's connections, in all and by the address that they come from.
class ConnectionLimits {
 public:
  /// `room` is for how many the process has descriptors.
  ConnectionLimits(const Settings& settings, size_t room);

  /// Counts one more, or fails with kBusy and the limit that it would pass.
  Result<void> enter(const std::string& host);
  void leave(const std::string& host);

 private:
  size_t room_;
  size_t total_max_;
  size_t each_max_;
  std::map<std::string, size_t> overrides_;
  size_t total_ = 0;
  std::map<std::string, size_t> counts_;  ///< None is 0.
};

}  // namespace millrace
