#pragma once

#include "engine/api/port.h"
#include "engine/controller/admin.h"
#include "engine/controller/producer_ids.h"
#include "engine/directory/directories.h"
#include "engine/shard/append_router.h"
#include "engine/shard/read_router.h"

namespace millrace {

/// Sends each of a front's calls to the shard that can answer it.
class ShardPort final : public Port {
 public:
  ShardPort(Shard& home, EngineShards shards, const Directories& directories, Admin& admin,
            ProducerIds& producer_ids)
      : home_(home),
        shards_(shards),
        directories_(directories),
        admin_(admin),
        producer_ids_(producer_ids),
        appends_(home, shards),
        reads_(home, shards) {}

  [[nodiscard]] const Shard& home() const { return home_; }

  [[nodiscard]] const Catalog& catalog() const override { return home_.catalog(); }

  [[nodiscard]] Signal& catalog_changed() override { return home_.catalog_changed(); }

  Task<> submit(Appends& appends) override { return appends_.submit(appends); }
  Task<> read(Reads& reads) override { return reads_.read(reads); }
  Task<> release(Reads& reads) override { return reads_.release(reads); }
  Task<> clear(ParkedReads& parked) override { return reads_.clear(parked); }

  Task<Result<TimedOffset>> find_offset(PartitionRef partition, OffsetQuery query) override {
    return ask<TimedOffset>(partition, [query](const Partition& found, BatchChecker& checker) {
      return found.find_offset(query, checker);
    });
  }

  Task<Result<EpochEnd>> find_epoch_end(PartitionRef partition, LeaderEpoch epoch) override {
    return ask<EpochEnd>(partition, [epoch](const Partition& found, BatchChecker&) {
      return found.find_epoch_end(epoch);
    });
  }

  Task<Result<uint64_t>> stored_bytes(PartitionRef partition) override {
    return ask<uint64_t>(
        partition, [](const Partition& found, BatchChecker&) { return found.stored_bytes(); });
  }

  Task<std::vector<ReplicaStatus>> survey_replicas() override { return home_.survey(); }

  Task<std::vector<DirectoryUsage>> directories() override {
    return mailbox().run_on(kAdminShard, directories_.measure());
  }

  Task<Result<Offset>> delete_records(PartitionRef partition, Offset before) override {
    return mailbox().run_on(partition.owner,
                            shards_[partition.owner.value]->delete_records(partition, before));
  }

  Task<Result<std::shared_ptr<const Topic>>> create_topic(TopicSpec spec, bool dry_run) override {
    return mailbox().run_on(kAdminShard, admin_.create_topic(std::move(spec), dry_run));
  }

  Task<Result<void>> add_partitions(Uuid id, Growth growth, bool dry_run) override {
    return mailbox().run_on(kAdminShard, admin_.add_partitions(id, std::move(growth), dry_run));
  }

  Task<Result<void>> alter_topic(Uuid id, OverridesChange change, bool dry_run) override {
    return mailbox().run_on(kAdminShard, admin_.alter_topic(id, std::move(change), dry_run));
  }

  Task<Result<void>> delete_topic(Uuid id) override {
    return mailbox().run_on(kAdminShard, admin_.delete_topic(id));
  }

  Task<std::vector<Result<void>>> elect_leaders(std::vector<PartitionId> partitions,
                                                Election election) override {
    return mailbox().run_on(kAdminShard, admin_.elect_leaders(std::move(partitions), election));
  }
  Task<std::vector<Result<void>>> reassign(std::vector<Reassignment> moves) override {
    return mailbox().run_on(kAdminShard, admin_.reassign(std::move(moves)));
  }
  Task<Result<ProducerId>> new_producer_id() override {
    return mailbox().run_on(kAdminShard, producer_ids_.next());
  }

 private:
  static constexpr ShardId kAdminShard{0};

  [[nodiscard]] Mailbox& mailbox() const { return home_.context().mailbox; }

  template <class T, class Question>
  Task<Result<T>> ask(PartitionRef partition, Question question) {
    return mailbox().run_on(partition.owner,
                            shards_[partition.owner.value]->ask<T>(partition, question));
  }

  Shard& home_;
  EngineShards shards_;
  const Directories& directories_;
  Admin& admin_;
  ProducerIds& producer_ids_;
  AppendRouter appends_;
  ReadRouter reads_;
};

}  // namespace millrace
