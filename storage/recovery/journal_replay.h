#pragma once

#include <map>
#include <string>

#include "core/io/shard_context.h"
#include "storage/journal/journal.h"
#include "storage/log/log_state.h"

namespace millrace {

/// The directory of each replica that exists now. Entries for any other are skipped.
using ReplayTargets = std::map<ReplicaId, std::string>;
using RecoveryPoints = std::map<ReplicaId, RecoveryPoint>;

/// Durably copies a journal's entries to their segments. It writes exact bytes, and never makes or
/// cuts a file, so it can be repeated after a crash at any point.
Task<Result<void>> replay_journal(ShardContext& shard, std::string path, bool direct,
                                  JournalState state, const ReplayTargets& targets,
                                  const RecoveryPoints& points);

}  // namespace millrace
