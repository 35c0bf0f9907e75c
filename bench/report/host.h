#pragma once

#include <cstdint>
#include <string>

namespace millrace::bench {

/// The machine that the generator ran on.
struct Host {
  std::string name;
  std::string kernel;
  std::string cpu_model;  ///< The architecture, where the kernel names no model.
  int64_t cpu_count = 0;
  int64_t memory_bytes = 0;
};

Host describe_host();

}  // namespace millrace::bench
