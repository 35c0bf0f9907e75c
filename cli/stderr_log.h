#pragma once

#include "core/base/logger.h"
#include "core/settings/settings.h"

namespace millrace {

/// At the level and in the format of the settings, through a LogThrottle. It writes from a thread
/// of its own, so that a slow stderr delays no shard: when too many lines are waiting, the oldest
/// is dropped. Destroying the last copy writes out the rest.
Logger stderr_logger(const Settings& settings);

}  // namespace millrace
