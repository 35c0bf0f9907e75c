#pragma once

#include <map>
#include <string>
#include <vector>

#include "bench/report/report.h"

namespace millrace::bench {

/// What a comparison needs of a file that `bench --json` has written.
struct ResultFile {
  static constexpr size_t kBytesMax = kGiB;

  /// kInvalidArgument if it is something else.
  static Result<ResultFile> read(const std::string& path);

  std::string path;
  std::string host;             ///< Its name, CPU and kernel.
  std::vector<RunReport> runs;  ///< At least one. Of a workload they have little but the name.
  /// For each run, all of its workload, as text.
  std::vector<std::map<std::string, std::string>> workloads;
  std::vector<std::string> failures;
};

}  // namespace millrace::bench
