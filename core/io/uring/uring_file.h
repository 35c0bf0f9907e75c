#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/base/metrics.h"
#include "core/io/disk.h"
#include "core/io/uring/blocking_calls.h"
#include "core/io/uring/drive_queues.h"
#include "core/io/uring/ring.h"

namespace millrace {

/// What one shard's files share.
struct FileServices {
  Ring& ring;
  Ring* polled_ring;  ///< For direct reads and writes, if they are polled for.
  BlockingCalls& blocking;
  DriveQueues& drives;
  Metrics& metrics;
};

class UringFile final : public File {
 public:
  /// The kernel reads no more for one piece of advice than the device's read-ahead limit or its
  /// largest request, and few devices have both below this.
  static constexpr uint32_t kAdviceBytesMax = 512 * kKiB;

  UringFile(const FileServices& services, int descriptor, std::string path, bool direct);
  UringFile(const UringFile&) = delete;
  UringFile& operator=(const UringFile&) = delete;
  ~UringFile() override;

  /// Any shard may call these three.
  [[nodiscard]] dev_t drive() const { return drive_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] Error error(int errno_value, std::string_view verb) const;

  Task<Result<size_t>> read_at(uint64_t position, MutableBytes into) override;
  Task<Result<void>> write_at(uint64_t position, std::span<const Bytes> parts, Sync sync) override;
  Task<Result<void>> sync() override;
  Task<Result<void>> allocate(uint64_t position, uint64_t length) override;
  Task<Result<void>> truncate(uint64_t size) override;
  Task<Result<uint64_t>> size() override;
  Task<Result<Timestamp>> modified() override;
  Task<Result<uint64_t>> data_end(uint64_t from) override;
  Task<bool> is_abandoned() override;
  void read_ahead(uint64_t position, uint32_t length) override;
  Task<Result<void>> drop_cache() override;
  Result<void> try_lock() override;

  /// posix_fadvise() for the whole file.
  Task<Result<void>> advise(int advice);

 private:
  [[nodiscard]] Result<void> outcome(int result, std::string_view verb) const;
  Task<Result<void>> examine(unsigned fields, struct statx& status);
  [[nodiscard]] Ring* transfer_ring() const;
  [[nodiscard]] bool falls_back(Ring*& ring, int result) const;
  void count_flush(uint64_t bytes);
  Result<void> hold_in(Ring& ring, std::optional<unsigned>& slot);

  Ring& ring_;
  Ring* polled_ring_;
  BlockingCalls& blocking_;
  Metrics& metrics_;
  int descriptor_;
  dev_t drive_;
  Semaphore* queue_;  ///< Null if the depth has no limit.
  std::string path_;
  bool direct_;
  uint64_t unsynced_bytes_ = 0;
  std::optional<unsigned> lock_slot_;  ///< Where the ring holds the file, while it is locked.
  std::optional<unsigned> polled_lock_slot_;
};

}  // namespace millrace
