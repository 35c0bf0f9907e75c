#include "engine/inspect/patched_segment.h"

#include <algorithm>
#include <cstring>

namespace millrace {
namespace {

class PatchedFile final : public File {
 public:
  /// `file` may be null.
  PatchedFile(std::unique_ptr<File> file, const std::vector<Patch>& patches, uint64_t size)
      : file_(std::move(file)), patches_(patches), size_(size) {}

  Task<Result<size_t>> read_at(uint64_t position, MutableBytes into) override {
    into = into.first(std::min<uint64_t>(into.size(), size_ - std::min(position, size_)));
    size_t stored = 0;
    if (file_) {
      const auto count = co_await file_->read_at(position, into);
      MR_CO_TRY(count);
      stored = *count;
      file_->read_ahead(position + stored, static_cast<uint32_t>(stored));
    }
    std::ranges::fill(into.subspan(stored), std::byte{0});
    for (const Patch& patch : patches_) {
      const uint64_t from = std::max(position, patch.position);
      const uint64_t to = std::min(position + into.size(), patch.end());
      if (from < to) {
        std::memcpy(&into[from - position], &patch.bytes[from - patch.position], to - from);
      }
    }
    co_return into.size();
  }

  Task<Result<uint64_t>> data_end(uint64_t from) override {
    if (file_) {
      const auto stored = co_await file_->data_end(from);
      MR_CO_TRY(stored);
      from = *stored;
    }
    for (const Patch& patch : patches_) {
      from = std::max(from, patch.end());
    }
    co_return std::min(from, size_);
  }

  Task<Result<uint64_t>> size() override { co_return size_; }
  Task<Result<Timestamp>> modified() override { co_return refusal(); }
  Task<bool> is_abandoned() override { co_return false; }
  void read_ahead(uint64_t, uint32_t) override {}
  Task<Result<void>> write_at(uint64_t, std::span<const Bytes>, Sync) override {
    co_return refusal();
  }
  Task<Result<void>> sync() override { co_return refusal(); }
  Task<Result<void>> allocate(uint64_t, uint64_t) override { co_return refusal(); }
  Task<Result<void>> truncate(uint64_t) override { co_return refusal(); }
  Task<Result<void>> drop_cache() override { co_return refusal(); }
  Result<void> try_lock() override { return refusal(); }

 private:
  static Error refusal() { return {ErrorCode::kUnsupported, "a patched segment is only read"}; }

  std::unique_ptr<File> file_;
  const std::vector<Patch>& patches_;
  uint64_t size_;
};

/// A file is written from front to back, so it lacks all after the last byte that it has. Zeros
/// before the first that differs are taken for unused space.
Task<Result<uint64_t>> count_lacking(File* file, const Patch& patch) {
  std::string stored(file == nullptr ? 0 : patch.bytes.size(), '\0');
  if (file != nullptr) {
    const MutableBytes into = std::as_writable_bytes(std::span(stored));
    const auto count = co_await file->read_at(patch.position, into);
    MR_CO_TRY(count);
    stored.resize(*count);
  }
  stored.erase(std::ranges::mismatch(stored, patch.bytes).in1, stored.end());
  co_return stored == patch.bytes ? 0 : patch.bytes.size() - (stored.find_last_not_of('\0') + 1);
}

}  // namespace

Task<Result<PatchedSegment>> PatchedSegment::open(ShardContext& shard, std::string path,
                                                  const std::vector<Patch>& patches) {
  const OpenOptions options{.mode = OpenMode::kRead};
  auto opened = co_await shard.disk.open(path, options);
  const bool missing = opened.failed_with(ErrorCode::kNotFound);
  std::unique_ptr<File> file;
  uint64_t size = 0;
  if (!missing) {
    MR_CO_TRY(opened);
    file = std::move(*opened);
    const auto stored = co_await file->size();
    MR_CO_TRY(stored);
    size = *stored;
  }

  File* const stored = file.get();
  uint64_t bytes_lacking = 0;
  for (const Patch& patch : patches) {
    const auto lacking = co_await count_lacking(stored, patch);
    MR_CO_TRY(lacking);
    bytes_lacking += *lacking;
    size = std::max(size, patch.end());
  }
  auto patched = std::make_unique<PatchedFile>(std::move(file), patches, size);
  co_return PatchedSegment{ForwardReader(shard.buffers, std::move(patched), size), missing,
                           bytes_lacking};
}

}  // namespace millrace
