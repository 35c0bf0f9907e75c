#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "core/runtime/gate.h"
#include "core/runtime/semaphore.h"
#include "library/home.h"

namespace millrace::library {

/// The catalog at one moment, which every shard has reached.
struct Edition {
  using Versions = std::vector<int64_t>;

  int64_t version = 0;
  Catalog catalog;
  /// By topic, the version in which each partition's replication last changed.
  std::map<Uuid, std::shared_ptr<const Versions>> changed_in;
};

/// Publishes shard 0's catalog to the callers' threads. It lives on that shard.
class Bulletin {
 public:
  Bulletin(Shards shards, Home home);

  // For any thread.

  [[nodiscard]] int64_t version() const { return version_.load(std::memory_order_acquire); }

  /// Takes a lock, which the shard holds only to swap a pointer, and only when the catalog changes.
  [[nodiscard]] std::shared_ptr<const Edition> latest() const;

  // For shard 0.

  /// Finishes when callers can see all that the catalog says now.
  Task<> publish();

  Task<Outcome> await_change(int64_t since, int32_t wait_ms);

  /// Ends the waits. publish() still works.
  Task<> stop();

 private:
  Task<> follow();

  const Shards shards_;
  const Home home_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Edition> latest_ = std::make_shared<const Edition>();
  std::atomic<int64_t> version_{0};
  Semaphore turn_;
  Signal published_;
  bool stopping_ = false;
  Gate tasks_;
};

}  // namespace millrace::library
