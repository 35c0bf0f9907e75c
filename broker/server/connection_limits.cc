#include "broker/server/connection_limits.h"

#include "core/settings/security.h"

namespace millrace {

ConnectionLimits::ConnectionLimits(const Settings& settings, size_t room)
    : room_(room),
      total_max_(settings.number(Setting::kMaxConnections)),
      each_max_(settings.number(Setting::kMaxConnectionsPerIp)),
      overrides_(
          parse_address_counts(settings.text(Setting::kMaxConnectionsPerIpOverrides)).value()) {}

Result<void> ConnectionLimits::enter(const std::string& host) {
  const auto count_in = [&](const std::map<std::string, size_t>& counts, size_t otherwise) {
    const auto found = counts.find(host);
    return found == counts.end() ? otherwise : found->second;
  };
  if (const size_t count = count_in(counts_, 0); count >= count_in(overrides_, each_max_)) {
    return make_error(ErrorCode::kBusy, "that address has {} already; raise max.connections.per.ip",
                      count);
  }
  if (total_ >= total_max_) {
    return make_error(ErrorCode::kBusy, "the node has {} already; raise max.connections", total_);
  }
  if (total_ >= room_) {
    return make_error(ErrorCode::kBusy,
                      "the limit on open files has room for only {}; raise `ulimit -n` and restart",
                      room_);
  }
  ++total_;
  ++counts_[host];
  return {};
}

void ConnectionLimits::leave(const std::string& host) {
  --total_;
  if (--counts_[host] == 0) {
    counts_.erase(host);
  }
}

}  // namespace millrace
