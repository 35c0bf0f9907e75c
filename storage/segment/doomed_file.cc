#include "storage/segment/doomed_file.h"

namespace millrace {
namespace {

// A multiple of the page cache's largest unit. Spliced bytes that wait in a socket still lie in
// such units: one that is dropped whole stays as it is, but one that is cut gets zeroed.
constexpr uint64_t kShredStepBytes = 2 * kMiB;

constexpr int kAbandonChecks = 20;
constexpr std::chrono::milliseconds kAbandonPause{5};

}  // namespace

Task<std::optional<DoomedFile>> DoomedFile::hold(ShardContext& shard, std::string path) {
  std::optional<DoomedFile> doomed;
  const OpenOptions options{.mode = OpenMode::kWrite};
  auto file = co_await shard.disk.open(std::move(path), options);
  if (file) {
    const auto size = co_await (*file)->size();
    if (size && *size > 2 * kShredStepBytes) {
      doomed = DoomedFile(shard.scheduler, std::move(*file), *size);
    }
  }
  co_return doomed;
}

Task<> DoomedFile::shred(const std::function<bool()>& hurried) {
  bool abandoned = false;
  for (int check = 0; check < kAbandonChecks && !abandoned && !hurried(); ++check) {
    const Instant next = scheduler_->now() + kAbandonPause;
    co_await scheduler_->sleep_until(next);
    const bool alone = co_await file_->is_abandoned();
    abandoned = alone;
  }
  while (abandoned && size_ > 0 && !hurried()) {
    size_ = (size_ - 1) / kShredStepBytes * kShredStepBytes;
    const Instant began = scheduler_->now();
    const auto cut = co_await file_->truncate(size_);
    abandoned = cut.has_value();
    const Duration pause = scheduler_->now() - began;  // Which leaves half of the time to others.
    co_await scheduler_->sleep_for(pause);
  }
  file_.reset();
}

}  // namespace millrace
