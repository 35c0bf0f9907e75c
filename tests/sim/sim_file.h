#pragma once

#include <memory>
#include <string>

#include "core/base/metrics.h"
#include "core/io/disk.h"
#include "tests/sim/filesystem.h"
#include "tests/sim/world.h"

namespace millrace::sim {

/// It is a violation to break any rule that File states, or to have writes in flight that overlap.
class SimFile final : public File {
 public:
  SimFile(Actor& owner, Filesystem& files, Metrics& metrics, std::shared_ptr<Inode> inode,
          std::string path, OpenOptions options);
  ~SimFile() override;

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

  /// What a splice of the range would send now. Any shard may ask.
  [[nodiscard]] std::string splice(uint64_t position, size_t length) const;
  [[nodiscard]] const std::string& path() const { return path_; }

  /// The file must not be closed while one of these lives.
  [[nodiscard]] std::shared_ptr<const void> hold() const { return holds_; }

 private:
  /// Announces an operation, and finishes when it is to take effect.
  Task<Result<void>> perform(Operation::Kind kind, uint64_t position, uint64_t length);

  void require_aligned(uint64_t position, Bytes memory) const;

  Actor& owner_;
  Filesystem& files_;
  Metrics& metrics_;
  std::shared_ptr<Inode> inode_;
  std::string path_;
  OpenOptions options_;
  std::shared_ptr<const void> holds_ = std::make_shared<char>();
};

}  // namespace millrace::sim
