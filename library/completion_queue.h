#pragma once

#include <atomic>
#include <vector>

#include "core/io/descriptor.h"
#include "library/outcome.h"

/// Carries results from shards to the thread that runs it, without locks or allocation. A call
/// reserves its place when it is made, so a shard always finds room.
struct millrace_queue {
 public:
  static constexpr size_t kDefaultCapacity = 16'384;
  static constexpr size_t kCapacityMax = 16'777'216;

  /// `event` is an eventfd that does not block. The caller has the first reference.
  millrace_queue(size_t capacity, millrace::Descriptor event);

  /// False if it is full. Otherwise post() or cancel() follows, and until then the queue lives.
  [[nodiscard]] bool reserve();
  void cancel();
  void post(const millrace_then& then, millrace::library::Outcome outcome);

  [[nodiscard]] int descriptor() const { return event_.get(); }
  size_t run(int wait_ms);

  /// Abandons the results that are here and those to come, and drops the maker's reference.
  void give_up();

 private:
  struct Slot {
    std::atomic<bool> filled{false};
    millrace_then then{};
    millrace::library::Outcome outcome;
  };

  ~millrace_queue() = default;

  /// The last one deletes the queue.
  void drop_reference();
  static void abandon(Slot& place);

  [[nodiscard]] Slot& slot(uint64_t number) { return slots_[number & (slots_.size() - 1)]; }
  size_t run_filled();

  const size_t capacity_;
  std::vector<Slot> slots_;
  millrace::Descriptor event_;
  alignas(64) std::atomic<size_t> reserved_{0};
  uint64_t taken_ = 0;
  alignas(64) std::atomic<size_t> references_{1};
  std::atomic<uint64_t> posted_{0};
  std::atomic<bool> given_up_{false};
  std::atomic<bool> announced_{false};  ///< Whether the event has been set since the last run.
};
