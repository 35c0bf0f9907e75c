#pragma once

#include <map>
#include <memory>
#include <utility>

#include "library/home.h"
#include "library/loan.h"

namespace millrace::library {

/// Makes one shard's loans, and keeps them within a quarter of its memory. Only for that shard.
class Lender {
 public:
  explicit Lender(Home home) : home_(home), returned_(home.shard.scheduler) {}

  /// As millrace_read(). The outcome's loan has yet to be given its desk.
  Task<Outcome> lend(PartitionId id, millrace_range range);
  void take_back(std::unique_ptr<millrace_loan> loan);

  void interrupt(PartitionId id, uint64_t label);

  /// From now on no read waits.
  void close();
  [[nodiscard]] bool is_closed() const { return closed_; }

  /// Takes the files out of the loans that are left, since the engine must close them.
  void recall_files();

 private:
  Task<Result<Offset>> find_beginning(PartitionId id, const millrace_range& range);
  Task<Outcome> read(PartitionId id, const millrace_range& range, Reads& reads);
  Task<bool> await_room(Instant deadline);
  [[nodiscard]] bool has_room() const;
  Outcome borrow(const Read& item, bool for_sending);
  Task<Result<void>> load(millrace_loan& loan);

  const Home home_;
  size_t lent_bytes_ = 0;
  Signal returned_;
  IntrusiveList<millrace_loan> for_sending_;
  std::multimap<std::pair<PartitionId, uint64_t>, Reads*> waits_;  ///< By partition and label.
  bool closed_ = false;
};

}  // namespace millrace::library
