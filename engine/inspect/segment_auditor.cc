#include "engine/inspect/segment_auditor.h"

#include <algorithm>

#include "core/record/batch_rewriter.h"
#include "storage/recovery/kept_bytes.h"
#include "storage/recovery/recovery_table.h"
#include "storage/segment/segment_check.h"

namespace millrace {
namespace {

constexpr size_t kAuditedProducersMax = 100'000;

/// Where only the size of what is lost is known. Even compressed, a record takes about a byte.
constexpr int64_t kOffsetsPerLostByte = 4;

/// The last entry of an index, short of the zeros that Kafka leaves in one that is in use.
Task<std::optional<IndexEntry>> last_entry(Disk& disk, std::string path,
                                           const IndexFormat& format) {
  const auto file = co_await read_file(disk, std::move(path));
  const size_t last_byte = file ? file->find_last_not_of('\0') : std::string::npos;
  const size_t position = last_byte - last_byte % format.entry_bytes();
  if (last_byte == std::string::npos || position + format.entry_bytes() > file->size()) {
    co_return std::nullopt;
  }
  co_return format.decode(as_bytes(*file).data() + position);
}

class SegmentAuditor {
 public:
  SegmentAuditor(ShardContext& shard, const AuditedFile& file, const InspectOptions& options,
                 LogAudit& audit, PatchedSegment& segment)
      : shard_(shard),
        file_(file),
        options_(options),
        audit_(audit),
        log_(*audit.log),
        synced_(log_.point.synced),
        segment_(segment),
        rewriter_(shard.scheduler, shard.buffers),
        result_{.report = {.base = file.base, .journal_only_bytes = segment.bytes_lacking},
                .size = segment.reader.size()} {}

  Task<Result<SegmentAudit>> run() {
    WalkPlan plan = plan_walk();
    const bool reads_all = options_.verify || options_.on_record || file_.is_loose;
    if (!reads_all) {
      MR_CO_TRY(co_await skip_ahead(plan.from));
    }
    MR_CO_TRY(co_await load_index_audit());
    const BatchVisitor visitor = [this](BatchScanner& scanner) { return visit(scanner); };
    auto walk = co_await walk_past_damage(segment_.reader, plan, visitor);
    MR_CO_TRY(walk);

    if (segment_.missing) {
      report(file_.path, {}, file_.base, "it is missing");
    }
    for (const Hole& hole : walk->holes) {
      report(file_.path, hole.start.position, hole.start.offset,
             fmt::format("{}; the next intact batch is at byte {}, offset {}", hole.fault,
                         hole.end_position, hole.end_offset.value));
    }
    MR_CO_TRY(co_await judge_end(*walk));
    if (reads_all) {
      judge_gaps(*walk);
    }
    judge_indexes();
    result_.holes = std::move(walk->holes);
    result_.report.end = file_.next.value_or(walk->end.offset);
    result_.report.bytes = file_.next ? result_.size : walk->end.position;
    co_return std::move(result_);
  }

 private:
  [[nodiscard]] bool holds_point() const { return file_.base == synced_.segment; }
  [[nodiscard]] uint64_t synced_size() const { return holds_point() ? synced_.summary.size : 0; }
  [[nodiscard]] uint64_t durable_size() const {
    const FilePlace mark = log_.point.mark;
    return std::max(synced_size(), file_.base == mark.segment ? mark.position : 0);
  }

  [[nodiscard]] WalkPlan plan_walk() const {
    WalkPlan plan{.from = {.offset = file_.base}, .order = audit_.order};
    if (!audit_.segments.empty()) {
      plan.from.epoch = audit_.segments.back().tail.start.epoch;
    }
    if (!file_.is_loose) {  // An index counts offsets from the base, in 31 bits.
      const int64_t room = std::min<int64_t>(INT64_MAX - file_.base.value, int64_t{INT32_MAX} + 1);
      plan.offset_limit = file_.next.value_or(file_.base + room);
    }
    if (!file_.next && !synced_.complete && log_.id && log_.journal_bytes_lost == 0) {
      plan.tears_from = durable_size();
    }
    return plan;
  }

  /// Moves `from` past what the recovery point or the indexes account for.
  Task<Result<void>> skip_ahead(ScanPoint& from) {
    const auto first = co_await segment_.reader.view(0, kBatchHeaderBytes);
    MR_CO_TRY(first);
    if (first->empty() || BatchHeader(*first).magic() != kBatchMagic) {
      co_return Result<void>{};
    }
    result_.report.first_time = first_time_of(BatchHeader(*first));
    const std::string times = segment_path(log_.directory, file_.base, kTimeIndexSuffix);
    if (!file_.next && holds_point() && synced_size() <= result_.size) {
      from = {.position = synced_size(), .offset = synced_.offset, .epoch = synced_.epochs.last()};
      result_.report.latest_time = synced_.summary.index.latest.timestamp;
      co_return Result<void>{};
    }

    const std::optional<IndexEntry> latest =
        co_await last_entry(shard_.disk, times, kTimeIndexFormat);
    result_.report.latest_time = latest ? Timestamp{latest->key} : kNoTimestamp;
    const std::string offsets = segment_path(log_.directory, file_.base, kOffsetIndexSuffix);
    const std::optional<IndexEntry> last =
        co_await last_entry(shard_.disk, offsets, kOffsetIndexFormat);
    if (last && last->value > 0) {
      const ScanPoint indexed{.position = static_cast<uint64_t>(last->value), .offset = file_.base};
      BatchScanner scanner(segment_.reader, indexed, {.gaps_end = file_.base + last->key});
      const auto found = co_await scanner.next();
      MR_CO_TRY(found);
      if (*found) {
        from = {.position = indexed.position, .offset = scanner.batch().base_offset()};
      }
    }
    co_return Result<void>{};
  }

  static Timestamp first_time_of(BatchHeader batch) {
    const bool is_own = !batch.has_log_append_time() && !batch.has_delete_horizon();
    return is_own ? batch.base_timestamp() : batch.max_timestamp();
  }

  // Those of an open segment count only as far as the recovery point says. Those of one that is
  // being swapped are still to be put in place.
  Task<Result<void>> load_index_audit() {
    if (!options_.verify || !file_.path.ends_with(kLogSuffix) || (!file_.next && !holds_point())) {
      co_return Result<void>{};
    }
    const SegmentClaims claims{
        .directory = log_.directory,
        .base = file_.base,
        .order = audit_.order,
        .synced = file_.next ? std::nullopt : std::optional(synced_.summary)};
    auto indexes = co_await load_indexes(shard_.disk, claims);
    MR_CO_TRY(indexes);
    indexes_.emplace(std::move(*indexes));
    co_return Result<void>{};
  }

  Task<Result<void>> visit(BatchScanner& scanner) {
    const BatchHeader batch = scanner.batch();
    SegmentReport& counts = result_.report;
    if (file_.is_loose && counts.batches == 0) {
      counts.base = batch.base_offset();
    }
    if (counts.first_time == kNoTimestamp) {
      counts.first_time = first_time_of(batch);
    }
    counts.latest_time = std::max(counts.latest_time, batch.max_timestamp());
    counts.batches += 1;
    counts.records += batch.is_control() ? 0 : batch.record_count();
    if (indexes_) {
      indexes_->audit.add(batch, scanner.position());
    }
    if (log_.id && batch.base_offset() >= synced_.offset) {
      audit_.producers.add(batch, shard_.clock.wall_time(), kAuditedProducersMax);
      audit_.epochs.note(batch.leader_epoch(), batch.base_offset());
    }
    if (!options_.on_record || batch.is_control()) {
      co_return Result<void>{};
    }

    const auto bytes = co_await scanner.bytes();
    MR_CO_TRY(bytes);
    const std::function<void(const StoredRecord&)> pass_on = [this](const StoredRecord& record) {
      if (record.offset >= log_.point.history.start) {
        options_.on_record(log_.name, record);
      }
    };
    const auto decoded = co_await rewriter_.for_each(*bytes, pass_on);
    if (!decoded) {
      report(file_.path, scanner.position(), batch.base_offset(), decoded.error().message);
    }
    co_return Result<void>{};
  }

  Task<Result<void>> judge_end(const Walk& walk) {
    const ScanPoint& end = walk.end;
    const auto data_end = co_await segment_.reader.file().data_end(end.position);
    MR_CO_TRY(data_end);
    const auto unused = co_await is_all_zeros(segment_.reader, end.position, *data_end);
    MR_CO_TRY(unused);
    result_.tail = {end, *data_end, end.offset, walk.fault};
    result_.tail_has_data = !*unused;

    const TailVerdict verdict =
        judge_tail({end, result_.size, durable_size(), file_.next, audit_.order});
    const bool may_be_torn = verdict == TailVerdict::kCut && !synced_.complete;
    if (segment_.missing || (verdict != TailVerdict::kWhole && !may_be_torn)) {
      result_.tail.end_offset = file_.next.value_or(acknowledged_end(end));
      if (!segment_.missing) {
        report(file_.path, end.position, end.offset, describe_short_end(walk));
      }
    } else if (result_.tail_has_data) {
      audit_.findings.push_back(
          {false, file_.path, end.position, end.offset,
           fmt::format("a write did not finish ({}), and a start cuts it off", walk.fault)});
    }
    if (!file_.next && log_.journal_bytes_lost > 0) {
      result_.tail.end_offset = acknowledged_end(end);
      result_.damaged = true;
    }
    co_return Result<void>{};
  }

  /// No record from this offset on can have been acknowledged.
  [[nodiscard]] Offset acknowledged_end(const ScanPoint& end) const {
    const uint64_t counted = std::max(end.position, synced_size());
    const uint64_t lost = std::max(durable_size(), counted) - counted + log_.journal_bytes_lost;
    return std::max({end.offset, synced_.offset, log_.point.history.start}) +
           kOffsetsPerLostByte * static_cast<int64_t>(lost);
  }

  [[nodiscard]] std::string describe_short_end(const Walk& walk) const {
    if (!walk.fault.empty()) {
      return fmt::format("{}; no intact batch follows", walk.fault);
    }
    if (file_.next) {
      return fmt::format("it ends here, but the next segment starts at offset {}",
                         file_.next->value);
    }
    return fmt::format("it ends here, but {} bytes were synced", durable_size());
  }

  void judge_gaps(const Walk& walk) {
    Hole& tail = result_.tail;
    const Offset end = file_.next.value_or(tail.end_offset);
    result_.gaps = {walk.gaps.checksum, end - tail.end_offset};
    const LogHistory& history = log_.point.history;
    if (result_.damaged || !synced_.known() || end <= history.start) {
      return;
    }
    const GapVerdict verdict = history.gaps.judge(file_.base, result_.gaps);
    if (verdict == GapVerdict::kEndsEarly) {
      report(file_.path, walk.end.position, walk.end.offset, describe_short_end(walk));
      tail.end_offset = end;
      result_.gaps.trailing = 0;
    } else if (verdict == GapVerdict::kShifted) {
      report(file_.path, {}, {}, std::string(kShiftedOffsets));
      result_.shifted = true;
    }
  }

  void judge_indexes() {
    if (!indexes_ || result_.damaged) {
      return;
    }
    if (!indexes_->missing.empty()) {
      report(segment_path(log_.directory, file_.base, indexes_->missing), {}, {},
             "it is missing or cut short");
    } else if (const std::string_view wrong = indexes_->audit.finish(file_.next.has_value());
               !wrong.empty()) {
      report(segment_path(log_.directory, file_.base, wrong), indexes_->audit.matched_bytes(wrong),
             {}, "it does not match the segment's batches");
    }
  }

  void report(std::string path, std::optional<uint64_t> byte, std::optional<Offset> offset,
              std::string text) {
    audit_.findings.push_back({true, std::move(path), byte, offset, std::move(text)});
    result_.damaged = true;
  }

  ShardContext& shard_;
  const AuditedFile& file_;
  const InspectOptions& options_;
  LogAudit& audit_;
  const SurveyedLog& log_;
  const SyncedEnd& synced_;
  PatchedSegment& segment_;
  BatchRewriter rewriter_;
  std::optional<LoadedIndexes> indexes_;
  SegmentAudit result_;
};

}  // namespace

Task<Result<void>> audit_segment(ShardContext& shard, const AuditedFile& file,
                                 const InspectOptions& options, LogAudit& audit) {
  const std::vector<Patch>& patches = audit.log->patches[file.base];
  auto segment = co_await PatchedSegment::open(shard, file.path, patches);
  MR_CO_TRY(segment);
  SegmentAuditor auditor(shard, file, options, audit, *segment);
  auto result = co_await auditor.run();
  MR_CO_TRY(result);
  audit.segments.push_back(std::move(*result));
  co_return Result<void>{};
}

}  // namespace millrace
