#include "engine/cluster/membership.h"

#include <chrono>
#include <utility>

namespace millrace {

namespace {

constexpr Duration kMembershipPause = std::chrono::milliseconds(100);

// ZooKeeper ends sessions on its ticks, and raises a timeout that is below two of them.
constexpr Duration kExpiryMargin = std::chrono::seconds(4);

}  // namespace

ClusterMembership::ClusterMembership(ShardContext& shard, ClusterService& service,
                                     const Settings& settings)
    : shard_(shard), service_(service), settings_(settings), closed_(shard.scheduler) {}

Task<Result<void>> ClusterMembership::connect() {
  const Instant deadline =
      shard_.clock.now() + settings_.milliseconds(Setting::kZookeeperConnectionTimeoutMs);
  auto session = co_await service_.connect(shard_, deadline);
  MR_CO_TRY(session);
  session_ = std::move(*session);
  co_return Result<void>{};
}

Task<Result<void>> ClusterMembership::enlist(ClusterId cluster, NodeId node,
                                             Registration registration) {
  cluster_ = std::move(cluster);
  node_ = node;
  registration_ = std::move(registration);
  MR_CO_TRY(co_await register_in(*session_));
  first_life_ = life();
  co_return Result<void>{};
}

Task<> ClusterMembership::renew() {
  if (const std::shared_ptr<ClusterSession> ended = std::exchange(session_, nullptr)) {
    shard_.logger.warn(
        "the session with ZooKeeper has expired, so other nodes take over from this");
    co_await ended->close();
  }
  std::string last_complaint;
  while (!closing_) {
    const Result<void> outcome = co_await register_anew();
    if (outcome) {
      shard_.logger.info("registered with ZooKeeper again, in epoch {}", life().value);
      co_return;
    }
    if (!closing_ && outcome.error().message != last_complaint) {
      last_complaint = outcome.error().message;
      shard_.logger.error("cannot rejoin the cluster yet: {}", last_complaint);
    }
    co_await pause();
  }
}

Task<Result<void>> ClusterMembership::register_anew() {
  const Instant deadline =
      shard_.clock.now() + settings_.milliseconds(Setting::kZookeeperSessionTimeoutMs);
  auto session = co_await service_.connect(shard_, deadline);
  MR_CO_TRY(session);
  const Result<void> outcome = co_await register_in(**session);
  if (outcome && !closing_) {
    session_ = std::move(*session);
    co_return outcome;
  }
  co_await (*session)->close();
  co_return outcome ? Error{ErrorCode::kClosed, "the node is stopping"} : outcome;
}

// A registration that this node's last process, or session, has left goes when that expires.
Task<Result<void>> ClusterMembership::register_in(ClusterSession& session) {
  const Instant deadline = shard_.clock.now() + kExpiryMargin +
                           settings_.milliseconds(Setting::kZookeeperSessionTimeoutMs);
  for (bool first = true;; first = false) {
    const Result<bool> registered = co_await try_to_register(session);
    if (registered.value_or(false)) {
      co_return Result<void>{};
    }
    const bool gives_up = closing_ || shard_.clock.now() >= deadline;
    if (!registered && (gives_up || registered.error().code != ErrorCode::kUnavailable)) {
      co_return registered.error();
    }
    if (gives_up) {
      co_return make_error(
          ErrorCode::kConflict,
          "another process is running as node {} of this cluster; stop it, or give "
          "this one another --node-id",
          node_.value);
    }
    if (first && registered) {
      shard_.logger.info("node {} is still registered; waiting for that session to expire",
                         node_.value);
    }
    co_await pause();
  }
}

// A commit that seems to fail may have been made, so only the key itself tells.
Task<Result<bool>> ClusterMembership::try_to_register(ClusterSession& session) {
  const std::string cluster_key(kClusterKey);
  const auto cluster = co_await get_if_present(session, cluster_key);
  MR_CO_TRY(cluster);
  if (!*cluster || (*cluster)->value != cluster_.text()) {
    co_return make_error(ErrorCode::kConflict, "ZooKeeper no longer holds cluster {}; restore it",
                         cluster_.text());
  }

  const std::string key = key_under(kNodesKey, node_.value);
  auto entry = co_await get_if_present(session, key);
  MR_CO_TRY(entry);
  if (!*entry) {
    const std::string member_key = key_under(kMembersKey, node_.value);
    const auto bump = co_await prepare_bump(session, member_key);
    MR_CO_TRY(bump);
    Registration next = registration_;
    next.epoch = {bump->next_version()};
    std::vector changes{bump->change, MetadataChange{.key = key,
                                                     .value = encode_record(next),
                                                     .kind = MetadataChange::Kind::kEphemeral}};
    const Result<void> committed = co_await session.commit(std::move(changes));
    if (!committed && committed.error().code != ErrorCode::kConflict) {
      co_return committed.error();
    }
    auto made = co_await get_if_present(session, key);
    MR_CO_TRY(made);
    entry = std::move(made);
  }
  if (!*entry || !(*entry)->ours) {
    co_return false;
  }
  const auto stored = decode_record<Registration>((*entry)->value);
  MR_CO_TRY(stored);
  registration_.epoch = stored->epoch;
  co_return true;
}

Task<Result<void>> ClusterMembership::announce_serving(FrontAddresses clients, Instant deadline) {
  registration_.clients = std::move(clients);
  registration_.status = NodeStatus::kServing;
  return announce(deadline);
}

Task<Result<void>> ClusterMembership::announce_stopping(Instant deadline) {
  registration_.status = NodeStatus::kStopping;
  return announce(deadline);
}

Task<Result<void>> ClusterMembership::announce(Instant deadline) {
  while (true) {
    const Result<void> outcome = co_await store_registration();
    if (outcome || closing_ || shard_.clock.now() >= deadline) {
      co_return outcome;
    }
    co_await pause();
  }
}

Task<Result<void>> ClusterMembership::store_registration() {
  const std::shared_ptr<ClusterSession> session = session_;
  const std::string key = key_under(kNodesKey, node_.value);
  const auto entry = co_await get(key);
  MR_CO_TRY(entry);
  if (!entry->ours || session != session_) {
    co_return Error{ErrorCode::kUnavailable, "the session with ZooKeeper has expired"};
  }
  const MetadataChange change{
      .key = key, .value = encode_record(registration_), .expected_version = entry->version};
  if (change.value == entry->value) {  // The reply to an earlier attempt was lost.
    co_return Result<void>{};
  }
  co_return co_await commit_one(*session, change);
}

Task<> ClusterMembership::close() {
  closing_ = true;
  closed_.notify();
  if (const std::shared_ptr<ClusterSession> session = std::exchange(session_, nullptr)) {
    co_await session->close();
  }
}

Waiter ClusterMembership::pause() {
  return closed_.wait_until(shard_.clock.now() + (closing_ ? Duration{0} : kMembershipPause));
}

template <class T, class Call>
Task<Result<T>> ClusterMembership::in_session(Call call) {
  if (const std::shared_ptr<ClusterSession> session = session_) {
    const Task<Result<T>> task = call(*session);
    Result<T> outcome = co_await task;
    if (!outcome.failed_with(ErrorCode::kClosed)) {
      co_return outcome;
    }
  }
  co_return make_error(ErrorCode::kUnavailable, "this node has no session with ZooKeeper at {}",
                       settings_.text(Setting::kZookeeperConnect));
}

Task<Result<MetadataEntry>> ClusterMembership::get(std::string key) {
  return in_session<MetadataEntry>(
      [key = std::move(key)](ClusterSession& session) { return session.get(key); });
}

Task<Result<std::vector<MetadataEntry>>> ClusterMembership::list(std::string parent) {
  return in_session<std::vector<MetadataEntry>>(
      [parent = std::move(parent)](ClusterSession& session) { return session.list(parent); });
}

Task<Result<void>> ClusterMembership::commit(std::vector<MetadataChange> changes) {
  return in_session<void>([changes = std::move(changes)](ClusterSession& session) mutable {
    return session.commit(std::move(changes));
  });
}

}  // namespace millrace
