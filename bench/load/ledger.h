#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/ids.h"

namespace millrace::bench {

/// What became of the acknowledged records.
struct Audit {
  uint64_t intact = 0;
  uint64_t unchecked = 0;  ///< Deleted by retention, or stored among records that were refused.
  uint64_t spoilt = 0;     ///< On pages where any record is missing, altered or out of place.
  std::string first_fault;
};

/// Sums up which batch lies at which offset, so that what was acknowledged can be compared with
/// what is read. It keeps two numbers for each page of offsets, and none for deleted ones.
class Ledger {
 public:
  Ledger() = default;
  Ledger(size_t partitions, int64_t page_records)
      : accounts_(partitions), page_records_(page_records) {}

  /// In any order.
  void add(PartitionIndex partition, Offset base, uint32_t records, uint32_t crc);
  /// Notes that the log now begins at `start`.
  void trim(PartitionIndex partition, Offset start);
  void merge(const Ledger& other);

  [[nodiscard]] bool empty() const { return accounts_.empty(); }
  [[nodiscard]] uint64_t records(PartitionIndex partition) const {
    return accounts_[partition.value].records;
  }
  /// Of the last batch, or 0.
  [[nodiscard]] Offset end(PartitionIndex partition) const {
    return accounts_[partition.value].end;
  }

  struct Allowances {
    bool strays = false;     ///< A refused batch may have been stored.
    bool rewriting = false;  ///< The broker alters batches, so only their counts can agree.
  };
  [[nodiscard]] Audit audit(const Ledger& read, Allowances allowances) const;

 private:
  struct Page {
    uint64_t records = 0;
    uint64_t digest = 0;
  };

  struct Account {
    std::map<int64_t, Page> pages;  ///< By their first offset. A batch is on that of its own.
    uint64_t records = 0;
    Offset start;
    Offset end;
  };

  std::vector<Account> accounts_;
  int64_t page_records_ = 1;
};

}  // namespace millrace::bench
