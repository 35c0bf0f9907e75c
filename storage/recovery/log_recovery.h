#pragma once

#include <optional>

#include "storage/log/log_state.h"

namespace millrace {

/// Fills in a new LogState from its directory, once the journals have been replayed, or makes the
/// directory. Only what lies above the recovery point is read.
///
/// In the last segment the first bad batch is a torn write, and is cut with all that follows. Files
/// that fall short of the recovery point or of their successor are damage: they stay as they are,
/// and the log gets a failure.
Task<Result<void>> recover_log(LogState& log, std::optional<RecoveryPoint> point);

}  // namespace millrace
