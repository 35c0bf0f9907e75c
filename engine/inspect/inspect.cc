#include "core/io/file_lock.h"
#include "core/io/small_files.h"
#include "engine/api/inspection.h"
#include "engine/inspect/log_audit.h"
#include "engine/inspect/target.h"
#include "storage/segment/segment_name.h"

namespace millrace {
namespace {

/// The lock is held for a moment, which a node that is starting waits out. False if this user may
/// not write to the lock's file.
Task<bool> is_locked(ShardContext& shard, std::string directory) {
  const std::string path = join_path(directory, ".lock");
  const OpenOptions options{.mode = OpenMode::kWrite};
  const auto file = co_await shard.disk.open(path, options);
  if (!file) {
    co_return false;
  }
  const auto locked = co_await lock_file(shard.scheduler, **file);
  co_return locked.failed_with(ErrorCode::kBusy);
}

void add_audit(const LogAudit& audit, Inspection& inspection) {
  inspection.partitions.push_back(audit.report());
  inspection.findings.insert(inspection.findings.end(), audit.findings.begin(),
                             audit.findings.end());
}

Task<Result<Inspection>> inspect_loose_file(ShardContext& shard, std::string path,
                                            const InspectOptions& options) {
  SurveyedLog file{.name = std::move(path)};
  const auto audit = co_await audit_loose_file(shard, file, options);
  MR_CO_TRY(audit);
  Inspection inspection{.is_cut_file = file.name.ends_with(kCutSuffix), .counted = true};
  add_audit(*audit, inspection);
  co_return inspection;
}

}  // namespace

Task<Result<Inspection>> inspect(ShardContext& shard, std::string path, InspectOptions options) {
  const auto target = co_await InspectionTarget::resolve(shard.disk, std::move(path));
  MR_CO_TRY(target);
  if (!target->loose_file.empty()) {
    co_return co_await inspect_loose_file(shard, target->loose_file, options);
  }
  const bool in_use = co_await is_locked(shard, target->directory);
  auto survey = co_await DirectorySurvey::take(shard, target->directory);
  MR_CO_TRY(survey);
  Inspection inspection{.is_data_directory = target->folder.empty(),
                        .in_use = in_use,
                        .counted = options.verify || options.on_record != nullptr,
                        .stopped_cleanly = survey->stopped_cleanly,
                        .findings = survey->findings};
  if (const std::string& folder = target->folder; !folder.empty()) {
    std::erase_if(survey->logs, [&](const auto& entry) { return entry.first != folder; });
    survey->logs.emplace(folder,
                         SurveyedLog{.name = folder, .directory = join_path(survey->path, folder)});
  }

  for (auto& entry : survey->logs) {
    SurveyedLog& log = entry.second;
    if (survey->has_metadata && !log.id) {
      inspection.findings.push_back(
          {.is_damage = false,
           .path = log.directory,
           .text = "the metadata records no such partition in this directory"});
    }
    const auto audit = co_await audit_log(shard, log, options, target->segment);
    MR_CO_TRY(audit);
    add_audit(*audit, inspection);
  }
  co_return inspection;
}

}  // namespace millrace
