#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/random.h"

namespace millrace {

/// Identifies a topic or a cluster. All zero means "none".
struct Uuid {
  uint64_t high = 0;
  uint64_t low = 0;

  /// Never zero, and its text never starts with a hyphen, which tools would take for a flag.
  static Uuid generate(Random& random);

  /// 22 characters of URL-safe base64, as Kafka writes them.
  static std::optional<Uuid> parse(std::string_view text);
  [[nodiscard]] std::string text() const;

  friend auto operator<=>(const Uuid&, const Uuid&) = default;
};

}  // namespace millrace
