#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "core/io/shard_context.h"
#include "engine/directory/identity.h"

namespace millrace {

constexpr std::string_view kIdentityFile = "meta.properties";

/// Kafka leaves this after a clean stop, and skips its own recovery when it finds it.
constexpr std::string_view kKafkaCleanStopFile = ".kafka_cleanshutdown";

/// Kafka makes this as it starts, before it takes any record. Without it, it checks every segment.
constexpr std::string_view kKafkaRecoveryFile = "recovery-point-offset-checkpoint";

/// A repair leaves this, for a node in a cluster to tell the others that its logs may be shorter.
constexpr std::string_view kRepairedFile = "millrace.repaired";

/// One of `log.dirs`. A start examines all of them before it claims any.
class DataDirectory {
 public:
  DataDirectory(ShardContext& shard, std::string path) : shard_(shard), path_(std::move(path)) {}

  /// Learns what is there, if anything, and changes nothing. kBusy if another process is using it.
  Task<Result<void>> examine();

  /// Makes the directory if need be, and keeps others out of it. Errors as for examine().
  Task<Result<void>> claim();

  /// Durably marks the directory as this node's, and removes Kafka's marks.
  Task<Result<void>> label(const ClusterId& cluster, NodeId node);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string identity_path() const;
  [[nodiscard]] std::string metadata_path() const;

  /// These are as examine() found them.
  [[nodiscard]] const Identity& identity() const { return identity_; }
  [[nodiscard]] const std::set<std::string>& partitions() const { return partitions_; }
  [[nodiscard]] bool has_file(std::string_view name) const { return files_.contains(name); }
  [[nodiscard]] bool is_blank() const;  ///< Known to hold nothing of Kafka's or ours.
  [[nodiscard]] bool has_journals() const;
  [[nodiscard]] bool has_kafkas_marks() const;  ///< Kafka has run here since label().
  [[nodiscard]] bool was_repaired() const { return has_file(kRepairedFile); }

  /// Takes the name of a folder that has been removed out of partitions().
  void forget(const std::string& partition) { partitions_.erase(partition); }

  Uuid id;                       ///< Zero while it is not known.
  std::optional<Error> failure;  ///< Set once the directory is offline, which is final.

 private:
  Task<Result<void>> lock();
  Task<Result<void>> list();

  ShardContext& shard_;
  std::string path_;
  std::unique_ptr<File> lock_;
  Identity identity_;
  std::set<std::string> partitions_;  ///< The names of their folders.
  std::set<std::string, std::less<>> files_;
};

}  // namespace millrace
