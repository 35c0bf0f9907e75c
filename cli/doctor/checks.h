#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "cli/doctor/kernel_files.h"
#include "cli/doctor/verdict.h"
#include "core/settings/settings.h"

namespace millrace::doctor {

/// The node that `serve` would be, if this process were to run it.
struct Patient {
  [[nodiscard]] size_t shard_count() const { return cpus.size(); }

  KernelFiles files;
  std::vector<int> cpus;
  Settings settings;
};

/// Runs all of the checks below. It blocks, and leaves nothing behind.
std::vector<Section> examine(const Patient& patient);

std::vector<Verdict> check_limits(const Patient& patient);
std::vector<Verdict> check_machine(const Patient& patient);
std::vector<Verdict> check_dpdk(const Patient& patient);
std::vector<Verdict> check_directory(const Patient& patient, const std::string& directory,
                                     bool has_uring);

}  // namespace millrace::doctor
