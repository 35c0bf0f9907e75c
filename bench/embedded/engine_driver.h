#pragma once

#include <map>
#include <memory>
#include <string>

#include "bench/load/driver.h"

namespace millrace::bench {

/// Opens an engine in this process, in a scratch directory under `parent_directory`, to be loaded
/// through the library's public interface from up to `threads` threads.
Result<std::unique_ptr<Driver>> open_engine_driver(
    const std::string& parent_directory, const std::map<std::string, std::string>& settings,
    size_t threads);

}  // namespace millrace::bench
