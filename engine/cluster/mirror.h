#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/io/shard_context.h"
#include "core/runtime/signal.h"
#include "engine/cluster/records.h"
#include "engine/controller/user_store.h"
#include "engine/metadata/cluster_service.h"

namespace millrace {

struct TopicImage {
  std::string name;
  TopicEntry entry;
  Settings settings;  ///< This node's, with the overrides applied.
  /// One for each partition, once the controller has made it.
  std::vector<std::optional<Versioned<PartitionState>>> states;
};

/// This node's copy of the cluster's metadata, which watches keep up to date. It lives on shard 0.
///
/// It may lag, and is no snapshot: whatever is decided from it is written by compare-and-set. Its
/// contents are good until the caller next suspends.
class Mirror {
 public:
  /// What has changed since one watcher of the mirror last looked.
  class Changes {
   public:
    explicit Changes(Mirror& mirror);

    /// Waits for a change, or the deadline. False once the mirror has stopped.
    Task<bool> wait(Instant deadline = kNever);
    /// After a failure. Then it is as if these topics had changed.
    Task<> retry_soon(std::set<Uuid> again);

    std::set<Uuid> topics;  ///< Their entries, states or tombstones.
    bool nodes = false;     ///< Or the controller.

   private:
    Mirror& mirror_;
  };

  Mirror(ShardContext& shard, const Settings& settings);

  /// Reads everything, and then each change, until the session has ended.
  Task<> follow(ClusterSession& session);
  void stop();

  /// Whether it has all that the store held when the present session began.
  [[nodiscard]] bool is_loaded() const { return loaded_; }
  [[nodiscard]] bool is_stopping() const { return stopping_; }
  [[nodiscard]] Signal& changed() { return changed_; }

  [[nodiscard]] const Registrations& nodes() const { return nodes_; }
  [[nodiscard]] const ControllerClaim& controller() const { return controller_; }
  [[nodiscard]] bool holds_the_claim() const { return claim_is_ours_; }
  [[nodiscard]] const std::map<Uuid, TopicImage>& topics() const { return topics_; }
  [[nodiscard]] const std::map<Uuid, Versioned<Tombstone>>& tombstones() const {
    return tombstones_;
  }
  [[nodiscard]] const UserMap& users() const { return users_; }
  [[nodiscard]] std::set<Uuid> topic_ids() const;

  /// Null if there is none.
  [[nodiscard]] const TopicImage* find(Uuid id) const;
  [[nodiscard]] const Versioned<PartitionState>* find(PartitionId id) const;

  /// Takes in a state that this node has written, ahead of its watch.
  void note(PartitionId id, Versioned<PartitionState> state);

  /// Has every watcher look at the topic again.
  void touch(Uuid topic);

 private:
  void want_everything();
  Task<Result<void>> refresh(ClusterSession& session);
  Task<Result<void>> read_names(ClusterSession& session, std::string parent);
  Task<Result<void>> read_key(ClusterSession& session, std::string key);

  /// `entry` is null if the key is gone.
  Result<void> take_in(std::string_view key, const MetadataEntry* entry);
  Result<void> take_node(std::string_view name, const MetadataEntry* entry);
  Result<void> take_claim(const MetadataEntry* entry);
  Result<void> take_topic(const std::string& name, const MetadataEntry* entry);
  Result<void> take_tombstone(std::string_view name, const MetadataEntry* entry);
  Result<void> take_user(const std::string& key, const MetadataEntry* entry);
  void touch_nodes();

  ShardContext& shard_;
  const Settings& settings_;
  std::vector<Changes*> watchers_;
  Signal changed_;
  bool loaded_ = false;
  bool reading_ = false;
  bool stopping_ = false;

  std::set<std::string> parents_due_;
  std::set<std::string> keys_due_;
  std::set<std::string> keys_held_;  ///< Those that were found by listing their parents.

  Registrations nodes_;
  ControllerClaim controller_;
  bool claim_is_ours_ = false;
  std::map<Uuid, TopicImage> topics_;
  std::map<std::string, Uuid> topic_ids_;
  std::map<Uuid, Versioned<Tombstone>> tombstones_;
  UserMap users_;
};

}  // namespace millrace
