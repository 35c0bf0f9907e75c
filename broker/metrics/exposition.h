#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "core/base/bytes.h"
#include "core/base/metrics.h"

namespace millrace {

/// `name="value"`, for any bytes. Those that are not printable UTF-8 are spelt like `\x1b`, and a
/// backslash that could be taken for such a spelling is too.
std::string label(std::string_view name, std::string_view value);

/// Builds a page in Prometheus's text format. Labels are those of label(), with commas.
class Exposition {
 public:
  /// Of one family. Further samples are only counted.
  static constexpr size_t kFamilyBytesMax = 16 * kMiB;

  /// Starts a family: of counters if its name ends in _total, and else of gauges.
  void begin(std::string_view name, std::string_view help);

  [[nodiscard]] bool is_full() const { return text_.size() - family_start_ >= kFamilyBytesMax; }

  void add(std::string_view labels, auto value) {
    if (is_full()) {
      ++left_out_;
    } else {
      write("", labels, fmt::to_string(value));
    }
  }

  void begin_histogram(std::string_view name, std::string_view help);

  /// The sum of `parts`, of whose values `per_unit` make one of the family's unit.
  void add(std::string_view labels, std::span<const Distribution* const> parts, double per_unit);

  [[nodiscard]] std::string finish() &&;

 private:
  void begin(std::string_view name, std::string_view help, std::string_view type);
  void write(std::string_view suffix, std::string_view labels, std::string_view value);

  std::string text_;
  std::string family_;
  size_t family_start_ = 0;
  size_t left_out_ = 0;
};

}  // namespace millrace
