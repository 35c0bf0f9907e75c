#include "engine/start/report.h"

#include <map>

#include "core/io/small_files.h"
#include "engine/some_of.h"
#include "storage/recovery/partition_directory.h"

namespace millrace {
namespace {

using NamesByPath = std::map<std::string, std::vector<std::string>>;

void report_offline(const Logger& logger, const Directories& directories,
                    std::span<const PlacedTopic> topics) {
  NamesByPath stranded;  // In a directory that is not online.
  NamesByPath missing;   // From one that is.
  for (const auto& [record, topic] : topics) {
    for (PartitionIndex index{0}; record.has(index); ++index.value) {
      if (!record.partitions[index.value].has_folder()) {
        continue;
      }
      const uint32_t found = topic->partitions[index.value].directory;
      const Uuid id =
          found == kNoDirectory ? record.partitions[index.value].directory : directories[found].id;
      const bool online = directories.find_online(id) != kNoDirectory;
      if (!online || found == kNoDirectory) {
        (online ? missing : stranded)[directories.last_path(id)].push_back(
            partition_name(record.name, index));
      }
    }
  }

  const auto report = [&](std::string_view path, std::string_view cause,
                          std::span<const std::string> names) {
    const std::string loss = names.empty() ? "No partition is in it"
                                           : fmt::format(
                                                 "Bring it back and restart to serve {}, or delete "
                                                 "their topics",
                                                 some_of(names));
    logger.error(
        "directory {} is offline: {}. {}. Until it is back, any change to topics that "
        "only its copy of the metadata holds is not in force",
        path, cause, loss);
  };
  for (const DataDirectory& directory : directories.all()) {
    if (directory.failure) {
      report(directory.path(), directory.failure->message, stranded[directory.path()]);
      stranded.erase(directory.path());
    }
  }
  for (const auto& [path, names] : stranded) {
    report(path, "none of log.dirs has its directory.id", names);
  }
  for (const auto& [path, names] : missing) {
    logger.error(
        "offline, since their folders are missing from {}: {}; restore those and restart, "
        "or delete their topics",
        path, some_of(names));
  }
}

void report_unowned(const Logger& logger, const Directories& directories,
                    std::span<const PlacedTopic> topics) {
  std::set<std::pair<uint32_t, std::string>> owned;
  for (const auto& [record, topic] : topics) {
    for (PartitionIndex index{0}; record.has(index); ++index.value) {
      owned.emplace(topic->partitions[index.value].directory, partition_name(record.name, index));
    }
  }
  std::vector<std::string> paths;
  for (const uint32_t number : directories.online()) {
    for (const std::string& name : directories[number].partitions()) {
      if (!owned.contains({number, name})) {
        paths.push_back(join_path(directories[number].path(), name));
      }
    }
  }
  if (!paths.empty()) {
    logger.warn("these folders belong to no known topic, and are left alone: {}", some_of(paths));
  }
}

void report_adopted(const Logger& logger, std::span<const PlacedTopic> topics) {
  constexpr size_t kTopicsNamedMax = 50;
  std::vector<std::string> names;
  for (const PlacedTopic& placed : topics) {
    if (placed.record.awaits_settings) {
      names.push_back(placed.record.name);
    }
  }
  if (!names.empty()) {
    logger.warn(
        "Kafka's files do not hold the settings of these topics, so they are neither "
        "expired nor compacted: {}; give each its cleanup.policy, retention.ms and "
        "retention.bytes with kafka-configs --alter --topic NAME --add-config",
        some_of(names, kTopicsNamedMax));
  }
}

}  // namespace

void report_start(const Logger& logger, const Directories& directories,
                  std::span<const PlacedTopic> topics) {
  report_offline(logger, directories, topics);
  report_unowned(logger, directories, topics);
  report_adopted(logger, topics);
}

}  // namespace millrace
