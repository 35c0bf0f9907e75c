#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "core/base/time.h"

// Numbers as people read them.

namespace millrace::bench {

constexpr std::string_view kUnknown = "-";

/// Such as 1,234,567.
std::string grouped(double value);

/// With three significant digits, or all that come before the point.
std::string figure(double value);

std::string percent(double share);
/// Such as "+12%", for a `ratio` of 1.12.
std::string change_text(double ratio);

std::string microseconds_text(double microseconds);
std::string time_text(Duration time);

/// In powers of 1,024.
std::string size_text(double bytes);

/// Such as "3 batches". By default the plural takes an s.
std::string counted(size_t count, std::string_view one, std::string_view many = {});

}  // namespace millrace::bench
