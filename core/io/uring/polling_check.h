#pragma once

#include <string>

#include "core/base/result.h"

namespace millrace {

/// kUnsupported unless direct I/O in `directory`, or where it would be made, can be polled for. A
/// drive without poll queues would otherwise be served by interrupts, unnoticed. A directory that
/// is out of order passes, and is left to its user to report. It blocks, and leaves no file behind.
Result<void> check_polling(const std::string& directory, const std::string& sysfs = "/sys");

}  // namespace millrace
