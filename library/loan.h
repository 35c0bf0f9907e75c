#pragma once

#include <memory>
#include <vector>

#include "core/base/ids.h"
#include "core/base/intrusive_list.h"
#include "core/io/extent.h"
#include "library/outcome.h"

namespace millrace::library {

class Desk;

/// Counts towards a shard's loans for as long as it lives.
class Charge {
 public:
  Charge(size_t& total, size_t bytes) : total_(total), bytes_(bytes) { total_ += bytes_; }
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge() { total_ -= bytes_; }

 private:
  size_t& total_;
  size_t bytes_;
};

}  // namespace millrace::library

/// It is made and destroyed on the shard that owns its buffers.
struct millrace_loan : millrace::ListHook<> {
  millrace_loan(size_t& total, size_t bytes) : charge(total, bytes) {}

  // The shard's.
  millrace::library::Charge charge;
  std::vector<millrace::Extent> extents;

  // The borrower's.
  std::shared_ptr<millrace::library::Desk> desk;  ///< Keeps the engine's memory alive.
  std::vector<millrace_bytes> chunks;             ///< None if it is only for sending.
  millrace::Offset from;
  millrace::Offset next;
  millrace_loan* following = nullptr;
};

namespace millrace::library {

using RecordVisitor = bool (*)(void* context, const millrace_record* record);

/// As millrace_each_record().
Outcome visit_records(const millrace_loan& loan, RecordVisitor visit, void* context);

}  // namespace millrace::library
