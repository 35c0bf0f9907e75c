#pragma once

#include <vector>

#include "core/base/result.h"
#include "core/base/time.h"
#include "core/io/descriptor.h"

namespace millrace::doctor {

/// Fills the start of the empty `file`, then overwrites its blocks with synced writes, as a journal
/// does, for about `time`. Yields how long each took, in rising order. There is at least one.
Result<std::vector<Duration>> time_synced_writes(const Descriptor& file, Duration time);

}  // namespace millrace::doctor
