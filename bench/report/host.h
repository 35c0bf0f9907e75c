#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/time.h"

namespace millrace::bench {

/// What lies under a data directory. What the kernel does not tell is empty.
struct Drive {
  std::string directory;
  dev_t number = 0;  ///< Directories with the same one share a drive.
  std::string device;
  std::string model;
  std::string filesystem;
  std::string mount_options;
  std::string write_cache;  ///< "write back" or "write through".
  std::optional<bool> has_fua;
  uint64_t capacity_bytes = 0;
  uint64_t free_bytes = 0;
};

/// The machine that the generator ran on.
struct Host {
  std::string name;
  std::string kernel;
  std::string cpu_model;  ///< The architecture, where the kernel names no model.
  int64_t cpu_count = 0;
  int64_t memory_bytes = 0;
  std::vector<Drive> drives;
};

/// `root` goes before /proc and /sys.
Host describe_host(const std::vector<std::string>& data_directories, const std::string& root = {});

/// What a block device has done, for any process.
struct Traffic {
  uint64_t read_bytes = 0;
  uint64_t written_bytes = 0;
  uint64_t writes = 0;
  uint64_t flushes = 0;
  Duration busy{};

  friend Traffic operator-(const Traffic& later, const Traffic& earlier) {
    return {later.read_bytes - earlier.read_bytes, later.written_bytes - earlier.written_bytes,
            later.writes - earlier.writes, later.flushes - earlier.flushes,
            later.busy - earlier.busy};
  }
};

/// Since the machine started. None if the filesystem is not on one block device.
std::optional<Traffic> traffic_of(const Drive& drive);

}  // namespace millrace::bench
