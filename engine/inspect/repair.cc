#include <algorithm>
#include <array>
#include <deque>

#include "engine/api/inspection.h"
#include "engine/directory/data_directory.h"
#include "engine/inspect/log_repair.h"
#include "engine/inspect/target.h"
#include "storage/segment/segment_name.h"

namespace millrace {
namespace {

class DirectoryRepair {
 public:
  DirectoryRepair(ShardContext& shard, DirectorySurvey& survey)
      : shard_(shard), survey_(survey), stamp_(shard.clock.wall_time()) {}

  /// Changes nothing. With a `folder`, other logs count only if a journal may have failed them.
  Task<Result<std::vector<RepairStep>>> plan(std::string folder) {
    std::vector<RepairStep> steps = plan_directory();
    const bool everything =
        folder.empty() || !survey_.damaged_journals.empty() || !survey_.ruined_checkpoints.empty();
    const InspectOptions options{.verify = true};
    for (auto& entry : survey_.logs) {
      SurveyedLog& log = entry.second;
      const bool chosen = log.id && (everything || log.name == folder);
      if (!chosen && (log.has_folder || log.patches.empty())) {
        continue;
      }
      auto audit = co_await audit_log(shard_, log, options);
      MR_CO_TRY(audit);
      if (!log.has_folder) {
        co_return make_error(ErrorCode::kNotFound, "{}: {}", log.directory,
                             audit->findings.front().text);
      }
      const LogRepair repair(audits_.emplace_back(std::move(*audit)));
      if (const std::vector<RepairStep> its_steps = repair.steps(); !its_steps.empty()) {
        steps.insert(steps.end(), its_steps.begin(), its_steps.end());
        repairs_.push_back(repair);
      }
    }
    co_return steps;
  }

  // Journal entries name positions in segments, so the journals are replayed and retired before
  // any segment is rewritten.
  Task<Result<void>> carry_out() {
    for (const LogRepair& repair : repairs_) {
      MR_CO_TRY(co_await repair.prepare(shard_.disk));
    }
    MR_CO_TRY(co_await keep_damaged_journals());
    MR_CO_TRY(co_await set_ruins_aside());
    MR_CO_TRY(co_await replay());
    for (const LogRepair& repair : repairs_) {
      repair.adjust(points_[*repair.log().id], stamp_);
    }
    MR_CO_TRY(co_await save_points());
    MR_CO_TRY(co_await survey_.recovery->retire(shard_.disk));

    SegmentResources resources(shard_,
                               {.directory = survey_.path, .direct = false, .open_files_max = 16});
    for (const LogRepair& repair : repairs_) {
      MR_CO_TRY(co_await repair.mend(resources.context));
      repair.conclude(points_[*repair.log().id]);
    }
    co_return co_await save_points();
  }

 private:
  [[nodiscard]] std::string kept_path(std::string_view path, uint64_t position = 0) const {
    return fmt::format("{}.{}.{}{}", path, position, stamp_.value, kCutSuffix);
  }

  [[nodiscard]] std::vector<RepairStep> plan_directory() const {
    std::vector<RepairStep> steps;
    for (const CheckpointName& name : survey_.ruined_checkpoints) {
      const std::string path = name.path(survey_.path);
      steps.push_back({.path = path,
                       .text = fmt::format("keep it as {} and its journal as {}, giving up any "
                                           "records that only the journal holds",
                                           kept_path(path),
                                           kept_path(journal_path(survey_.path, name.number)))});
    }
    for (const auto& [path, capacity, gap] : survey_.damaged_journals) {
      steps.push_back(
          {.path = path,
           .text = fmt::format(
               "replay it around the {} bytes from byte {}, and keep what is left of those in {}",
               gap.size, gap.position, kept_path(path, gap.position))});
    }
    if (std::ranges::any_of(survey_.findings, &Finding::is_damage)) {
      steps.push_back(
          {.path = survey_.path, .text = "replay the journals, and write a new checkpoint"});
    }
    return steps;
  }

  Task<Result<void>> keep_damaged_journals() {
    for (const DamagedJournal& journal : survey_.damaged_journals) {
      const std::vector<Patch> no_patches;
      auto file = co_await PatchedSegment::open(shard_, journal.path, no_patches);
      MR_CO_TRY(file);
      const uint64_t size = file->reader.size();
      const uint64_t from = std::min(journal.gap.position, size);
      const uint64_t to = journal.gap.position + journal.gap.size;
      const uint64_t wrapped = to > journal.capacity ? std::min(to - journal.capacity, size) : 0;
      std::string bytes;
      const std::array parts{std::pair(from, std::min(to, size) - from),
                             std::pair(uint64_t{0}, wrapped)};
      for (const auto& part : parts) {
        const auto piece = co_await file->reader.view(part.first, part.second);
        MR_CO_TRY(piece);
        bytes += as_text(*piece);
      }
      const std::string path = kept_path(journal.path, journal.gap.position);
      MR_CO_TRY(co_await replace_file(shard_.disk, path, std::move(bytes)));
    }
    co_return Result<void>{};
  }

  Task<Result<void>> set_ruins_aside() {
    for (const CheckpointName& name : survey_.ruined_checkpoints) {
      const std::array paths{journal_path(survey_.path, name.number), name.path(survey_.path)};
      for (const std::string& path : paths) {
        const std::string kept = kept_path(path);
        const auto moved = co_await shard_.disk.rename(path, kept);
        if (!moved && moved.error().code != ErrorCode::kNotFound) {
          co_return moved;
        }
        MR_CO_TRY(co_await shard_.disk.sync_directory(survey_.path));
      }
    }
    co_return Result<void>{};
  }

  Task<Result<void>> replay() {
    ReplayTargets targets;
    for (const auto& [name, log] : survey_.logs) {
      if (log.id) {
        targets[*log.id] = log.directory;
      }
    }
    MR_CO_TRY(co_await survey_.recovery->replay(shard_, targets, JournalDamage::kSkip));
    for (const auto& [id, directory] : targets) {
      if (std::optional<RecoveryPoint> point = survey_.recovery->point_of(id)) {
        points_[id] = std::move(*point);
      }
    }
    co_return Result<void>{};
  }

  /// As a clean stop of one shard would, so that no journal counts any more.
  Task<Result<void>> save_points() {
    const DirectoryRecovery& recovery = *survey_.recovery;
    CheckpointEncoder encoder(
        {.capacity = kBlockBytes, .prewritten = recovery.journal_prewritten({0})}, true);
    for (const auto& [id, point] : points_) {
      encoder.add(id, point);
    }
    const std::string path = CheckpointName{.generation = recovery.generation()}.path(survey_.path);
    std::string contents = std::move(encoder).finish();
    co_return co_await replace_file(shard_.disk, path, std::move(contents));
  }

  ShardContext& shard_;
  DirectorySurvey& survey_;
  Timestamp stamp_;
  std::deque<LogAudit> audits_;
  std::vector<LogRepair> repairs_;
  RecoveryPoints points_;
};

Result<void> check_repairable(const DirectorySurvey& survey, const std::string& folder) {
  if (!survey.has_metadata) {
    return make_error(ErrorCode::kUnsupported,
                      "{} has no intact millrace.metadata, which a repair needs; restore that, or "
                      "let Kafka recover a directory that is Kafka's",
                      survey.path);
  }
  const auto log = survey.logs.find(folder);
  if (!folder.empty() && (log == survey.logs.end() || !log->second.id)) {
    return make_error(ErrorCode::kNotFound,
                      "the metadata records no partition {} in {}; if you have moved it there, "
                      "start and stop the node first",
                      folder, survey.path);
  }
  return {};
}

}  // namespace

Task<Result<bool>> repair(ShardContext& shard, std::string path,
                          const std::function<bool(const std::vector<RepairStep>&)>& confirm) {
  const auto target = co_await InspectionTarget::resolve(shard.disk, path);
  MR_CO_TRY(target);
  if (target->segment || !target->loose_file.empty()) {
    co_return make_error(ErrorCode::kInvalidArgument, "a repair takes a folder; name {}",
                         parent_of(path));
  }
  DataDirectory directory(shard, target->directory);
  const auto examined = co_await directory.examine();
  if (examined.failed_with(ErrorCode::kBusy)) {
    co_return make_error(ErrorCode::kBusy, "{} is in use; stop its node first", target->directory);
  }
  MR_CO_TRY(examined);
  auto survey = co_await DirectorySurvey::take(shard, target->directory);
  MR_CO_TRY(survey);
  MR_CO_TRY(check_repairable(*survey, target->folder));

  DirectoryRepair work(shard, *survey);
  const auto steps = co_await work.plan(target->folder);
  MR_CO_TRY(steps);
  if (steps->empty() || !confirm(*steps)) {
    co_return false;
  }
  MR_CO_TRY(co_await directory.claim());
  if (std::ranges::any_of(
          survey->logs, [](const auto& log) { return log.second.id && !log.second.sole_epoch; })) {
    const std::string mark = join_path(target->directory, kRepairedFile);
    const std::string nothing;
    MR_CO_TRY(co_await replace_file(shard.disk, mark, nothing));
  }
  MR_CO_TRY(co_await work.carry_out());
  co_return true;
}

}  // namespace millrace
