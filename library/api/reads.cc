// The C functions that read, lend and send.

#include "library/api/boundary.h"
#include "library/sending.h"

namespace millrace::library {
namespace {

Result<millrace_range> range_of(const millrace_range* given) {
  Result<millrace_range> range = options_of(given);
  if (range && (range->from < MILLRACE_END || range->since < 0 || range->until < 0)) {
    return Error{ErrorCode::kInvalidArgument,
                 "a range has no negative numbers, but for MILLRACE_START or MILLRACE_END in from"};
  }
  return range;
}

Destination destination_of(int socket, int32_t timeout_ms) {
  return {socket, timeout_ms != 0 ? timeout_ms : kDefaultTimeoutMs};
}

Task<Outcome> lend_out(std::shared_ptr<Desk> desk, PartitionId id, millrace_range range) {
  Outcome outcome = co_await desk->lender().lend(id, range);
  if (outcome.loan != nullptr) {
    outcome.loan->desk = std::move(desk);
  }
  co_return outcome;
}

Task<Outcome> end_waits(Lender& lender, PartitionId id, uint64_t label) {
  lender.interrupt(id, label);
  co_return Outcome();
}

}  // namespace

extern "C" {
#pragma GCC visibility push(default)

millrace_result millrace_read(millrace_partition* partition, const millrace_range* range,
                              const millrace_then* then) {
  return drive(then, [&](const Caller& caller) -> Outcome {
    MR_TRY(check_open(partition));
    const Result<millrace_range> given = range_of(range);
    MR_TRY(given);
    return hand_to_leader(*partition, caller,
                          [node = partition->node, id = partition->id, asked = *given](Desk& desk) {
                            return lend_out({node, &desk}, id, asked);
                          });
  });
}

millrace_result millrace_interrupt(millrace_partition* partition, uint64_t label) {
  return guarded([&]() -> Outcome {
    MR_TRY(check_open(partition));
    Outcome refusal;
    Desk* const leader = partition->desk(refusal);
    if (leader == nullptr) {
      return {};  // The waits have ended with the leadership.
    }
    // It is how a caller gets back below the limit.
    return leader->accept(
        [id = partition->id, label](Desk& desk) { return end_waits(desk.lender(), id, label); }, {},
        Desk::Limit::kWaived);
  });
}

millrace_result millrace_each_record(const millrace_loan* loan,
                                     bool (*visit)(void* context, const millrace_record* record),
                                     void* context) {
  return guarded([&]() -> Outcome {
    if (visit == nullptr) {
      return null_argument("the visitor");
    }
    return loan != nullptr ? visit_records(*loan, visit, context) : Outcome();
  });
}

const millrace_bytes* millrace_loan_chunks(const millrace_loan* loan, size_t* count) {
  if (count != nullptr) {
    *count = loan != nullptr ? loan->chunks.size() : 0;
  }
  return loan != nullptr ? loan->chunks.data() : nullptr;
}

void millrace_release(millrace_loan* loan) {
  if (loan != nullptr) {
    const Uncancellable uncancellable;
    const std::shared_ptr<Desk> desk = std::move(loan->desk);
    desk->give_back(std::unique_ptr<millrace_loan>(loan));
  }
}

millrace_result millrace_send(millrace_partition* partition, const millrace_range* range,
                              int socket, int32_t timeout_ms, const millrace_then* then) {
  return drive(then, [&](const Caller& caller) -> Outcome {
    MR_TRY(check_open(partition));
    const Result<millrace_range> given = range_of(range);
    MR_TRY(given);
    const Destination to = destination_of(socket, timeout_ms);
    return hand_to_leader(*partition, caller, [id = partition->id, asked = *given, to](Desk& desk) {
      return send_range(desk.home(), desk.lender(), id, asked, to);
    });
  });
}

millrace_result millrace_send_loan(millrace_loan* loan, int socket, int32_t timeout_ms,
                                   const millrace_then* then) {
  bool accepted = false;
  const millrace_result result = drive(then, [&](const Caller& caller) -> Outcome {
    MR_TRY(require(loan, "the loan"));
    const std::shared_ptr<Desk> lender = loan->desk;
    const Destination to = destination_of(socket, timeout_ms);
    const auto send = [loan, to](Desk& desk) {
      return send_loan(desk.home(), desk.lender(), std::unique_ptr<millrace_loan>(loan), to);
    };
    Outcome outcome = lender->accept(send, caller.then(), Desk::Limit::kWaived);  // Loans are few.
    accepted = static_cast<bool>(outcome);
    return outcome;
  });
  if (!accepted && result.code != MILLRACE_OVERLOADED) {
    millrace_release(loan);
  }
  return result;
}

#pragma GCC visibility pop
}  // extern "C"

}  // namespace millrace::library
