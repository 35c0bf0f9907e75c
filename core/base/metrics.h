#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace millrace {

/// Written by one shard and read by any thread, so adding is a plain load and store.
class Counter {
 public:
  void set(uint64_t value) { value_.store(value, std::memory_order_relaxed); }
  void add(uint64_t amount) { set(value() + amount); }
  [[nodiscard]] uint64_t value() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> value_{0};
};

/// Counts values by the power of two that they reach up to. Shared as a Counter is.
struct Distribution {
  /// Bucket i is for values up to 2^i, and the last for all that are larger.
  static constexpr size_t kBuckets = 28;

  void record(uint64_t value) {
    buckets[std::min<size_t>(std::bit_width(value - (value > 0)), kBuckets - 1)].add(1);
    sum.add(value);
  }

  std::array<Counter, kBuckets> buckets;
  Counter sum;
};

/// One shard's counters. kCounters says what each means.
struct alignas(64) Metrics {
  Counter requests;
  Counter appended_bytes;
  Counter journal_writes;
  Counter journal_bytes;
  Counter direct_bytes;
  Counter segment_writes;
  Counter segment_bytes;
  Counter written_bytes;
  Counter flushes;
  Counter checkpoints;
  Counter rolled_segments;
  Counter deleted_segments;
  Counter compaction_read_bytes;
  Counter compaction_written_bytes;
  Counter scrubbed_bytes;
  Counter damaged_partitions;
  Counter replicated_bytes;
  Counter truncations;
  Counter in_sync_changes;
  Counter read_memory_bytes;
  Counter read_splice_bytes;
  Counter read_copy_bytes;
  Counter cross_shard_bytes;
  Counter cross_shard_messages;
  Counter frames_sent;
  Counter frames_received;
  Counter frames_damaged;
  Counter frames_forged;
  Counter frames_replayed;
  Counter frames_stray;
  Counter frames_handed_over;
  Counter frames_overflowed;

  Distribution batch_bytes;  ///< Of each batch that is appended.
  Distribution flush_bytes;  ///< What each flush has made durable.
};

struct CounterInfo {
  std::string_view name;
  std::string_view text;
  Counter Metrics::* counter;
};

inline constexpr auto kCounters = std::to_array<CounterInfo>({
    {"requests", "Requests received.", &Metrics::requests},
    {"appended_bytes", "Bytes of batches appended.", &Metrics::appended_bytes},
    {"journal_writes", "Groups written to the journal.", &Metrics::journal_writes},
    {"journal_bytes", "Bytes of batches committed through the journal.", &Metrics::journal_bytes},
    {"direct_bytes", "Bytes of batches committed straight to segments.", &Metrics::direct_bytes},
    {"segment_writes", "Writes to segments.", &Metrics::segment_writes},
    {"segment_bytes", "Bytes written to segments, padding included.", &Metrics::segment_bytes},
    {"written_bytes", "Bytes written to any file, padding and zeros included.",
     &Metrics::written_bytes},
    {"flushes", "Synced writes, and syncs of files.", &Metrics::flushes},
    {"checkpoints", "Checkpoints completed.", &Metrics::checkpoints},
    {"rolled_segments", "Segments sealed for a successor.", &Metrics::rolled_segments},
    {"deleted_segments", "Segments deleted by retention.", &Metrics::deleted_segments},
    {"compaction_read_bytes", "Bytes read by compaction.", &Metrics::compaction_read_bytes},
    {"compaction_written_bytes", "Bytes kept by compaction.", &Metrics::compaction_written_bytes},
    {"scrubbed_bytes", "Bytes checked by the scrub.", &Metrics::scrubbed_bytes},
    {"damaged_partitions", "Partitions stopped for damage.", &Metrics::damaged_partitions},
    {"replicated_bytes", "Bytes of batches fetched from leaders.", &Metrics::replicated_bytes},
    {"truncations", "Logs cut back to where they agree with their leader's.",
     &Metrics::truncations},
    {"in_sync_changes", "Changes to the in-sync replicas that this leader has asked for.",
     &Metrics::in_sync_changes},
    {"read_memory_bytes", "Bytes served from tail buffers.", &Metrics::read_memory_bytes},
    {"read_splice_bytes", "Bytes spliced from files to sockets.", &Metrics::read_splice_bytes},
    {"read_copy_bytes", "Bytes served by reading a file into a buffer.", &Metrics::read_copy_bytes},
    {"cross_shard_bytes", "Bytes appended to or read from another shard's partitions.",
     &Metrics::cross_shard_bytes},
    {"cross_shard_messages", "Messages sent to other shards.", &Metrics::cross_shard_messages},
    {"frames_sent", "Frames sent by DPDK.", &Metrics::frames_sent},
    {"frames_received", "Frames taken from peers by DPDK.", &Metrics::frames_received},
    {"frames_damaged", "Frames dropped for a wrong checksum or form.", &Metrics::frames_damaged},
    {"frames_forged", "Frames dropped for a wrong tag.", &Metrics::frames_forged},
    {"frames_replayed", "Frames dropped for having come before.", &Metrics::frames_replayed},
    {"frames_stray", "Frames dropped for being of no session.", &Metrics::frames_stray},
    {"frames_handed_over", "Frames passed to another shard.", &Metrics::frames_handed_over},
    {"frames_overflowed", "Frames dropped on their way between shards.",
     &Metrics::frames_overflowed},
});

}  // namespace millrace
