#include "library/sending.h"

namespace millrace::library {
namespace {

constexpr size_t kSendStepBytes = kMiB;

/// How long a send may hold up a close, and how often it looks for one.
constexpr std::chrono::milliseconds kClosingGrace{500};

/// Writes loans to a socket, which it shuts down if that fails or takes too long.
class Transfer {
 public:
  Transfer(Home home, Lender& lender, Socket& socket, int32_t timeout_ms)
      : home_(home),
        lender_(lender),
        socket_(socket),
        timeout_ms_(timeout_ms),
        finished_(home.shard.scheduler) {}

  Task<Outcome> send(std::unique_ptr<millrace_loan> loan) {
    Gate guard(home_.shard.scheduler);
    sending_ = true;
    guard.spawn(keep_time());
    const Result<void> sent = co_await write(loan->extents);
    sending_ = false;
    finished_.notify();
    co_await guard.drain();
    lender_.take_back(std::move(loan));

    if (timed_out_) {
      co_return Outcome(lender_.is_closed() ? MILLRACE_CLOSED : MILLRACE_TIMED_OUT,
                        "the socket's peer did not read in time, so it has been shut down");
    }
    if (!sent) {
      socket_.shutdown();
      co_return Outcome(sent.error().code == ErrorCode::kClosed ? MILLRACE_SOCKET : MILLRACE_IO,
                        sent.error().message);
    }
    co_return Outcome();
  }

 private:
  Task<Result<void>> write(std::span<const Extent> extents) {
    for (const Extent& extent : extents) {
      for (size_t done = 0; done < extent.size; done += kSendStepBytes) {
        const size_t size = std::min(extent.size - done, kSendStepBytes);
        deadline_ = home_.after(timeout_ms_);
        if (extent.file) {
          MR_CO_TRY(co_await socket_.send_file(*extent.file, extent.position + done, size));
        } else {
          const std::array<Bytes, 1> parts{extent.memory.bytes().subspan(done, size)};
          const bool more = &extent != &extents.back();
          MR_CO_TRY(co_await socket_.send(parts, more));
        }
      }
    }
    co_return Result<void>{};
  }

  Task<> keep_time() {
    const Clock& clock = home_.shard.clock;
    deadline_ = home_.after(timeout_ms_);
    for (Instant cutoff = kNever; sending_ && !timed_out_;) {
      if (lender_.is_closed()) {
        cutoff = std::min(cutoff, clock.now() + kClosingGrace);
      }
      const Instant check = std::min({deadline_, cutoff, clock.now() + kClosingGrace});
      co_await finished_.wait_until(check);
      timed_out_ = sending_ && clock.now() >= std::min(deadline_, cutoff);
    }
    if (timed_out_) {
      socket_.shutdown();
    }
  }

  const Home home_;
  Lender& lender_;
  Socket& socket_;
  const int32_t timeout_ms_;
  Instant deadline_;
  bool sending_ = false;
  bool timed_out_ = false;
  Signal finished_;
};

}  // namespace

Task<Outcome> send_range(Home home, Lender& lender, PartitionId id, millrace_range range,
                         Destination destination) {
  const auto socket = home.shard.network.borrow(destination.socket);
  MR_CO_TRY(socket);
  Transfer transfer(home, lender, **socket, destination.timeout_ms);
  const uint64_t bytes_max = range.max_bytes > 0 ? range.max_bytes : UINT64_MAX;
  range.for_sending = true;
  range.max_bytes = std::min(bytes_max, kSendStepBytes);

  Outcome step = co_await lender.lend(id, range);
  Outcome total = step;
  total.loan = nullptr;
  total.bytes = 0;
  const int64_t until = range.until > 0 ? std::min(range.until, step.end) : step.end;
  while (step.loan != nullptr) {
    std::unique_ptr<millrace_loan> loan(step.loan);
    if (total.bytes > 0 && step.bytes > bytes_max - total.bytes) {
      lender.take_back(std::move(loan));
      break;
    }
    total.next = step.offset;
    const Task<Outcome> sending = transfer.send(std::move(loan));
    Outcome after = co_await sending;
    if (after) {
      total.next = step.next;
      total.bytes += step.bytes;
    }
    if (after && total.next < until && total.bytes < bytes_max) {
      const millrace_range rest{.from = total.next,
                                .until = until,
                                .max_bytes = std::min(bytes_max - total.bytes, kSendStepBytes),
                                .for_sending = true};
      if (lender.is_closed()) {
        after = engine_closed();
      } else {
        Outcome lent = co_await lender.lend(id, rest);
        after = std::move(lent);
      }
    }
    step = std::move(after);
  }
  total.code = step.code;
  total.message = step.message;
  co_return total;
}

Task<Outcome> send_loan(Home home, Lender& lender, std::unique_ptr<millrace_loan> loan,
                        Destination destination) {
  const auto socket = home.shard.network.borrow(destination.socket);
  MR_CO_TRY(socket);
  const Offset from = loan->from;
  const Offset next = loan->next;
  const size_t bytes = size_of(loan->extents);
  Transfer transfer(home, lender, **socket, destination.timeout_ms);
  const Task<Outcome> sending = transfer.send(std::move(loan));
  Outcome outcome = co_await sending;
  outcome.offset = from.value;
  outcome.next = (outcome ? next : from).value;
  outcome.bytes = outcome ? bytes : 0;
  co_return outcome;
}

}  // namespace millrace::library
