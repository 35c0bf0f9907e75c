#include "engine/inspect/log_audit.h"

#include <algorithm>

#include "core/io/small_files.h"
#include "engine/inspect/segment_auditor.h"
#include "storage/recovery/kept_bytes.h"
#include "storage/recovery/recovery_table.h"
#include "storage/segment/segment_files.h"

namespace millrace {
namespace {

/// The path of each segment's batches, by its base.
using SegmentPaths = std::map<Offset, std::string>;

Task<Result<void>> load_redo_files(Disk& disk, const PartitionContents& found, SurveyedLog& log) {
  for (const std::string& path : found.other_files) {
    if (const auto name = PairedName::parse(last_name_of(path), kRedoSuffix)) {
      auto bytes = co_await read_file(disk, path, INT32_MAX);
      MR_CO_TRY(bytes);
      log.patches[name->base].push_back({static_cast<uint64_t>(name->second), std::move(*bytes)});
    }
  }
  co_return Result<void>{};
}

/// Those that a start would serve or miss, once it has finished any swap and any deletion.
SegmentPaths segments_due(const PartitionContents& found, const SurveyedLog& log) {
  SegmentPaths paths;
  const auto expect = [&](Offset base) {
    paths.emplace(base, segment_path(log.directory, base, kLogSuffix));
  };
  std::ranges::for_each(found.segments, expect);
  for (const std::string& path : found.other_files) {
    if (const auto swap = PairedName::parse(last_name_of(path), kSwapSuffix)) {
      std::erase_if(paths, [&](const auto& entry) {
        return swap->base < entry.first && entry.first.value < swap->second;
      });
      paths[swap->base] = path;
    }
  }

  const RecoveryPoint& point = log.point;
  if (point.synced.known()) {
    expect(point.synced.segment);
    expect(std::max(point.synced.segment, point.mark.segment));
    for (const auto& [base, patches] : log.patches) {
      expect(std::max(point.synced.segment, base));
    }
    expect(std::min(paths.begin()->first, point.history.start));
  }
  const Offset start = point.synced.known() ? std::min(point.history.start, point.synced.segment)
                                            : point.history.start;
  if (const auto after_start = paths.upper_bound(start); after_start != paths.begin()) {
    paths.erase(paths.begin(), std::prev(after_start));
  }
  return paths;
}

/// Yields whether there are segments to look at.
bool judge_folder(const PartitionContents& found, LogAudit& audit) {
  const SurveyedLog& log = *audit.log;
  if (!log.has_folder) {
    audit.findings.push_back(
        {.path = log.directory,
         .text =
             "the folder is missing; if it has moved to another of log.dirs, start the node; if "
             "not, put it back, or make an empty one and repair that to give up its records"});
    return false;
  }
  if (!log.id) {
    return true;
  }
  const DirectoryVerdict verdict = judge_directory(found, log.id->topic, log.point);
  if (verdict == DirectoryVerdict::kCreate && log.patches.empty()) {
    return false;
  }
  audit.bad_id = found.topic != log.id->topic && !log.unlabelled;
  if (audit.bad_id) {
    audit.findings.push_back(
        {.path = join_path(log.directory, kIdFile),
         .text = fmt::format("it is missing, or does not name topic {}", log.id->topic.text())});
  }
  return true;
}

}  // namespace

PartitionReport LogAudit::report() const {
  PartitionReport report{.name = log->name};
  for (const SegmentAudit& segment : segments) {
    report.segments.push_back(segment.report);
  }
  if (!segments.empty()) {
    report.start = std::max(log->point.history.start, segments.front().report.base);
    report.end = std::max(report.start, segments.back().report.end);
  }
  return report;
}

Task<Result<LogAudit>> audit_log(ShardContext& shard, SurveyedLog& log,
                                 const InspectOptions& options,
                                 std::optional<Offset> only_segment) {
  LogAudit audit{.log = &log,
                 .order = log.point.order(log.sole_epoch),
                 .epochs = log.point.synced.epochs,
                 .producers = ProducerTable(log.point.synced.producers)};
  const auto found = co_await survey_partition(shard.disk, log.directory);
  MR_CO_TRY(found);
  MR_CO_TRY(co_await load_redo_files(shard.disk, *found, log));
  if (!judge_folder(*found, audit)) {
    co_return audit;
  }
  if (const Offset damaged = log.point.history.damaged_segment; damaged != kNoOffset) {
    audit.findings.push_back(
        {.is_damage = !options.verify,
         .path = segment_path(log.directory, damaged, kLogSuffix),
         .text = "the node has found damage here, and checks again when it starts"});
  }

  SegmentPaths paths = segments_due(*found, log);
  if (only_segment) {
    paths.emplace(*only_segment, segment_path(log.directory, *only_segment, kLogSuffix));
  }
  for (auto segment = paths.begin(); segment != paths.end(); ++segment) {
    if (only_segment.value_or(segment->first) == segment->first) {
      const auto next = std::next(segment);
      const AuditedFile file{
          .path = segment->second,
          .base = segment->first,
          .next = next == paths.end() ? std::nullopt : std::optional(next->first)};
      MR_CO_TRY(co_await audit_segment(shard, file, options, audit));
    }
  }
  co_return audit;
}

Task<Result<LogAudit>> audit_loose_file(ShardContext& shard, SurveyedLog& file,
                                        const InspectOptions& options) {
  LogAudit audit{.log = &file, .order = file.point.order(file.sole_epoch)};
  file.point.synced.complete = true;
  const AuditedFile batches{.path = file.name, .is_loose = true};
  MR_CO_TRY(co_await audit_segment(shard, batches, options, audit));
  co_return audit;
}

}  // namespace millrace
