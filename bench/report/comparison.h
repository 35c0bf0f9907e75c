#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bench/report/document.h"
#include "core/base/result.h"

namespace millrace::bench {

struct Comparison {
  static constexpr size_t kFilesMax = 10;

  Document document;
  std::vector<std::string> regressions;
};

/// Lays the median runs of result files beside those of the first. With a `tolerance`, which is a
/// share, whatever is worse by more than that is a regression, and so is a run that is missing or
/// has failed.
Result<Comparison> compare_files(std::span<const std::string> paths,
                                 std::optional<double> tolerance);

}  // namespace millrace::bench
