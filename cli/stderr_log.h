#pragma once

#include "core/base/logger.h"

namespace millrace {

/// Writes from a thread of its own, so that a slow stderr delays no shard: when too many lines are
/// waiting, the oldest is dropped. Destroying the last copy writes out the rest.
Logger stderr_logger();

}  // namespace millrace
