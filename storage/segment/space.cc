#include "storage/segment/space.h"

#include <algorithm>

#include "core/io/small_files.h"

namespace millrace {
namespace {

constexpr std::chrono::seconds kMeasureInterval{1};

uint64_t margin_for(uint64_t capacity) {
  return block_floor(std::clamp<uint64_t>(capacity / 64, kMiB, 64 * kMiB));
}

}  // namespace

Space::Space(ShardContext& shard, const StoreOptions& options, const TailCache& tails)
    : shard_(shard), options_(options), tails_(tails), wanted_(shard.scheduler) {}

Task<Result<void>> Space::measure() {
  const auto space = co_await shard_.disk.space(options_.directory);
  MR_CO_TRY(space);
  available_ = space->available;
  margin_ = margin_for(space->capacity);

  const auto shards = static_cast<int64_t>(options_.shard_count);
  const auto margin = static_cast<int64_t>(margin_);
  allowance_ = (static_cast<int64_t>(available_) - margin) / shards -
               static_cast<int64_t>(tails_.unwritten_bytes());
  measure_below_ = allowance_ / 2;
  if (shard_.scheduler.now() >= stalled_until_) {
    stall_.reset();
  }
  if (allowance_ < 0) {
    refuse_appends();
  } else if (shortage_ && !stall_ && !is_tight()) {
    shortage_.reset();
    shard_.logger.info("{} has room again, and shard {} takes writes", options_.directory,
                       shard_.id.value);
  }
  co_return Result<void>{};
}

Task<Result<void>> Space::run() {
  while (!stopping_) {
    if (const uint64_t bytes = wanted_ballast(); bytes != ballast_bytes_) {
      const auto resized = co_await resize_ballast(bytes);
      if (!resized && resized.error().code != ErrorCode::kNoSpace) {
        co_return resized;
      }
    }
    const Instant due = shard_.scheduler.now() + (shortage_ ? Duration(kRetry) : kMeasureInterval);
    if (!stopping_ && (shortage_ || allowance_ >= measure_below_)) {
      co_await wanted_.wait_until(due);
    }
    MR_CO_TRY(co_await measure());
  }
  co_return Result<void>{};
}

void Space::stop() {
  stopping_ = true;
  wanted_.notify();
}

uint64_t Space::wanted_ballast() const {
  if (shard_.id != ShardId{0}) {
    return 0;
  }
  if (available_ + ballast_bytes_ >= 5 * margin_) {
    return 2 * margin_;
  }
  if (ballast_bytes_ == 0) {
    return block_floor(std::min(margin_, available_ / 2));
  }
  return available_ < margin_ / 2 ? std::min(ballast_bytes_, margin_) : ballast_bytes_;
}

Task<Result<void>> Space::resize_ballast(uint64_t bytes) {
  const std::string path = join_path(options_.directory, kBallastFile);
  const OpenOptions options{.mode = OpenMode::kCreate};
  const auto file = co_await shard_.disk.open(path, options);
  MR_CO_TRY(file);
  if (bytes > ballast_bytes_) {
    MR_CO_TRY(co_await (*file)->allocate(0, bytes));
  } else {
    MR_CO_TRY(co_await (*file)->truncate(bytes));
    MR_CO_TRY(co_await (*file)->sync());  // The filesystem reuses the blocks only after that.
  }
  ballast_bytes_ = bytes;
  co_return Result<void>{};
}

Task<Result<uint64_t>> Space::grant(uint64_t needed, uint64_t wanted) {
  MR_CO_TRY(co_await measure());
  if (available_ < needed + margin_ / 4) {
    co_return make_error(ErrorCode::kNoSpace, "{} is full", options_.directory);
  }
  // Were every log to take its share, most of the space would still be free.
  const uint64_t plenty = available_ - std::min(available_, 2 * margin_);
  const uint64_t share = plenty / (4 * options_.shard_count * std::max<size_t>(log_count, 1));
  co_return std::min(wanted, needed + block_floor(share));
}

void Space::ran_out() {
  stalled_until_ = shard_.scheduler.now() + 2 * kRetry;
  if (!stall_) {
    refuse_appends();
    stall_ = shortage_;
    wanted_.notify();
    on_shortage();
  }
}

void Space::running_low() {
  wanted_.notify();
  if (allowance_ < 0) {
    refuse_appends();
  }
}

void Space::refuse_appends() {
  if (!shortage_) {
    shortage_ = make_error(ErrorCode::kNoSpace, "{} is full", options_.directory);
    shard_.logger.error(
        "{}; shard {} refuses writes there until retention, a deletion or you make room",
        shortage_->message, shard_.id.value);
    on_shortage();
  }
}

}  // namespace millrace
