#pragma once

#include <memory>
#include <string>

#include "core/base/result.h"

namespace millrace::bench {

/// A new directory, which goes with all that it holds when this does.
class Scratch {
 public:
  static Result<std::unique_ptr<Scratch>> make(const std::string& parent_directory);

  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  explicit Scratch(std::string path) : path_(std::move(path)) {}

  std::string path_;
};

}  // namespace millrace::bench
