#include "engine/cluster/joining.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "core/settings/listeners.h"
#include "engine/controller/topic_store.h"
#include "engine/controller/user_store.h"
#include "engine/metadata/zookeeper/zookeeper_service.h"
#include "net/link/link_transport.h"
#include "net/tcp/tcp_transport.h"

namespace millrace {

namespace {

/// In the node's own metadata.
constexpr std::string_view kClusteredKey = "/clustered";

Task<Result<bool>> was_clustered(Directories& directories) {
  const std::string key(kClusteredKey);
  const auto entry = co_await get_if_present(directories.metadata(), key);
  MR_CO_TRY(entry);
  co_return entry->has_value();
}

const std::string& first_path(const Directories& directories) {
  return directories[directories.online().front()].path();
}

// Another node may be founding the cluster at the same moment.
Task<Result<ClusterId>> find_or_found_cluster(ClusterMembership& membership,
                                              Directories& directories, std::string_view servers) {
  const std::string key(kClusterKey);
  const auto entry = co_await get_if_present(membership, key);
  MR_CO_TRY(entry);
  if (*entry) {
    co_return ClusterId{(*entry)->value};
  }
  const auto clustered = co_await was_clustered(directories);
  MR_CO_TRY(clustered);
  if (*clustered) {
    co_return make_error(ErrorCode::kConflict,
                         "{} is of cluster {}, but ZooKeeper at {} holds no cluster; correct "
                         "--zookeeper, or restore ZooKeeper's data",
                         first_path(directories), directories.cluster_id().text(), servers);
  }
  const MetadataChange founding{.key = key, .value = directories.cluster_id().text()};
  const Result<void> founded = co_await commit_one(membership, founding);
  if (!founded && founded.error().code != ErrorCode::kConflict) {
    co_return founded.error();
  }
  const auto winner = co_await membership.get(key);
  MR_CO_TRY(winner);
  co_return ClusterId{winner->value};
}

// The directories of a Kafka cluster's nodes all have its id, and their topics would collide.
Task<Result<void>> check_may_bring(ClusterMembership& membership, Directories& directories,
                                   std::span<const TopicRecord> topics) {
  if (std::ranges::none_of(topics,
                           [](const TopicRecord& one) { return one.sole_epoch().has_value(); })) {
    co_return Result<void>{};
  }
  const std::string parent(kMembersKey);
  const auto members = co_await membership.list(parent);
  MR_CO_TRY(members);
  const std::string own = key_under(parent, directories.node_id().value);
  if (std::ranges::any_of(*members, [&](const MetadataEntry& one) { return one.key != own; })) {
    co_return make_error(
        ErrorCode::kConflict,
        "{} holds topics, and only a cluster's first node can bring any; choose an "
        "empty --data-dir",
        first_path(directories));
  }
  co_return Result<void>{};
}

Task<Result<TransportOptions>> transport_options(ShardContext& home, const ListenerPlan& plan) {
  TransportOptions options{
      .listen = {plan.address.host, plan.address.port},
      .secret = std::string(plan.settings.text(Setting::kClusterSecret)),
      .allow_unauthenticated = plan.settings.flag(Setting::kPeerAllowUnauthenticated)};
  if (uses_tls(plan.protocol)) {
    for (const TlsRole role : {TlsRole::kServer, TlsRole::kClient}) {
      const TlsOptions tls = TlsOptions::from(plan.settings, role);
      auto context = co_await TlsContext::load_beside(home, tls);
      MR_CO_TRY(context);
      (role == TlsRole::kServer ? options.tls_server : options.tls_client) = std::move(*context);
    }
  }
  co_return options;
}

// One that the cluster has already keeps its passwords.
Task<Result<void>> bring_users(MetadataStore& local, ClusterMembership& membership) {
  const std::string parent(kUsersKey);
  const auto users = co_await local.list(parent);
  MR_CO_TRY(users);
  for (const MetadataEntry& user : *users) {
    const MetadataChange change{.key = user.key, .value = user.value};
    const Result<void> brought = co_await commit_one(membership, change);
    if (!brought && brought.error().code != ErrorCode::kConflict) {
      co_return brought;
    }
  }
  co_return Result<void>{};
}

Task<Result<void>> bring_topic(ClusterMembership& membership, const TopicRecord& record) {
  const TopicEntry entry{
      .id = record.id,
      .epoch_before = record.leader_epoch,
      .overrides = record.overrides,
      .assignment = std::vector(record.partitions.size(), NodeList{membership.node()})};
  const std::string key = key_under(kTopicsKey, record.name);
  const auto stored = co_await get_if_present(membership, key);
  MR_CO_TRY(stored);
  MetadataChange change{.key = key, .value = encode_record(entry)};
  if (*stored) {  // An earlier start has come this far.
    change.expected_version = (*stored)->version;
  }
  co_return co_await commit_one(membership, std::move(change));
}

}  // namespace

Task<Result<void>> ClusterLinks::connect(ShardContext& home, const Settings& settings,
                                         StandIns stand_ins) {
  ClusterService* service = stand_ins.service;
  if (service == nullptr) {
    const std::string credentials(settings.text(Setting::kZookeeperCredentials));
    zookeeper = zookeeper_service(
        parse_ensemble(settings.text(Setting::kZookeeperConnect)).value(),
        settings.milliseconds(Setting::kZookeeperSessionTimeoutMs),
        {credentials, !credentials.empty() && settings.flag(Setting::kZookeeperSetAcl)});
    service = zookeeper.get();
  }
  return membership.emplace(home, *service, settings).connect();
}

Task<> ClusterLinks::close() {
  if (transport) {
    co_await transport->stop();
  }
  if (membership) {
    co_await membership->close();
  }
}

Task<Result<void>> check_stands_alone(Directories& directories) {
  const auto clustered = co_await was_clustered(directories);
  MR_CO_TRY(clustered);
  if (*clustered) {
    co_return make_error(ErrorCode::kInvalidSetting,
                         "{} belongs to node {} of cluster {}; start it with --zookeeper",
                         first_path(directories), directories.node_id().value,
                         directories.cluster_id().text());
  }
  co_return Result<void>{};
}

Task<Result<void>> join_cluster(Shards shards, const Settings& settings, StandIns stand_ins,
                                Directories& directories, std::span<const TopicRecord> topics,
                                ClusterLinks& links) {
  const std::string_view servers = settings.text(Setting::kZookeeperConnect);
  const Result<ListenerPlan> plan = plan_peer_listener(settings);
  MR_CO_TRY(plan);
  auto options = co_await transport_options(*shards.front(), *plan);
  MR_CO_TRY(options);
  MR_CO_TRY(co_await links.connect(*shards.front(), settings, stand_ins));
  ClusterMembership& membership = *links.membership;
  const auto cluster = co_await find_or_found_cluster(membership, directories, servers);
  MR_CO_TRY(cluster);
  if (!directories.join(*cluster)) {
    co_return make_error(ErrorCode::kConflict,
                         "{} is of cluster {}, but ZooKeeper at {} holds cluster {}; correct "
                         "--zookeeper, or choose an empty --data-dir",
                         first_path(directories), directories.cluster_id().text(), servers,
                         cluster->text());
  }
  MR_CO_TRY(co_await check_may_bring(membership, directories, topics));

  options->cluster = cluster->text();
  options->node = directories.node_id();
  auto tcp = co_await listen_tcp(shards, *options);
  MR_CO_TRY(tcp);
  auto transport =
      co_await link_up(shards, std::move(*tcp), settings, links.board, stand_ins.ports);
  MR_CO_TRY(transport);
  links.transport = std::move(*transport);

  const auto& [host, port] = plan->advertised;
  const Registration registration{.peers = {host, port == 0 ? links.transport->local().port : port},
                                  .shard_count = static_cast<uint32_t>(shards.size()),
                                  .rack = std::string(settings.text(Setting::kRack))};
  co_return co_await membership.enlist(*cluster, directories.node_id(), registration);
}

Task<Result<void>> bring_topics(Directories& directories, ClusterMembership& membership) {
  const auto clustered = co_await was_clustered(directories);
  MR_CO_TRY(clustered);
  if (*clustered) {
    co_return Result<void>{};
  }
  MR_CO_TRY(co_await bring_users(directories.metadata(), membership));
  TopicStore store(directories.metadata());
  auto topics = co_await store.list(TopicState::kLive);
  MR_CO_TRY(topics);
  for (TopicRecord& record : *topics) {
    MR_CO_TRY(co_await bring_topic(membership, record));
    record.leader_epoch = kNoEpoch;
    record.awaits_settings = false;
    record.overrides = keeping_every_record();
  }
  std::vector mark{MetadataChange{.key = std::string(kClusteredKey), .value = ""}};
  co_return co_await store.save(*topics, TopicState::kLive, TopicState::kLive, std::move(mark));
}

}  // namespace millrace
