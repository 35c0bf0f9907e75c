#pragma once

#include <algorithm>
#include <cstdint>
#include <random>
#include <vector>

#include "bench/workload/workload.h"
#include "core/base/ids.h"

namespace millrace::bench {

/// Draws items in proportion to their weights.
template <class Item>
class Lottery {
 public:
  void add(Item item, double weight) {
    items_.push_back(item);
    sums_.push_back(total() + weight);
  }

  [[nodiscard]] double total() const { return sums_.empty() ? 0 : sums_.back(); }

  /// The total must be above 0.
  [[nodiscard]] Item draw(std::mt19937_64& random) const {
    const double ticket = std::uniform_real_distribution(0.0, total())(random);
    return items_[std::upper_bound(sums_.begin(), sums_.end() - 1, ticket) - sums_.begin()];
  }

 private:
  std::vector<Item> items_;
  std::vector<double> sums_;
};

/// A workload's keys, each in the partition that Kafka's Java client would give it. Key number n,
/// from 0, has a weight of (n + 1) to the power of minus the skew.
class KeySpace {
 public:
  explicit KeySpace(const Workload& workload);

  [[nodiscard]] bool has_keys() const { return !by_partition_.empty(); }

  /// The part of all records that goes to `partition`. Without keys, all get the same.
  [[nodiscard]] double share(PartitionIndex partition) const;

  /// Puts one of the partition's keys, of Workload::kKeyBytes, at the start of `into`. Its share
  /// must be above 0.
  void draw(PartitionIndex partition, std::mt19937_64& random, MutableBytes into) const;

 private:
  std::vector<Lottery<uint32_t>> by_partition_;
  double total_ = 0;
};

}  // namespace millrace::bench
