#include "engine/inspect/target.h"

#include <algorithm>

#include "core/io/small_files.h"
#include "storage/recovery/partition_directory.h"
#include "storage/segment/segment_name.h"

namespace millrace {
namespace {

Result<InspectionTarget> resolve_folder(const std::string& path,
                                        const std::vector<DirectoryEntry>& entries) {
  const auto marks_data_directory = [](const DirectoryEntry& entry) {
    return entry.is_directory
               ? is_partition_name(entry.name)
               : entry.name == "meta.properties" || entry.name == "millrace.metadata";
  };
  const auto is_segment = [](const DirectoryEntry& entry) {
    return parse_segment_name(entry.name).has_value();
  };
  if (std::ranges::any_of(entries, marks_data_directory)) {
    return InspectionTarget{.directory = path};
  }
  if (is_partition_name(last_name_of(path)) || std::ranges::any_of(entries, is_segment)) {
    return InspectionTarget{.directory = parent_of(path),
                            .folder = std::string(last_name_of(path))};
  }
  return make_error(ErrorCode::kInvalidArgument,
                    "{} holds neither partitions nor segments; name a data directory, a "
                    "partition's folder or a .log file",
                    path);
}

Result<InspectionTarget> resolve_file(const std::string& path) {
  const std::string name(last_name_of(path));
  const std::optional<NumberedName> numbered = NumberedName::parse(name);
  if (numbered && (numbered->rest == kLogSuffix || numbered->rest == kOffsetIndexSuffix ||
                   numbered->rest == kTimeIndexSuffix)) {
    const std::string folder = parent_of(path);
    return InspectionTarget{.directory = parent_of(folder),
                            .folder = std::string(last_name_of(folder)),
                            .segment = Offset{numbered->number}};
  }
  if (name.ends_with(kLogSuffix) || name.ends_with(kCutSuffix)) {
    return InspectionTarget{.loose_file = path};
  }
  return make_error(ErrorCode::kInvalidArgument,
                    "{} is not a .log, .index, .timeindex or .cut file; name one of those, or the "
                    "folder that it is in",
                    path);
}

}  // namespace

Task<Result<InspectionTarget>> InspectionTarget::resolve(Disk& disk, std::string path) {
  while (path.size() > 1 && path.ends_with('/')) {
    path.pop_back();
  }
  const auto entries = co_await disk.list(path);
  if (entries) {
    co_return resolve_folder(path, *entries);
  }
  const OpenOptions options{.mode = OpenMode::kRead};
  const auto file = co_await disk.open(path, options);
  MR_CO_TRY(file);
  co_return resolve_file(path);
}

}  // namespace millrace
