#pragma once

#include "core/base/result.h"
#include "core/settings/loader.h"

namespace millrace {

/// Runs a node until SIGINT or SIGTERM. It takes over the process's signals, so no other thread
/// may have started yet. Its log is written out by the time that it returns.
Result<void> serve(const LoadedSettings& loaded);

}  // namespace millrace
