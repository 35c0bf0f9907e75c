#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "bench/rig/benchmark.h"
#include "core/base/result.h"

namespace millrace {

struct BenchFlag {
  const char* group;
  const char* name;
  const char* value_name;  ///< Null for a flag that takes no value.
  const char* help;
};

std::span<const BenchFlag> bench_flags();

/// What was typed after each flag that was given, by the flag's name.
using BenchArguments = std::map<std::string, std::vector<std::string>, std::less<>>;

/// Every failure is wrong usage, and names the flag.
Result<bench::BenchmarkOptions> parse_bench_arguments(const BenchArguments& arguments);

}  // namespace millrace
