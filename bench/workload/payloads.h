#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/bytes.h"
#include "core/base/result.h"

namespace millrace::bench {

/// Record values from the start of a user's file. There is at least one, and none is empty.
class Payloads {
 public:
  static constexpr size_t kBytesMax = 16 * kMiB;

  /// Each line is a value or, given `piece_bytes`, each whole piece of that size.
  static Result<std::shared_ptr<const Payloads>> read(const std::string& path,
                                                      std::optional<size_t> piece_bytes);

  Payloads(const Payloads&) = delete;
  Payloads& operator=(const Payloads&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const std::vector<std::string_view>& values() const { return values_; }
  [[nodiscard]] size_t mean_bytes() const;

 private:
  explicit Payloads(std::string path) : path_(std::move(path)) {}

  void cut_into_lines(bool is_whole_file);

  std::string path_;
  std::string text_;
  std::vector<std::string_view> values_;
};

}  // namespace millrace::bench
