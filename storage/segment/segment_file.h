#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/io/extent.h"
#include "storage/segment/segment_context.h"

namespace millrace {

/// The bytes of one ".log" file: those on disk, and the tail that runs ahead of them.
///
/// Reads may overlap anything. Of create(), reserve(), write(), trim() and seal(), one runs at a
/// time.
class SegmentFile {
 public:
  /// The file holds exactly `size` synced bytes, or is yet to be made by create().
  SegmentFile(SegmentContext& context, const std::string& path, uint64_t size);

  [[nodiscard]] const std::string& path() const { return writer_.path(); }
  [[nodiscard]] uint64_t size() const { return tail_.end(); }
  [[nodiscard]] uint64_t written() const { return written_; }
  [[nodiscard]] const Tail& tail() const { return tail_; }

  void append(Bytes bytes) { tail_.append(bytes); }

  /// Takes in bytes that recovery has found, synced, in a file that now ends at `size`.
  void recovered(uint64_t size);

  /// Makes an empty, synced file. The caller syncs the directory.
  Task<Result<void>> create();

  /// Reserves space up to `end`, and some way on towards `final_size`. After kNoSpace, this and
  /// write() may be called again.
  Task<Result<void>> reserve(uint64_t end, uint64_t final_size);
  [[nodiscard]] bool has_room_up_to(uint64_t end) const { return block_ceil(end) <= reserved_; }

  /// Reserves, and brings the file up to `end`. With Sync::kYes all of it is then on stable media.
  Task<Result<void>> write(uint64_t end, Sync sync, uint64_t final_size);

  /// Durably cuts the reserved space off a file that is wholly written.
  Task<Result<void>> trim();

  /// Promises that the file, trimmed, never changes again.
  void seal();

  Task<Result<Timestamp>> modified();

  /// A range as one buffer, copied unless one chunk of the tail holds it.
  Task<Result<Buffer>> read(uint64_t from, uint64_t to);

  /// Adds a range to `out` without copying it, except for short pieces that are not in memory.
  /// A truncation changes bytes that are being spliced, so it copies those that are not `final`.
  /// With `reads_ahead`, what follows the range is brought into the page cache.
  Task<Result<void>> lend(uint64_t from, uint64_t to, std::vector<Extent>& out, bool final = true,
                          bool reads_ahead = true);

  /// Like lend(), but copies all that is not in memory. It takes its buffers before it suspends.
  Task<Result<void>> lend_copies(uint64_t from, uint64_t to, std::vector<Extent>& out, bool final);

  /// How many bytes of a range lend_copies() can take now, within the shard's budget and with all
  /// its copies within `share`. Written tails make way.
  [[nodiscard]] uint64_t make_room_for_copies(uint64_t from, uint64_t to, size_t share);

 private:
  /// Only bytes before this may enter the page cache: the block after it will be written again.
  [[nodiscard]] uint64_t stable_end() const { return sealed_ ? written_ : block_floor(written_); }

  Task<Result<void>> write_blocks(File& file, uint64_t end, Sync sync);
  [[nodiscard]] bool is_worth_splicing(uint64_t from, uint64_t to) const;
  void lend_tail(uint64_t from, uint64_t to, std::vector<Extent>& out) const;
  Task<Result<void>> fill(uint64_t from, MutableBytes whole);
  Task<Result<Buffer>> read_last_block(uint64_t end);
  Task<Result<void>> read_stable(uint64_t from, MutableBytes into);
  void read_ahead(File& file, uint64_t from, uint64_t to);
  [[nodiscard]] Error too_short(uint64_t expected) const;

  SegmentContext& context_;
  Tail tail_;
  uint64_t written_;
  uint64_t reserved_;
  bool overgrown_ = false;  ///< The file may be longer than `written_`, by a failed reserve() too.
  uint64_t read_ahead_end_ = 0;
  bool unsynced_ = false;
  bool sealed_ = false;
  CachedFile writer_;
  CachedFile reader_;  ///< Never direct, so that it can be spliced.
  std::vector<Bytes> parts_;
};

}  // namespace millrace
