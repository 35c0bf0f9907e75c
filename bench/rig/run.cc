#include "bench/rig/run.h"

#include <unistd.h>

#include <cmath>
#include <numeric>

#include "bench/load/cpu_time.h"
#include "bench/report/diagnosis.h"
#include "bench/report/summary.h"
#include "bench/report/text.h"
#include "bench/rig/meter.h"
#include "bench/rig/ramp.h"
#include "bench/rig/topic_files.h"
#include "core/io/interruption.h"

namespace millrace::bench {
namespace {

constexpr size_t kFillBatchBytes = 256 * kKiB;
constexpr size_t kFillBatchRecordsMax = 4096;
constexpr size_t kFillProducers = 4;
constexpr uint64_t kCachedBytesMax = 512 * kMiB;
constexpr uint64_t kUnwatchedBytesMax = 32 * kGiB;

uint64_t records_due(const Stage& stage) {
  uint64_t records = std::accumulate(stage.quotas.begin(), stage.quotas.end(), uint64_t{0});
  for (size_t index = 0; index < stage.read_until.size(); ++index) {
    records += stage.read_until[index] - stage.read_from[index];
  }
  return records;
}

class Run {
 public:
  Run(const Trial& trial, const Topic& topic, const Surroundings& around)
      : trial_(trial),
        workload_(trial.workload),
        topic_(topic),
        around_(around),
        keys_(workload_),
        meter_(around.target, around.drives) {}

  Result<RunReport> make() {
    const bool has_head_start = !trial_.head_start_bytes.empty();
    if (has_head_start) {
      MR_TRY(give_head_start());
    }
    Result<RunReport> run = follow_course();
    MR_TRY(run);
    run->was_interrupted = ending_ == Ending::kInterrupted;
    if (around_.site.final_sync) {
      const Instant start = now();
      ::sync();
      add_final_sync(*run, now() - start);
    }
    if (trial_.reads_back && !has_head_start && workload_.acks != Acks::kNone && !interrupted()) {
      read_back(*run);
    }
    return run;
  }

 private:
  Result<RunReport> follow_course() {
    switch (workload_.course) {
      case Course::kBacklog:
        return read_backlog();
      case Course::kRamp:
        return climb_ramp();
      default:
        return hold_steady(workload_, "");
    }
  }

  Result<RunReport> hold_steady(const Workload& workload, std::string_view activity) {
    const auto measurement = play({workload, keys_, topic_, {}, ends()}, activity);
    MR_TRY(measurement);
    return report_on(workload, *measurement);
  }

  // The run's own figures are those of the highest step that held, or else of the lowest.
  Result<RunReport> climb_ramp() {
    Workload step = workload_;
    step.records_per_s = 0;
    Result<RunReport> run = workload_.is_paced() ? RunReport{} : hold_steady(step, "unpaced");
    MR_TRY(run);
    const double unpaced_rate = run->produce.records_per_s;
    uint64_t errors = run->produce.errors;
    std::optional<Diagnosis> overload;
    Ramp ramp;
    std::optional<uint64_t> rate = next_ramp_rate({}, workload_.records_per_s, unpaced_rate);
    for (; rate && (ending_ == Ending::kOnTime || run->topic.empty());
         rate = next_ramp_rate(ramp.steps, workload_.records_per_s, unpaced_rate)) {
      step.records_per_s = *rate;
      auto made = hold_steady(step, grouped(static_cast<double>(*rate)) + " records/s");
      MR_TRY(made);
      errors += made->produce.errors;
      overload = overload || made->kept_up ? overload : made->diagnosis;
      const bool held = ramp.steps.emplace_back(ramp_step_of(*made)).held;
      if (held ||
          (!ramp.highest_rate && (ramp.steps.size() == 1 || *rate < run->workload.records_per_s))) {
        ramp.highest_rate = held ? rate : std::nullopt;
        run = std::move(made);
      }
    }
    std::ranges::sort(ramp.steps, {}, &RampStep::rate);
    run->workload = workload_;
    if (std::exchange(run->produce.errors, errors) < errors) {
      run->warnings.push_back(fmt::format("the broker refused {} records in all steps", errors));
    }
    if (overload) {
      run->diagnosis.bottleneck = overload->bottleneck;
      run->diagnosis.explanation = "at the top, " + overload->explanation;
    }
    run->ramp = std::move(ramp);
    if (ending_ != Ending::kOnTime) {
      run->warnings.push_back(fmt::format("the ramp ended early, because {}", cause_of(ending_)));
    }
    return run;
  }

  Result<RunReport> read_backlog() {
    const uint64_t bytes =
        std::min(workload_.backlog_bytes, around_.disk.room_bytes() / 2 / workload_.nodes());
    const auto records = static_cast<double>(bytes) / static_cast<double>(workload_.record_bytes);
    std::vector<uint64_t> quotas(workload_.partitions);
    for (int32_t index = 0; index < std::ssize(quotas); ++index) {
      quotas[index] = static_cast<uint64_t>(std::ceil(keys_.share({index}) * records));
    }
    Workload filling = workload_;
    filling.batch_bytes = std::min(kFillBatchBytes, workload_.record_bytes * kFillBatchRecordsMax);
    MR_TRY(fill(filling, keys_, std::move(quotas)));
    const std::vector<Offset> until = ends();

    Backlog backlog{.was_evicted = evict_topic()};
    Workload reading = workload_;
    reading.producers = 0;
    const auto alone = play({reading, keys_, topic_, {}, topic_.first_offsets, until}, "reading");
    MR_TRY(alone);
    RunReport run = report_on(reading, *alone);
    backlog.was_evicted &= evict_topic();
    const auto beside = play({workload_, keys_, topic_, {}, topic_.first_offsets, until},
                             "reading beside the producers");
    MR_TRY(beside);

    RunReport second = summarise(workload_, *beside);
    run.workload = workload_;
    run.produce = std::move(second.produce);
    run.batches = second.batches;
    run.timeline = std::move(second.timeline);
    std::ranges::move(second.warnings, std::back_inserter(run.warnings));
    backlog.bytes = run.consume.records * workload_.record_bytes;
    backlog.beside_producers = std::move(second.consume);
    if (!backlog.was_evicted) {
      run.warnings.emplace_back(
          "the backlog may have been read from the page cache: give --data-dir the broker's own");
    }
    if (bytes < workload_.backlog_bytes) {
      run.warnings.emplace_back("the backlog was cut short to fit in half of --max-data");
    }
    run.backlog = std::move(backlog);
    return run;
  }

  // Below 64 records to a batch, the room that they take is known to the byte.
  Result<void> give_head_start() {
    constexpr size_t kRecords = 63;
    const Workload filling{.name = workload_.name,
                           .partitions = workload_.partitions,
                           .record_bytes = 8 * kKiB,
                           .batch_bytes = kRecords * 8 * kKiB};
    std::vector<uint64_t> quotas = trial_.head_start_bytes;
    for (uint64_t& quota : quotas) {
      quota = quota * kRecords / filling.batch_wire_bytes_max();
    }
    return fill(filling, KeySpace(filling), std::move(quotas));
  }

  Result<void> fill(Workload filling, const KeySpace& keys, std::vector<uint64_t> quotas) {
    filling.producers = kFillProducers;
    filling.consumers = 0;
    filling.records_per_s = 0;
    const auto filled = play({filling, keys, topic_, std::move(quotas)}, "filling");
    MR_TRY(filled);
    if (filled->produced.errors > 0) {
      return make_error(ErrorCode::kIo, "the broker refused batches of {} with {}",
                        size_text(static_cast<double>(filling.batch_bytes)),
                        protocol::error_name(filled->produced.last_error));
    }
    if (filled->ending != Ending::kOnTime) {
      return make_error(ErrorCode::kNoSpace, "filling the topic stopped, because {}",
                        cause_of(filled->ending));
    }
    return {};
  }

  void read_back(RunReport& run) {
    if (trial_.setting("cleanup.policy").value_or("").find("compact") != std::string::npos) {
      run.warnings.emplace_back("the records were not read back, since compaction removes some");
      return;
    }
    Workload reading = workload_;
    reading.producers = 0;
    reading.consumers = std::min(workload_.partitions, 2 * around_.site.cpus.generator.size());
    // What has been checked is of no more use, and should not push others' pages out.
    uint64_t evicted_records = 0;
    const auto bound_cache = [&](const Pulse& pulse) {
      if (around_.site.has_own_broker() &&
          (pulse.consumed_records - evicted_records) * workload_.record_bytes > kCachedBytesMax) {
        evicted_records = pulse.consumed_records;
        std::ignore = evict_topic();
      }
    };
    const auto read = play({reading, keys_, topic_, {}, topic_.first_offsets, ends()},
                           "reading back", bound_cache);
    if (interrupted()) {
      return;
    }
    if (read) {
      const RunReport figures = summarise(reading, *read);
      run.read_back = {audit(read->consumed), figures.consume.mb_per_s,
                       figures.server_cpu_s_per_gb};
    } else {
      const ErrorCode code = read.error().code;
      run.read_back = {.audit = {.first_fault = around_.target.explained(read.error()).message},
                       .was_cut_off = code == ErrorCode::kClosed || code == ErrorCode::kTimedOut};
    }
    const Audit& found = run.read_back->audit;
    if (run.read_back->has_failed()) {
      run.warnings.push_back("reading back FAILED: " + found.first_fault);
    } else if (found.unchecked > 0 &&
               (workload_.course != Course::kRetention || found.intact == 0)) {
      run.warnings.push_back(
          fmt::format("{} records were not checked: they were deleted, or lie among refused ones",
                      found.unchecked));
    }
  }

  [[nodiscard]] Audit audit(const Tally& read) const {
    Audit found = acknowledged_.audit(read.ledger, {has_refusals_, read.rewritten});
    const bool may_expire = !around_.site.has_own_broker() || trial_.setting("retention.bytes") ||
                            trial_.setting("retention.ms") ||
                            workload_.duration > std::chrono::days(1);
    if (found.unchecked > 0 && !may_expire && !has_refusals_ && found.first_fault.empty()) {
      found.first_fault =
          fmt::format("{} records were deleted with no retention limit set", found.unchecked);
    }
    return found;
  }

  /// Where no disk can be watched, what has been sent counts until retention is seen to delete.
  [[nodiscard]] bool is_filling(const Pulse& pulse) const {
    if (!around_.drives.empty()) {
      return around_.disk.is_filling();
    }
    return !pulse.has_trimmed && produced_bytes_ + pulse.produced_bytes >
                                     around_.site.data_bytes_max.value_or(kUnwatchedBytesMax);
  }

  Result<Measurement> play(const Stage& stage, std::string_view activity,
                           const std::function<void(const Pulse&)>& on_pulse = {}) {
    const uint64_t due = records_due(stage);
    const Observers observers{
        .server_processes = around_.target.processes(),
        .disk_filling = [&](const Pulse& pulse) { return is_filling(pulse); },
        .on_pulse =
            [&](Duration elapsed, const Pulse& pulse) {
              show(stage, activity, elapsed, pulse, due);
              if (on_pulse) {
                on_pulse(pulse);
              }
            },
        .on_measuring = [&] { meter_.reset(); },
        .on_measured = [&] { usage_ = meter_.usage(); },
        .has_freed_segment =
            [&] {
              const Usage usage = meter_.usage();
              return usage.shards.empty() ||
                     (usage.count("deleted_segments") > 0 && usage.count("rolled_segments") > 0);
            }};
    Result<Measurement> measurement = around_.target.driver().run(stage, observers);
    if (measurement) {
      acknowledged_.merge(measurement->produced.ledger);
      has_refusals_ |= measurement->produced.errors > 0;
      produced_bytes_ +=
          measurement->produced.warmup.value_bytes + measurement->produced.measured.value_bytes;
      ending_ = measurement->ending;
    }
    return measurement;
  }

  void show(const Stage& stage, std::string_view activity, Duration elapsed, const Pulse& pulse,
            uint64_t records_due) const {
    const Workload& workload = stage.workload;
    const auto records = static_cast<double>(stage.read_until.empty() ? pulse.produced_records
                                                                      : pulse.consumed_records);
    const double done = stage.is_timed()
                            ? seconds(elapsed) / seconds(workload.warmup + workload.duration)
                            : records / static_cast<double>(std::max<uint64_t>(records_due, 1));
    const double rate = records / seconds(elapsed);
    around_.progress.show(
        done, fmt::format("{}{}{}: {} MB/s, {} records/s", label_of(workload, trial_.point),
                          activity.empty() ? "" : ", ", activity,
                          figure(rate * static_cast<double>(workload.record_bytes) / 1e6),
                          grouped(rate)));
  }

  /// On the stage that has just been played.
  RunReport report_on(const Workload& workload, const Measurement& measurement) {
    RunReport run = summarise(workload, measurement);
    run.topic = topic_.name;
    run.durability = durability_of(around_.site, trial_);
    run.settings = trial_.shown_settings();
    run.point = trial_.point;
    usage_.server_cpus = around_.site.cpus.broker.size();
    const Ledger& ledger =
        workload.producers > 0 ? measurement.produced.ledger : measurement.consumed.ledger;
    const Tally& tally = workload.producers > 0 ? measurement.produced : measurement.consumed;
    const uint64_t records = std::max<uint64_t>(tally.warmup.records + tally.measured.records, 1);
    for (size_t index = 0; index < usage_.drives.size(); ++index) {
      DriveUse& use = usage_.drives[index];
      for (const PartitionFolder& folder : folders_on(index)) {
        ++use.partitions;
        use.record_share +=
            static_cast<double>(ledger.records(folder.partition)) / static_cast<double>(records);
      }
    }
    run.usage = std::move(usage_);
    run.diagnosis = diagnose(run);
    return run;
  }

  [[nodiscard]] std::vector<PartitionFolder> folders_on(size_t drive) const {
    std::vector<PartitionFolder> folders =
        folders_of(topic_.name, around_.target.directories()[drive]);
    std::erase_if(folders, [&](const PartitionFolder& folder) {
      return static_cast<size_t>(folder.partition.value) >= workload_.partitions;
    });
    return folders;
  }

  [[nodiscard]] bool evict_topic() const {
    size_t evicted = 0;
    for (size_t drive = 0; drive < around_.drives.size(); ++drive) {
      evicted += std::ranges::count_if(folders_on(drive), evict);
    }
    return evicted >= workload_.partitions;
  }

  /// Of what has been acknowledged.
  [[nodiscard]] std::vector<Offset> ends() const {
    std::vector<Offset> offsets = topic_.first_offsets;
    for (int32_t index = 0; !acknowledged_.empty() && index < std::ssize(offsets); ++index) {
      offsets[index] = std::max(offsets[index], acknowledged_.end({index}));
    }
    return offsets;
  }

  const Trial& trial_;
  const Workload& workload_;
  const Topic& topic_;
  const Surroundings& around_;
  const KeySpace keys_;
  Meter meter_;
  Usage usage_;
  Ledger acknowledged_;
  uint64_t produced_bytes_ = 0;
  bool has_refusals_ = false;
  Ending ending_ = Ending::kOnTime;  ///< Of the last stage.
};

}  // namespace

Result<RunReport> make_run(const Trial& trial, const Topic& topic, const Surroundings& around) {
  return Run(trial, topic, around).make();
}

}  // namespace millrace::bench
