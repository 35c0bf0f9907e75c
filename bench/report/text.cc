#include "bench/report/text.h"

#include <array>

namespace millrace::bench {
namespace {

std::string without_trailing_zeros(std::string number) {
  if (number.find('.') != std::string::npos) {
    number.erase(number.find_last_not_of('0') + 1);
    number.erase(number.find_last_not_of('.') + 1);
  }
  return number;
}

}  // namespace

std::string grouped(double value) {
  std::string text = fmt::format("{:.0f}", value);
  for (size_t end = text.size(); end > 3; end -= 3) {
    text.insert(end - 3, 1, ',');
  }
  return text;
}

std::string figure(double value) {
  return value >= 100 ? grouped(value) : fmt::format("{:.{}f}", value, value >= 10 ? 1 : 2);
}

std::string percent(double share) {
  return fmt::format("{:.{}f}%", 100 * share, share < 0.02 ? 1 : 0);
}

std::string change_text(double ratio) {
  return fmt::format("{:+.0f}%", 100 * (ratio - 1));
}

std::string microseconds_text(double microseconds) {
  if (microseconds < 1e3) {
    return fmt::format("{:.0f} us", microseconds);
  }
  return microseconds < 1e6 ? figure(microseconds / 1e3) + " ms"
                            : figure(microseconds / 1e6) + " s";
}

std::string time_text(Duration time) {
  const std::string text = microseconds_text(static_cast<double>(time.count()) / 1e3);
  const size_t space = text.find(' ');
  return without_trailing_zeros(text.substr(0, space)) + text.substr(space);
}

std::string size_text(double bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) {
    bytes /= 1024;
  }
  return fmt::format("{} {}", without_trailing_zeros(figure(bytes)), kUnits[unit]);
}

std::string counted(size_t count, std::string_view one, std::string_view many) {
  const std::string plural = many.empty() ? fmt::format("{}s", one) : std::string(many);
  return fmt::format("{} {}", count, count == 1 ? one : plural);
}

}  // namespace millrace::bench
