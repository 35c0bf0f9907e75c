#include "tests/sim/sim_file.h"

#include <cerrno>

namespace millrace::sim {
namespace {

using enum Operation::Kind;

std::string joined(std::span<const Bytes> parts) {
  std::string bytes;
  for (const Bytes part : parts) {
    bytes += as_text(part);
  }
  return bytes;
}

}  // namespace

SimFile::SimFile(Actor& owner, Filesystem& files, Metrics& metrics, std::shared_ptr<Inode> inode,
                 std::string path, OpenOptions options)
    : owner_(owner),
      files_(files),
      metrics_(metrics),
      inode_(std::move(inode)),
      path_(std::move(path)),
      options_(options) {
  ++files_.open_files_;
}

SimFile::~SimFile() {
  owner_.require_owner(path_);
  require(holds_.use_count() == 1, "a file is closed with an operation in flight", path_);
  --files_.open_files_;
  if (inode_->lock_holder == this) {
    inode_->lock_holder = nullptr;
  }
}

Task<Result<void>> SimFile::perform(Operation::Kind kind, uint64_t position, uint64_t length) {
  owner_.require_owner(path_);
  const auto held = hold();
  const Operation operation{kind, path_, position, length, options_.direct};
  const Result<void> outcome = files_.begin(operation);
  co_await owner_.latency();
  const bool changes = kind == kWrite || kind == kAllocate || kind == kTruncate;
  if (changes && options_.mode == OpenMode::kRead) {
    co_return system_error(EBADF, path_);
  }
  co_return outcome;
}

void SimFile::require_aligned(uint64_t position, Bytes memory) const {
  const uint64_t all = position | memory.size() | reinterpret_cast<uintptr_t>(memory.data());
  require(!options_.direct || all % kBlockBytes == 0, "direct I/O is not aligned", path_);
}

Task<Result<size_t>> SimFile::read_at(uint64_t position, MutableBytes into) {
  require_aligned(position, into);
  const auto held = hold();
  MR_CO_TRY(co_await perform(kRead, position, into.size()));
  const std::string bytes = inode_->file.contents().read(position, into.size());
  // What was read may be out of date by the time that the caller hears of it.
  co_await owner_.latency();
  co_return bytes.copy(reinterpret_cast<char*>(into.data()), bytes.size());
}

Task<Result<void>> SimFile::write_at(uint64_t position, std::span<const Bytes> parts, Sync sync) {
  for (const Bytes part : parts) {
    require_aligned(position, part);
  }
  const auto bytes = std::make_shared<const std::string>(joined(parts));
  if (bytes->empty() || options_.mode == OpenMode::kRead) {
    co_return co_await perform(kWrite, position, 0);
  }
  StoredFile& file = inode_->file;
  require(!file.is_writing(position, bytes->size()), "writes in flight overlap", path_);
  file.start_write(position, bytes);
  Result<void> outcome = co_await perform(kWrite, position, bytes->size());
  if (outcome) {
    outcome = files_.check_room(*inode_, position + bytes->size(), path_);
  }
  require(joined(parts) == *bytes, "a buffer changed while it was being written", path_);
  if (outcome) {
    file.finish_write(position, files_.writes_sync ? sync : Sync::kNo);
    inode_->modified = owner_.world().wall_time();
    metrics_.written_bytes.add(bytes->size());
    metrics_.flushes.add(sync == Sync::kYes ? 1 : 0);
  } else {
    Fate fate(owner_.world().random().next());
    file.fail_write(position, fate);
  }
  co_return as_final(outcome);
}

Task<Result<void>> SimFile::sync() {
  const uint64_t mark = inode_->file.mark();
  const auto outcome = co_await perform(kSync, 0, 0);
  if (outcome) {
    inode_->file.finish_sync(mark);
    metrics_.flushes.add(1);
  } else {
    Fate fate(owner_.world().random().next());
    inode_->file.fail_sync(fate);
  }
  co_return as_final(outcome);
}

Task<Result<void>> SimFile::allocate(uint64_t position, uint64_t length) {
  MR_CO_TRY(co_await perform(kAllocate, position, length));
  if (length == 0) {
    co_return system_error(EINVAL, path_);
  }
  MR_CO_TRY(files_.check_room(*inode_, position + length, path_));
  inode_->file.grow(position + length);
  co_return Result<void>{};
}

Task<Result<void>> SimFile::truncate(uint64_t size) {
  MR_CO_TRY(co_await perform(kTruncate, size, 0));
  inode_->file.truncate(size);
  co_return Result<void>{};
}

Task<Result<uint64_t>> SimFile::size() {
  MR_CO_TRY(co_await perform(kSize, 0, 0));
  co_return inode_->file.contents().size();
}

Task<Result<Timestamp>> SimFile::modified() {
  MR_CO_TRY(co_await perform(kSize, 0, 0));
  co_return inode_->modified;
}

Task<Result<uint64_t>> SimFile::data_end(uint64_t from) {
  MR_CO_TRY(co_await perform(kSize, 0, 0));
  co_return std::max(from, inode_->file.contents().data_end());
}

Task<bool> SimFile::is_abandoned() {
  const auto outcome = co_await perform(kSize, 0, 0);
  co_return outcome&& inode_.use_count() == 1;
}

void SimFile::read_ahead(uint64_t /*position*/, uint32_t /*length*/) {
  owner_.require_owner(path_);
}

Task<Result<void>> SimFile::drop_cache() {
  MR_CO_TRY(co_await perform(kDropCache, 0, 0));
  inode_->file.drop_cache();
  co_return Result<void>{};
}

Result<void> SimFile::try_lock() {
  owner_.require_owner(path_);
  if (inode_->lock_holder != nullptr && inode_->lock_holder != this) {
    return system_error(EAGAIN, path_);
  }
  inode_->lock_holder = this;
  return {};
}

std::string SimFile::splice(uint64_t position, size_t length) const {
  require(!options_.direct, "a direct file is spliced", path_);
  return inode_->file.contents().read(position, length);
}

}  // namespace millrace::sim
