#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/api/port.h"
#include "engine/controller/topic_record.h"
#include "engine/metadata/metadata_store.h"
#include "engine/shard/shard.h"

namespace millrace {

/// Makes, alters and deletes topics, one at a time, and places their partitions. It lives on shard
/// 0.
///
/// The store is written first and the files follow, so a start can finish what a crash left.
class Controller {
 public:
  /// `shards` need to be filled in only after load().
  Controller(Shards contexts, EngineShards shards, MetadataStore& store, Settings settings);

  /// Finishes any deletions, and yields the topics that exist, placed but not yet open.
  Task<Result<TopicList>> load();

  Task<Result<std::shared_ptr<const Topic>>> create_topic(TopicSpec spec, bool dry_run);
  Task<Result<void>> alter_topic(Uuid id, OverridesChange change, bool dry_run);
  Task<Result<void>> delete_topic(Uuid id);

 private:
  [[nodiscard]] Result<std::shared_ptr<const Topic>> find(Uuid id) const;
  [[nodiscard]] Result<void> check(const TopicSpec& spec) const;
  [[nodiscard]] Result<std::shared_ptr<Topic>> describe(std::string name,
                                                        const TopicRecord& record) const;
  void place(Topic& topic);

  Task<Result<void>> remove(std::shared_ptr<const Topic> topic);
  Task<Result<void>> finish_deletions();
  Task<Result<void>> remove_files(std::string name, TopicRecord record);

  Shards contexts_;
  EngineShards shards_;
  MetadataStore& store_;
  Settings settings_;
  Semaphore turn_;
  std::vector<size_t> partition_counts_;  ///< By shard.
  uint64_t next_key_ = 1;
};

}  // namespace millrace
