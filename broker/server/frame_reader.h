#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>

#include "core/base/result.h"
#include "core/buffer/buffer.h"
#include "core/buffer/receive_block.h"
#include "core/io/shard_context.h"
#include "core/runtime/semaphore.h"
#include "core/runtime/task.h"

namespace millrace {

/// One shard's memory for requests. Each kind has its own share, so that those which may stall can
/// neither take what the others need nor queue ahead of them.
struct RequestMemory {
  static constexpr size_t kOrdinaryBlockBytesMax = 2 * kMiB;

  /// It gets half of the shard's `budget` in all.
  RequestMemory(Scheduler& scheduler, size_t budget)
      : arrived(scheduler, budget / 16),
        prompt(scheduler, budget / 8),
        unproven(scheduler, budget / 16),
        huge(scheduler, budget / 4) {}

  /// For a frame that has yet to arrive.
  [[nodiscard]] Semaphore& share_for(size_t block_bytes, bool is_prompt) {
    Semaphore& usual = is_prompt ? prompt : unproven;
    return block_bytes <= std::min(kOrdinaryBlockBytesMax, usual.capacity()) ? usual : huge;
  }

  Semaphore arrived;
  Semaphore prompt;  ///< For connections whose last large frame came quickly.
  Semaphore unproven;
  Semaphore huge;
};

/// A request, without its length prefix.
struct Frame {
  Buffer bytes;
  size_t handler = 0;        ///< Its place in kHandlers.
  Semaphore::Permit memory;  ///< Its share of the shard's request memory, if it needs one.
};

/// Cuts a socket's bytes into frames, which are slices of the blocks that received them.
///
/// Between frames it waits with a small block, so that idle connections hold little. A frame that
/// outgrows its block moves to one that fits it, and only what has arrived so far is copied.
class FrameReader {
 public:
  /// The size of block for a stream of small frames. A larger frame takes request memory before it
  /// is given its own block, and a small Produce once it has arrived.
  static constexpr size_t kStreamBlockBytes = 64 * kKiB;

  /// What to wait with after a frame that did not fit the smallest block.
  static constexpr size_t kBusyIdleBlockBytes = 16 * kKiB;

  /// The limit for every request but Produce. Their replies may repeat all that they say.
  static constexpr size_t kOtherRequestBytesMax = 4 * kMiB;

  /// How long a frame may take to arrive once it has request memory, which others may be awaiting.
  static constexpr std::chrono::seconds kArrivalTimeMax{30};
  static constexpr std::chrono::seconds kPromptTimeMax{1};

  /// While others do await it, so much must arrive from one check_arrival() to the next.
  static constexpr size_t kProgressBytesMin = 16 * kKiB;

  /// Accepts frames up to `bytes_max`, or what their share of `memory` holds if that is less.
  FrameReader(ShardContext& shard, Socket& socket, RequestMemory& memory, size_t bytes_max,
              size_t idle_block_bytes_max = kBusyIdleBlockBytes)
      : shard_(shard),
        socket_(socket),
        memory_(memory),
        bytes_max_(bytes_max),
        idle_block_bytes_max_(idle_block_bytes_max) {}

  /// Errors, all final: kClosed when the stream ends or fails; kCorrupt or kTooLarge for a length;
  /// kUnsupported for an API key.
  Task<Result<Frame>> next();

  /// To be called about once a second. kTimedOut if the frame in progress has forfeited its memory.
  Result<void> check_arrival(Instant now);

  /// Ends any wait for a large frame's memory, which may otherwise be very long. The socket must
  /// have been shut down.
  void abandon() { patience_.end(); }

  /// What the start of a frame holds, before that has any request memory.
  [[nodiscard]] size_t uncharged_bytes() const {
    return arrival_ || buffered() == 0 ? 0 : block_.size();
  }

 private:
  /// A large frame that has its memory.
  struct Arrival {
    const Semaphore* share;
    Instant began;
    std::optional<size_t> checked_bytes;
  };

  Task<Result<Semaphore::Permit>> receive_large(size_t length);
  [[nodiscard]] size_t buffered() const { return block_.buffered(); }
  [[nodiscard]] Result<size_t> frame_length() const;

  /// Receives until `count` bytes are buffered.
  Task<Result<void>> fill(size_t count);
  void make_room(size_t count);
  Buffer cut(size_t length);

  ShardContext& shard_;
  Socket& socket_;
  RequestMemory& memory_;
  size_t bytes_max_;
  size_t idle_block_bytes_max_;

  ReceiveBlock block_;
  size_t idle_block_bytes_ = kBlockBytes;
  Semaphore::Patience patience_;
  std::optional<Arrival> arrival_;
  std::optional<Duration> last_arrival_time_;  ///< Of a large frame.
};

}  // namespace millrace
