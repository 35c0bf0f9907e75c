#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/base/result.h"

namespace millrace::bench {

/// A new directory in each of several, which go with all that they hold when this does.
class Scratch {
 public:
  static Result<std::unique_ptr<Scratch>> make(const std::vector<std::string>& parents);

  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] const std::vector<std::string>& paths() const { return paths_; }

  /// As log.dirs takes it: a folder `name` in each.
  [[nodiscard]] std::string list(std::string_view name) const;

 private:
  Scratch() = default;

  std::vector<std::string> paths_;
};

}  // namespace millrace::bench
