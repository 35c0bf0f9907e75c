#include "bench/load/histogram.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace millrace::bench {
namespace {

constexpr uint64_t kBucketsPerDoubling = 1024;
constexpr uint64_t kExactBelow = 2 * kBucketsPerDoubling;

constexpr uint64_t bucket_of(uint64_t value) {
  const uint64_t dropped_bits = std::bit_width(value / kExactBelow);
  return dropped_bits * kBucketsPerDoubling + (value >> dropped_bits);
}

constexpr uint64_t last_value_of(uint64_t bucket) {
  const uint64_t dropped_bits = std::max<uint64_t>(bucket / kBucketsPerDoubling, 1) - 1;
  return ((bucket - dropped_bits * kBucketsPerDoubling + 1) << dropped_bits) - 1;
}

}  // namespace

Histogram::Histogram() : buckets_(bucket_of(kValueMax) + 1) {}

void Histogram::record(uint64_t value, uint64_t times) {
  if (times == 0) {
    return;
  }
  value = std::min(value, kValueMax);
  buckets_[bucket_of(value)] += times;
  count_ += times;
  max_ = std::max(max_, value);
}

void Histogram::merge(const Histogram& other) {
  for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
    buckets_[bucket] += other.buckets_[bucket];
  }
  count_ += other.count_;
  max_ = std::max(max_, other.max_);
}

void Histogram::clear() {
  std::ranges::fill(buckets_, 0);
  count_ = 0;
  max_ = 0;
}

uint64_t Histogram::quantile(double fraction) const {
  const auto rank = static_cast<uint64_t>(std::ceil(fraction * static_cast<double>(count_)));
  uint64_t seen = 0;
  for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
    seen += buckets_[bucket];
    if (seen > 0 && seen >= rank) {
      return std::min(last_value_of(bucket), max_);
    }
  }
  return max_;
}

std::vector<Histogram::Bucket> Histogram::buckets() const {
  std::vector<Bucket> filled;
  for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
    if (buckets_[bucket] > 0) {
      filled.push_back({std::min(last_value_of(bucket), max_), buckets_[bucket]});
    }
  }
  return filled;
}

}  // namespace millrace::bench
