#pragma once

#include <memory>
#include <vector>

#include "library/byte_ring.h"
#include "library/completion.h"
#include "library/doorbell.h"
#include "library/home.h"
#include "library/waves.h"

namespace millrace::library {

struct AppendTerms {
  PartitionId partition;
  Acks acks = Acks::kAll;
  int32_t timeout_ms = 0;
  bool follows_closely = false;
};

/// Takes any thread's appends to one shard. Callers copy their batches into a ring, from which the
/// shard submits them in groups. When the engine is short of memory it stops, and the ring fills.
class Appender {
 public:
  /// On the shard.
  Appender(Home home, Descriptor event);

  // For any thread.

  [[nodiscard]] size_t batch_bytes_max() const { return batch_bytes_max_; }

  /// If this succeeds, the caller's completion follows, or for one that blocks has come.
  [[nodiscard]] Outcome accept(const AppendTerms& terms, Bytes batch, const Caller& caller);

  /// Refuses further appends, and finishes those that it has. Awaited on the shard.
  Task<> stop();

 private:
  /// Starts a ring entry. The batch follows it, unless that is too large for the ring.
  struct Entry {
    AppendTerms terms;
    millrace_then then;
    Waves::Wave wave;
    MutableBytes batch;
    std::vector<std::byte> outsize_batch;
  };

  /// Appends that came one after the other, on the same terms and for the same topic.
  struct Group {
    struct Member {
      PartitionIndex index;
      Waves::Wave wave;
      millrace_then then;
    };

    explicit Group(Scheduler& scheduler) : appends(scheduler) {}

    AppendTerms terms;
    Appends appends;
    std::vector<Member> members;  ///< For each of the items.
  };

  Task<> run();
  Task<> take_turn();
  size_t fill(Group& group);
  void enrol(Group& group, Entry& entry);
  Task<> report_when_finished(std::unique_ptr<Group> group);
  void report(std::unique_ptr<Group> group);
  void answer(const Group::Member& member, Uuid topic, Outcome outcome);
  [[nodiscard]] std::unique_ptr<Group> idle_group();

  const Home home_;
  const size_t batch_bytes_max_;
  const size_t in_flight_max_;
  const Buffer memory_;
  ByteRing ring_;
  Doorbell doorbell_;
  Waves waves_;

  std::vector<std::vector<std::byte>> outsize_batches_;  ///< Of the group that is being submitted.
  std::vector<std::unique_ptr<Group>> idle_groups_;
  size_t in_flight_ = 0;
  Signal reported_;
  Gate tasks_;
};

}  // namespace millrace::library
