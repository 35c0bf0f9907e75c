#include "storage/recovery/partition_directory.h"

#include "core/io/small_files.h"
#include "storage/segment/segment_name.h"

namespace millrace {
namespace {

constexpr std::string_view kIdLabel = "topic_id: ";
constexpr size_t kIdLength = 22;

std::optional<Uuid> parse_id(std::string_view file) {
  const size_t label = file.find(kIdLabel);
  return label == std::string_view::npos
             ? std::nullopt
             : Uuid::parse(file.substr(label + kIdLabel.size(), kIdLength));
}

}  // namespace

std::string partition_name(std::string_view topic, PartitionIndex partition) {
  return fmt::format("{}-{}", topic, partition.value);
}

std::string partition_path(std::string_view root, std::string_view topic,
                           PartitionIndex partition) {
  return join_path(root, partition_name(topic, partition));
}

std::string id_file_text(Uuid topic) {
  return fmt::format("version: 0\n{}{}", kIdLabel, topic.text());
}

bool is_partition_name(std::string_view name) {
  const size_t hyphen = name.find_last_not_of("0123456789");
  return hyphen != std::string_view::npos && hyphen + 1 < name.size() && name[hyphen] == '-';
}

Task<Result<PartitionContents>> survey_partition(Disk& disk, std::string path) {
  PartitionContents contents;
  const auto entries = co_await disk.list(path);
  if (entries.failed_with(ErrorCode::kNotFound)) {
    co_return contents;
  }
  MR_CO_TRY(entries);
  for (const DirectoryEntry& entry : *entries) {
    if (const std::optional<Offset> base = parse_segment_name(entry.name)) {
      contents.segments.push_back(*base);
    } else if (entry.name == kIdFile) {
      const std::string id_path = join_path(path, kIdFile);
      const auto file = co_await read_file(disk, id_path);
      MR_CO_TRY(file);
      contents.topic = parse_id(*file);
    } else {
      contents.other_files.insert(join_path(path, entry.name));
    }
  }
  co_return contents;
}

Task<Result<void>> create_partition(Disk& disk, std::string path, Uuid topic) {
  const auto made = co_await disk.make_directory(path);
  if (!made && made.error().code != ErrorCode::kAlreadyExists) {
    co_return made;
  }
  const std::string id_path = join_path(path, kIdFile);
  const std::string id = id_file_text(topic);
  MR_CO_TRY(co_await write_file(disk, id_path, id));
  MR_CO_TRY(co_await disk.sync_directory(path));

  const std::string segment = segment_path(path, Offset{0}, kLogSuffix);
  const std::string nothing;
  MR_CO_TRY(co_await write_file(disk, segment, nothing));
  co_return co_await disk.sync_directory(path);
}

Task<Result<std::string>> set_partition_aside(Disk& disk, std::string path, Uuid unique) {
  constexpr size_t kTopicBytesKept = 200;  // So that the longer name is still a legal one.
  const size_t name = path.rfind('/') + 1;
  const size_t hyphen = path.rfind('-');
  const std::string aside = fmt::format("{}{}.{:016x}{:016x}-stray",
                                        path.substr(0, std::min(hyphen, name + kTopicBytesKept)),
                                        path.substr(hyphen), unique.high, unique.low);
  MR_CO_TRY(co_await disk.rename(path, aside));
  co_return aside;
}

}  // namespace millrace
