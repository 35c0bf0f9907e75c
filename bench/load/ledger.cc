#include "bench/load/ledger.h"

#include <fmt/core.h>

#include <algorithm>

namespace millrace::bench {
namespace {

/// Not linear, so that batches that change places change the sum.
uint64_t fingerprint(Offset base, uint32_t crc) {
  constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
  uint64_t bits = ((static_cast<uint64_t>(base.value) * kOdd) ^ crc) * kOdd;
  bits ^= bits >> 29;
  return bits * kOdd ^ (bits >> 32);
}

}  // namespace

void Ledger::add(PartitionIndex partition, Offset base, uint32_t records, uint32_t crc) {
  Account& account = accounts_[partition.value];
  const int64_t first = base.value - (base.value % page_records_);
  const bool is_on_last = !account.pages.empty() && account.pages.rbegin()->first == first;
  Page& page = is_on_last ? account.pages.rbegin()->second : account.pages[first];
  page.records += records;
  page.digest += fingerprint(base, crc);
  account.records += records;
  account.end = std::max(account.end, base + records);
}

void Ledger::trim(PartitionIndex partition, Offset start) {
  Account& account = accounts_[partition.value];
  if (start > account.start) {
    account.start = start;
    account.pages.erase(account.pages.begin(), account.pages.lower_bound(start.value));
  }
}

void Ledger::merge(const Ledger& other) {
  if (empty()) {
    *this = other;
    return;
  }
  for (size_t index = 0; index < other.accounts_.size(); ++index) {
    Account& account = accounts_[index];
    const Account& more = other.accounts_[index];
    for (const auto& [first, page] : more.pages) {
      account.pages[first].records += page.records;
      account.pages[first].digest += page.digest;
    }
    account.records += more.records;
    account.start = std::max(account.start, more.start);
    account.end = std::max(account.end, more.end);
  }
}

Audit Ledger::audit(const Ledger& read, Allowances allowances) const {
  Audit audit;
  for (size_t index = 0; index < accounts_.size(); ++index) {
    const Account& written = accounts_[index];
    const Account& found = read.accounts_[index];
    audit.unchecked += written.records;
    const Offset start = std::max(written.start, found.start);
    for (auto at = written.pages.lower_bound(start.value); at != written.pages.end(); ++at) {
      const auto& [first, page] = *at;
      const Page seen = found.pages.contains(first) ? found.pages.at(first) : Page{};
      if (allowances.strays && seen.records > page.records) {
        continue;
      }
      const bool agrees =
          seen.records == page.records && (allowances.rewriting || seen.digest == page.digest);
      audit.unchecked -= page.records;
      (agrees ? audit.intact : audit.spoilt) += page.records;
      if (!agrees && audit.first_fault.empty()) {
        audit.first_fault = fmt::format(
            "in partition {} from offset {}, {} records were acknowledged and {} {}were read",
            index, first, page.records, seen.records,
            seen.records == page.records ? "other ones " : "");
      }
    }
  }
  return audit;
}

}  // namespace millrace::bench
