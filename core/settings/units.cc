#include "core/settings/units.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "core/base/bytes.h"
#include "core/settings/text.h"

namespace millrace {
namespace {

struct Unit {
  std::string_view name;
  int64_t scale;
};

constexpr auto kSizeUnits = std::to_array<Unit>({
    {"", 1},
    {"b", 1},
    {"k", kKiB},
    {"kib", kKiB},
    {"kb", 1'000},
    {"m", kMiB},
    {"mib", kMiB},
    {"mb", 1'000'000},
    {"g", kGiB},
    {"gib", kGiB},
    {"gb", 1'000'000'000},
    {"t", kTiB},
    {"tib", kTiB},
    {"tb", 1'000'000'000'000},
});

constexpr int64_t kSecond = 1'000'000'000;
constexpr auto kTimeUnits = std::to_array<Unit>({
    {"ns", 1},
    {"us", 1'000},
    {"µs", 1'000},
    {"ms", 1'000'000},
    {"s", kSecond},
    {"m", 60 * kSecond},
    {"min", 60 * kSecond},
    {"h", 3'600 * kSecond},
    {"d", 86'400 * kSecond},
});

std::optional<int64_t> whole_number(std::string_view text) {
  int64_t value = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  return failure == std::errc{} && end == text.data() + text.size() ? std::optional(value)
                                                                    : std::nullopt;
}

// In integers, because a double makes 4.35 MB one byte short.
std::optional<int64_t> scaled_number(std::string_view text, std::span<const Unit> units) {
  const size_t digits_end = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string unit_name = lower_case(trim(text.substr(digits_end)));
  const auto unit = std::ranges::find(units, unit_name, &Unit::name);

  std::string digits(text.substr(0, digits_end));
  size_t decimals = 0;
  if (const size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    decimals = digits.size() - point;
  }
  const std::optional<int64_t> mantissa = whole_number(digits);
  // "1.024" with no unit may be somebody's way to write 1024.
  if (!mantissa || unit == units.end() || (decimals > 0 && unit->scale == 1)) {
    return std::nullopt;
  }
  __int128 value = static_cast<__int128>(*mantissa) * unit->scale;
  for (; decimals > 0; --decimals) {
    value /= 10;
  }
  return value <= INT64_MAX ? std::optional(static_cast<int64_t>(value)) : std::nullopt;
}

}  // namespace

Result<int64_t> parse_integer(std::string_view text) {
  if (const std::optional<int64_t> value = whole_number(trim(text))) {
    return *value;
  }
  return make_error(ErrorCode::kInvalidArgument,
                    "\"{}\" is not a whole number; write it in digits alone", text);
}

Result<double> parse_real(std::string_view text) {
  text = trim(text);
  double value = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (failure == std::errc{} && end == text.data() + text.size() && std::isfinite(value) &&
      !std::signbit(value)) {
    return value;
  }
  return make_error(ErrorCode::kInvalidArgument,
                    "\"{}\" is not a number of 0 or more; write it like 0.5", text);
}

Result<uint64_t> parse_size(std::string_view text) {
  if (const std::optional<int64_t> bytes = scaled_number(trim(text), kSizeUnits)) {
    return static_cast<uint64_t>(*bytes);
  }
  return make_error(ErrorCode::kInvalidArgument,
                    "\"{}\" is not a size; write it like 65536, 64k, 64KiB or 1.5 GB", text);
}

Result<Duration> parse_duration(std::string_view text) {
  if (trim(text) == "0") {
    return Duration{0};
  }
  if (const std::optional<int64_t> nanoseconds = scaled_number(trim(text), kTimeUnits)) {
    return Duration{*nanoseconds};
  }
  return make_error(ErrorCode::kInvalidArgument,
                    "\"{}\" is not a time; write it like 250us, 5ms, 30s or 7d", text);
}

Result<std::vector<int>> parse_cpu_list(std::string_view text) {
  constexpr int64_t kCpuMax = 1023;  // The last that a cpu_set_t holds.
  std::vector<int> cpus;
  for (const std::string_view item : split_list(text)) {
    const size_t dash = item.find('-');
    const auto first = whole_number(trim(item.substr(0, dash)));
    const auto last =
        dash == std::string_view::npos ? first : whole_number(trim(item.substr(dash + 1)));
    if (!first || !last || *first > *last || *last > kCpuMax) {
      return make_error(ErrorCode::kInvalidArgument,
                        "\"{}\" is not a list of CPUs from 0 to {}; write it like 0-3,8", text,
                        kCpuMax);
    }
    for (auto cpu = static_cast<int>(*first); cpu <= *last; ++cpu) {
      if (std::ranges::find(cpus, cpu) != cpus.end()) {
        return make_error(ErrorCode::kInvalidArgument, "\"{}\" names CPU {} twice; name it once",
                          text, cpu);
      }
      cpus.push_back(cpu);
    }
  }
  return cpus;
}

std::string exact_size_text(uint64_t bytes) {
  for (const Unit& unit : {Unit{"TiB", kTiB}, {"GiB", kGiB}, {"MiB", kMiB}, {"KiB", kKiB}}) {
    if (bytes > 0 && bytes % unit.scale == 0) {
      return fmt::format("{} {}", bytes / unit.scale, unit.name);
    }
  }
  return std::to_string(bytes);
}

}  // namespace millrace
