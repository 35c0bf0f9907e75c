#pragma once

#include <cstdint>
#include <vector>

namespace millrace::bench {

/// Counts values in buckets that widen with their magnitude: exact below 2,048, and within 0.1%
/// above. Recording takes constant time and never allocates.
class Histogram {
 public:
  /// Larger values count as this one. In microseconds it is about 19 hours.
  static constexpr uint64_t kValueMax = (uint64_t{1} << 36) - 1;

  Histogram();

  void record(uint64_t value, uint64_t times = 1);
  void merge(const Histogram& other);
  void clear();

  [[nodiscard]] uint64_t count() const { return count_; }
  [[nodiscard]] uint64_t max() const { return max_; }

  /// The least value that `fraction` of all do not exceed, rounded up to the end of its bucket
  /// but never beyond max(). 0 if nothing was recorded.
  [[nodiscard]] uint64_t quantile(double fraction) const;

  struct Bucket {
    uint64_t value = 0;  ///< Its highest, but never beyond max().
    uint64_t count = 0;
  };
  /// Those that are not empty, in rising order. Recording them gives the same histogram.
  [[nodiscard]] std::vector<Bucket> buckets() const;

 private:
  std::vector<uint64_t> buckets_;
  uint64_t count_ = 0;
  uint64_t max_ = 0;
};

}  // namespace millrace::bench
