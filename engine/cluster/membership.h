#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/io/shard_context.h"
#include "core/runtime/signal.h"
#include "core/settings/settings.h"
#include "engine/cluster/records.h"
#include "engine/metadata/cluster_service.h"

namespace millrace {

/// This node's session with its cluster's store, and its registration there. As a MetadataStore it
/// is whichever session is the present one, and fails with kUnavailable in between. It lives on
/// shard 0.
class ClusterMembership final : public MetadataStore {
 public:
  ClusterMembership(ShardContext& shard, ClusterService& service, const Settings& settings);

  /// Makes the first session, and changes nothing.
  Task<Result<void>> connect();

  /// kConflict, with nothing changed, if another process stays registered under this id.
  Task<Result<void>> enlist(ClusterId cluster, NodeId node, Registration registration);

  /// Replaces a session that has ended, and registers in a new epoch. It tries until close().
  Task<> renew();

  /// These try until the deadline, and hold for any later session too.
  Task<Result<void>> announce_serving(FrontAddresses clients, Instant deadline);
  Task<Result<void>> announce_stopping(Instant deadline);

  Task<> close();

  /// Null while it is being renewed.
  [[nodiscard]] const std::shared_ptr<ClusterSession>& session() const { return session_; }
  [[nodiscard]] NodeId node() const { return node_; }
  [[nodiscard]] NodeEpoch life() const { return registration_.epoch; }
  /// Any earlier epoch was another process's.
  [[nodiscard]] NodeEpoch first_life() const { return first_life_; }

  Task<Result<MetadataEntry>> get(std::string key) override;
  Task<Result<std::vector<MetadataEntry>>> list(std::string parent) override;
  Task<Result<void>> commit(std::vector<MetadataChange> changes) override;

 private:
  template <class T, class Call>
  Task<Result<T>> in_session(Call call);

  Task<Result<void>> register_anew();
  Task<Result<void>> register_in(ClusterSession& session);
  Task<Result<bool>> try_to_register(ClusterSession& session);
  Task<Result<void>> announce(Instant deadline);
  Task<Result<void>> store_registration();
  [[nodiscard]] Waiter pause();

  ShardContext& shard_;
  ClusterService& service_;
  const Settings& settings_;
  ClusterId cluster_;
  NodeId node_;
  Registration registration_;
  NodeEpoch first_life_;
  std::shared_ptr<ClusterSession> session_;
  bool closing_ = false;
  Signal closed_;
};

}  // namespace millrace
