#pragma once

#include <sys/types.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "bench/rig/child_process.h"
#include "bench/rig/scratch.h"
#include "bench/rig/virtual_lan.h"
#include "core/base/result.h"
#include "core/io/network.h"

namespace millrace::bench {

/// This program's `serve` in other processes, on loopback, with their data in scratch directories.
/// One stands alone; several form a cluster around a ZooKeeper of their own. Destroying this ends
/// the processes.
class LocalBrokers {
 public:
  /// Returns once each accepts clients. They share out `cpus`, and `flags` are further arguments
  /// for `serve`. The children are killed if the calling thread ends.
  ///
  /// `is_in_hub` says that enter_hub() has been called. Each node of a cluster then gets a
  /// VirtualHost, with a port for each of its CPUs.
  static Result<std::unique_ptr<LocalBrokers>> start(const Scratch& scratch, size_t count,
                                                     std::span<const int> cpus,
                                                     const std::vector<std::string>& flags,
                                                     bool is_in_hub);

  LocalBrokers(const LocalBrokers&) = delete;
  LocalBrokers& operator=(const LocalBrokers&) = delete;
  ~LocalBrokers();

  [[nodiscard]] const std::vector<Endpoint>& endpoints() const { return endpoints_; }

  [[nodiscard]] const std::vector<Endpoint>& metrics() const { return metrics_; }

  /// In the order of the nodes. ZooKeeper's comes last, since Kafka's brokers do its work
  /// themselves.
  [[nodiscard]] std::vector<pid_t> processes() const;

  /// The first that any broker has logged.
  [[nodiscard]] std::optional<std::string> line_with(std::string_view mark) const;

  /// Those of a process that has ended or, if none has, of every broker.
  [[nodiscard]] std::string last_words() const;

 private:
  explicit LocalBrokers(const Scratch& scratch) : scratch_(scratch) {}

  Result<void> launch_broker(std::string name, std::vector<int> cpus,
                             const std::vector<std::string>& flags,
                             const VirtualHost* host = nullptr);
  Result<void> launch_cluster(size_t count, std::span<const int> cpus,
                              const std::vector<std::string>& flags, bool is_in_hub);
  Result<void> await_brokers();

  const Scratch& scratch_;
  std::vector<std::unique_ptr<VirtualHost>> hosts_;
  std::unique_ptr<ChildProcess> zookeeper_;
  std::vector<std::unique_ptr<ChildProcess>> brokers_;
  std::vector<Endpoint> endpoints_;
  std::vector<Endpoint> metrics_;
};

}  // namespace millrace::bench
