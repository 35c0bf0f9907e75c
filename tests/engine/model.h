#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tests/engine/test_node.h"

namespace millrace {

/// All that an engine's users have sent and been told. A copy that is taken together with a crash
/// image says what must be found in that image. Each check yields an error if a promise is broken.
class Model {
 public:
  /// A topic may or may not exist from the start of either call until its success.
  void creating(const std::string& name) { being_created_.insert(name); }
  void created(const Topic& topic);
  void deleting(Uuid id) { topics_.at(id).being_deleted = true; }
  void deleted(Uuid id) { topics_.erase(id); }

  [[nodiscard]] bool knows(Uuid id) const { return topics_.contains(id); }
  [[nodiscard]] bool may_be_gone(Uuid id) const {
    return !knows(id) || topics_.at(id).being_deleted;
  }

  Result<void> issued(ProducerId id);

  /// `producer` names a sender whose batches must keep their order.
  /// A batch for a compacted topic has one record, with this `key`.
  void sending(const Write& write, ProducerId producer, std::optional<std::string> key);
  Result<void> acknowledged(const Write& write, Offset offset);

  /// The records before `offset` may be gone from the start of the call, and must be at its
  /// success.
  void deleting_records(const Fetch::Item& before);
  void deleted_records(const Fetch::Item& before);
  [[nodiscard]] bool may_be_deleted(const Fetch::Item& item) const;

  /// A batch that has been read is as binding as one that was acknowledged.
  Result<void> read(const Fetch::Item& item, std::string_view bytes);

  /// A power cut or a failed sync releases the topics with `write` durability from their promises.
  void unsynced_writes_may_be_lost();

  /// Compares the whole of an idle node, and settles what a crash left open. Yields the batches
  /// that idempotent producers would now send again, in order.
  Result<std::vector<Write>> compare(TestNode& node);

 private:
  struct Sent {
    std::shared_ptr<const std::string> batch;
    ProducerId producer;
    std::optional<std::string> key;
    uint64_t number = 0;
    std::optional<Offset> offset;
    bool acknowledged = false;
  };

  struct Partition {
    std::map<std::string_view, Sent> sent;  ///< By the bytes that the log does not stamp.
    Offset start_min;
    Offset start_max;
    bool compacted = false;
  };

  struct TopicState {
    std::string name;
    std::vector<Partition> partitions;
    bool survives_power_cuts = true;
    bool may_have_lost_its_tail = false;
    bool being_deleted = false;
  };

  static Result<Sent*> settle(Partition& partition, std::string_view batch, Offset offset);
  static Result<void> compare_log(Partition& partition, Offset start, std::string_view log,
                                  bool may_be_short);
  static std::vector<std::string> unacknowledged(Partition& partition, bool retries);
  Result<void> compare_catalog(const Catalog& catalog);

  std::map<Uuid, TopicState> topics_;
  std::set<std::string> being_created_;
  std::set<ProducerId> issued_;
  uint64_t batches_sent_ = 0;
};

}  // namespace millrace
