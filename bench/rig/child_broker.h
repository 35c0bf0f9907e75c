#pragma once

#include <sys/types.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/io/network.h"

namespace millrace::bench {

/// This program's `serve` in another process, on loopback, with its data in a scratch directory.
/// Destroying it ends the process and removes the directory.
class ChildBroker {
 public:
  /// Returns once the broker accepts clients. `flags` are further arguments for `serve`. The child
  /// is killed if the calling thread ends.
  static Result<std::unique_ptr<ChildBroker>> start(const std::string& parent_directory,
                                                    std::span<const int> cpus,
                                                    const std::vector<std::string>& flags);

  ChildBroker(const ChildBroker&) = delete;
  ChildBroker& operator=(const ChildBroker&) = delete;
  ~ChildBroker();

  [[nodiscard]] const Endpoint& endpoint() const { return endpoint_; }
  [[nodiscard]] pid_t process() const { return process_; }

  /// How the process ended, if it has, and the last line of its log.
  [[nodiscard]] std::string last_words() const;

 private:
  explicit ChildBroker(std::string directory) : directory_(std::move(directory)) {}

  Result<void> spawn(std::vector<std::string> arguments, std::span<const int> cpus);
  Result<void> await_ready();
  [[nodiscard]] std::string log_path() const { return directory_ + "/broker.log"; }
  /// Empty while the process runs.
  [[nodiscard]] std::string fate() const;

  std::string directory_;
  pid_t process_ = 0;
  Endpoint endpoint_;
};

}  // namespace millrace::bench
