#pragma once

#include "storage/log/log_state.h"

namespace millrace {

/// Fills in a new LogState from its recovery point and its directory, once the journals have been
/// replayed, or makes the directory. Only what lies above the recovery point is read.
///
/// It carries out the verdicts of recovery_table.h. Damage is no error: the log is stopped, and its
/// segments stay as they are.
Task<Result<void>> recover_log(LogState& log);

}  // namespace millrace
