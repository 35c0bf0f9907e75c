#include "bench/workload/key_space.h"

#include <array>
#include <cmath>

#include "library/include/millrace/millrace.h"

namespace millrace::bench {
namespace {

/// Such as key-00000042.
void write_key(uint32_t number, MutableBytes into) {
  constexpr std::string_view kPrefix = "key-";
  copy_bytes(as_bytes(kPrefix), into);
  for (size_t end = Workload::kKeyBytes; end > kPrefix.size(); --end, number /= 10) {
    into[end - 1] = static_cast<std::byte>('0' + (number % 10));
  }
}

}  // namespace

KeySpace::KeySpace(const Workload& workload)
    : by_partition_(workload.keys > 0 ? workload.partitions : 0),
      total_(workload.keys > 0 ? 0 : static_cast<double>(workload.partitions)) {
  std::array<std::byte, Workload::kKeyBytes> key{};
  for (uint32_t number = 0; number < workload.keys; ++number) {
    write_key(number, key);
    const int32_t partition =
        millrace_partition_for({key.data(), key.size()}, static_cast<int32_t>(workload.partitions));
    const double weight = std::pow(number + 1, -workload.skew);
    by_partition_[partition].add(number, weight);
    total_ += weight;
  }
}

double KeySpace::share(PartitionIndex partition) const {
  return (has_keys() ? by_partition_[partition.value].total() : 1) / total_;
}

void KeySpace::draw(PartitionIndex partition, std::mt19937_64& random, MutableBytes into) const {
  write_key(by_partition_[partition.value].draw(random), into);
}

}  // namespace millrace::bench
