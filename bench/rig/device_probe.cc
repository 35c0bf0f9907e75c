#include "bench/rig/device_probe.h"

#include <random>

#include "bench/load/cpu_time.h"
#include "bench/load/driver.h"
#include "bench/load/histogram.h"
#include "bench/report/text.h"
#include "core/io/interruption.h"
#include "core/io/uring/uring_runtime.h"
#include "core/runtime/fan_out.h"

namespace millrace::bench {
namespace {

constexpr size_t kTransferBytes = kMiB;
constexpr size_t kTransfersInFlight = 16;
constexpr uint64_t kStretchBytes = kGiB;
constexpr size_t kSyncedWritesMax = 200;

struct Stint {
  uint64_t bytes = 0;
  Duration time{};

  [[nodiscard]] double mb_per_s() const { return static_cast<double>(bytes) / 1e6 / seconds(time); }
};

/// One file, on the shard that opens it.
class ProbeFile {
 public:
  enum class Direction { kWrite, kRead };

  explicit ProbeFile(ShardContext& shard) : shard_(shard) {}

  Task<Result<void>> open(std::string path) {
    const OpenOptions options{.mode = OpenMode::kReplace, .direct = true};
    auto file = co_await shard_.disk.open(std::move(path), options);
    MR_CO_TRY(file);
    file_ = std::move(*file);
    std::mt19937_64 random(shard_.random.next());
    // A block of this size is all huge pages, as a busy shard's buffers are.
    const Buffer block = shard_.buffers.allocate(kTransfersInFlight * kTransferBytes);
    for (size_t start = 0; start < block.size(); start += kTransferBytes) {
      const Buffer& buffer = buffers_.emplace_back(block.slice(start, kTransferBytes));
      for (size_t position = 0; position < kTransferBytes; position += sizeof(uint64_t)) {
        store_big_endian(buffer.data() + position, random());
      }
    }
    co_return Result<void>{};
  }

  /// Adds to `stint` what it does of the range within `time`. Reserving the range is not timed.
  Task<Result<void>> transfer(Direction direction, uint64_t from, uint64_t to, Duration time,
                              Stint& stint) {
    if (direction == Direction::kWrite) {
      const uint64_t length = to - from;
      MR_CO_TRY(co_await file_->allocate(from, length));
    }
    const Instant start = now();
    deadline_ = start + time;
    next_ = from;
    end_ = to;
    FanOut lanes(shard_.scheduler);
    for (const Buffer& buffer : buffers_) {
      lanes.spawn(run_lane(direction, buffer.bytes()));
    }
    MR_CO_TRY(co_await lanes.finish());
    if (direction == Direction::kWrite) {
      MR_CO_TRY(co_await file_->sync());
    }
    stint = {stint.bytes + next_ - from, stint.time + (now() - start)};
    co_return Result<void>{};
  }

  Task<Result<double>> time_synced_writes(Duration time) {
    const Bytes block = buffers_.front().bytes().first(kBlockBytes);
    const std::span<const Bytes> parts(&block, 1);
    Histogram times_us;
    const Instant deadline = now() + time;
    do {
      const Instant start = now();
      const uint64_t position = times_us.count() * kBlockBytes;
      MR_CO_TRY(co_await file_->write_at(position, parts, Sync::kYes));
      times_us.record((now() - start) / std::chrono::microseconds(1));
    } while (times_us.count() < kSyncedWritesMax && now() < deadline);
    co_return static_cast<double>(times_us.quantile(0.5));
  }

 private:
  Task<Result<void>> run_lane(Direction direction, MutableBytes buffer) {
    const Bytes content = buffer;
    const std::span<const Bytes> parts(&content, 1);
    for (bool goes_on = true; goes_on && next_ < end_;) {
      const uint64_t position = std::exchange(next_, next_ + kTransferBytes);
      if (direction == Direction::kWrite) {
        MR_CO_TRY(co_await file_->write_at(position, parts, Sync::kNo));
      } else {
        MR_CO_TRY(co_await file_->read_at(position, buffer));
      }
      goes_on = now() < deadline_ && !interrupted();
    }
    co_return Result<void>{};
  }

  ShardContext& shard_;
  std::unique_ptr<File> file_;
  std::vector<Buffer> buffers_;
  uint64_t next_ = 0;
  uint64_t end_ = 0;
  Instant deadline_{};
};

/// Lends `work` a runtime, and a file on its one shard.
template <class T, class Work>
Result<T> with_probe_file(const ProbeGround& ground, const Logger& logger, const Work& work) {
  const auto runtime = start_uring_runtime({.cpus = {ground.cpu}}, logger);
  MR_TRY(runtime);
  auto file = std::make_unique<ProbeFile>(*(*runtime)->shards().front());
  const Result<void> opened = (*runtime)->block_on(file->open(ground.directory + "/probe"));
  Result<T> outcome = opened ? work(**runtime, *file) : opened.error();
  (*runtime)->destroy(std::move(file));
  return outcome;
}

uint64_t whole_transfers(uint64_t bytes) {
  return std::max<uint64_t>(bytes / kTransferBytes, 1) * kTransferBytes;
}

}  // namespace

Result<DeviceLimit> probe_device(const ProbeGround& ground, Duration time,
                                 const Progress& progress) {
  using enum ProbeFile::Direction;
  const uint64_t end = whole_transfers(ground.bytes_max);
  const auto work = [&](Runtime& runtime, ProbeFile& file) -> Result<DeviceLimit> {
    Stint writing;
    do {
      progress.show(seconds(writing.time) / seconds(time), "measuring the drive");
      const uint64_t to = std::min(writing.bytes + kStretchBytes, end);
      MR_TRY(
          runtime.block_on(file.transfer(kWrite, writing.bytes, to, time - writing.time, writing)));
    } while (writing.time < time && writing.bytes < end && !interrupted());
    Stint reading;
    MR_TRY(runtime.block_on(file.transfer(kRead, 0, writing.bytes, time / 2, reading)));
    const Result<double> synced_write_us = runtime.block_on(file.time_synced_writes(time / 4));
    MR_TRY(synced_write_us);
    return DeviceLimit{writing.mb_per_s(), reading.mb_per_s(), *synced_write_us};
  };
  return with_probe_file<DeviceLimit>(ground, progress.log, work);
}

Result<Precondition> precondition_device(const ProbeGround& ground, uint64_t bytes,
                                         const Progress& progress) {
  const uint64_t total = whole_transfers(bytes);
  const uint64_t stretch = whole_transfers(std::min({kStretchBytes, total / 4, ground.bytes_max}));
  const uint64_t lap = std::max<uint64_t>(ground.bytes_max / stretch, 1) * stretch;
  const auto work = [&](Runtime& runtime, ProbeFile& file) -> Result<Precondition> {
    Precondition done;
    while (done.bytes < total && !interrupted()) {
      const uint64_t from = done.bytes % lap;
      const uint64_t to = from + std::min(stretch, total - done.bytes);
      Stint stint;
      MR_TRY(runtime.block_on(
          file.transfer(ProbeFile::Direction::kWrite, from, to, Workload::kDurationMax, stint)));
      done.first_mb_per_s = done.bytes == 0 ? stint.mb_per_s() : done.first_mb_per_s;
      done.last_mb_per_s = stint.bytes == stretch ? stint.mb_per_s() : done.last_mb_per_s;
      done.bytes += stint.bytes;
      progress.show(static_cast<double>(done.bytes) / static_cast<double>(total),
                    fmt::format("preconditioning: {} MB/s", figure(stint.mb_per_s())));
    }
    return done;
  };
  return with_probe_file<Precondition>(ground, progress.log, work);
}

}  // namespace millrace::bench
