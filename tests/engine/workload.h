#pragma once

#include <vector>

#include "tests/engine/model.h"

namespace millrace {

/// Seeded producers, consumers and an administrator, all at once on every shard of a node. They
/// tell the model all that they send and hear, and note each broken promise.
class Workload {
 public:
  Workload(TestNode& node, Model& model, uint64_t seed)
      : node_(node), model_(model), random_(seed) {}

  /// Yields the first broken promise.
  Result<void> run();

 private:
  Task<> administer(const Front& front);
  Task<> create(const Front& front, std::string name);
  Task<> produce(const Front& front);
  Task<> await_answers(std::vector<Write> writes, std::unique_ptr<Appends> appends);
  Task<> consume(const Front& front);
  Task<> delete_records(const Front& front, Fetch::Item before);

  /// A seeded choice of the partitions that `front` and the model both know.
  std::vector<Fetch::Item> some_partitions(const Front& front);
  BatchShape some_shape();
  Waiter pause(const Front& front);

  void check(const Result<void>& promise);

  /// An error needs a reason: a fault in the storage, or the deletion of its topic.
  void check_error(const Error& error, Uuid topic = {});

  TestNode& node_;
  Model& model_;
  sim::SeededRandom random_;
  size_t producers_ = 0;
  Result<void> outcome_;
};

}  // namespace millrace
