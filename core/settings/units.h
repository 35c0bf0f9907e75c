#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/bytes.h"
#include "core/base/result.h"
#include "core/base/time.h"

namespace millrace {

constexpr int64_t kTiB = 1024 * kGiB;

// These ignore case and surrounding spaces, and fail with kInvalidArgument.

Result<int64_t> parse_integer(std::string_view text);

/// `0.5` or `1.0E7`: finite, and not negative.
Result<double> parse_real(std::string_view text);

/// `65536`, `64k`, `64KiB`, `1.5 GB`. A lone letter and KiB count in 1024s, KB in 1000s.
/// At most INT64_MAX.
Result<uint64_t> parse_size(std::string_view text);

/// `250us`, `5ms`, `1.5s`, `10m`, `2h`, `7d`. Only 0 needs no unit.
Result<Duration> parse_duration(std::string_view text);

/// `0-3,8`, in the order given. No CPU may come twice.
Result<std::vector<int>> parse_cpu_list(std::string_view text);

/// In the largest unit that is exact, such as `256 MiB`; parse_size() reads it back.
std::string exact_size_text(uint64_t bytes);

}  // namespace millrace
