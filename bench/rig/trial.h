#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "bench/load/security.h"
#include "bench/report/report.h"
#include "bench/rig/cpus.h"
#include "core/base/logger.h"
#include "core/io/network.h"
#include "core/settings/settings.h"

namespace millrace::bench {

/// A workload, and the broker that is to take it.
struct Trial {
  Workload workload;  ///< It has passed validate().
  /// For the topic; a broker that is started takes those whose names are not a topic's.
  SettingMap settings;
  SettingMap config;                      ///< A node's, from a file. The others override them.
  size_t shards = 0;                      ///< Of each broker. 0 means one for each of its CPUs.
  std::optional<std::string> durability;  ///< For others' brokers it only labels the report.
  GridPoint point;
  /// By partition: how much of a segment is filled before the load. Nothing is then read back.
  std::vector<uint64_t> head_start_bytes;
  bool reads_back = true;

  /// Those of `settings`, over the scenario's, over those of `config`.
  [[nodiscard]] SettingMap all_settings() const;
  /// The same without secrets.
  [[nodiscard]] SettingMap shown_settings() const;
  [[nodiscard]] SettingMap node_settings() const;
  [[nodiscard]] SettingMap topic_settings(bool has_own_broker) const;

  /// The value of a setting under any of its names.
  [[nodiscard]] std::optional<std::string> setting(std::string_view name) const;

  /// Whether `settings` has it.
  [[nodiscard]] bool is_given(std::string_view name) const;

  /// Replaces it under any of its names.
  void set(const std::string& name, std::string value);

  /// As the topic sees them on a broker of our own. kInvalidSetting for a bad name or value.
  [[nodiscard]] Result<Settings> effective_settings() const;

  [[nodiscard]] bool uses_dpdk() const;
};

/// Where trials run.
struct Site {
  bool engine = false;            ///< Call the library in this process, in place of any broker.
  std::vector<Endpoint> brokers;  ///< Empty means: start one for each replica.
  ClientSecurity security;        ///< A broker that is started gets a listener of its protocol.
  std::vector<pid_t> server_processes;  ///< Those of `brokers`, if they are on this host.

  /// One for each drive. A broker that is started gets a scratch directory in each. With `brokers`
  /// they are only watched, and there may be none.
  std::vector<std::string> data_directories;
  std::optional<uint64_t> data_bytes_max;  ///< For one run, in each.
  uint64_t precondition_bytes = 0;
  CpuPlan cpus;
  Duration timeout = std::chrono::seconds(30);
  bool probes = true;
  bool final_sync = false;
  bool keep_topics = false;

  /// Or an engine.
  [[nodiscard]] bool has_own_broker() const { return brokers.empty(); }
};

struct Progress {
  Logger log;
  /// What is going on, many times a second. `done` is from 0 to 1.
  std::function<void(double done, std::string_view activity)> show;
};

}  // namespace millrace::bench
