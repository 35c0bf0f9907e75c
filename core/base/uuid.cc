#include "core/base/uuid.h"

namespace millrace {
namespace {

constexpr std::string_view kUuidDigits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
constexpr size_t kTextLength = 22;  // 21 digits of six bits, and one that holds the last two.

}  // namespace

Uuid Uuid::generate(Random& random) {
  while (true) {
    const Uuid id{.high = random.next(), .low = random.next()};
    if (id.high != 0 && id.text().front() != '-') {
      return id;
    }
  }
}

std::optional<Uuid> Uuid::parse(std::string_view text) {
  if (text.size() != kTextLength || text.find_first_not_of(kUuidDigits) != std::string_view::npos) {
    return std::nullopt;
  }
  __uint128_t bits = 0;
  for (const char digit : text.substr(0, kTextLength - 1)) {
    bits = bits << 6 | kUuidDigits.find(digit);
  }
  bits = bits << 2 | kUuidDigits.find(text.back()) >> 4;
  return Uuid{.high = static_cast<uint64_t>(bits >> 64), .low = static_cast<uint64_t>(bits)};
}

std::string Uuid::text() const {
  __uint128_t bits = __uint128_t{high} << 64 | low;
  std::string text(kTextLength, ' ');
  for (char& digit : text) {
    digit = kUuidDigits[static_cast<size_t>(bits >> 122)];
    bits <<= 6;
  }
  return text;
}

}  // namespace millrace
