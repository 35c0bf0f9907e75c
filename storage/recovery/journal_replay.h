#pragma once

#include <map>
#include <string>

#include "core/io/shard_context.h"
#include "storage/journal/journal.h"

namespace millrace {

struct ReplayTarget {
  std::string directory;
  Offset synced_segment;     ///< That of the recovery point.
  uint64_t synced_size = 0;  ///< A shorter file is damaged, and replay would hide that.
};

/// The replicas that exist now. Entries for any other are skipped.
using ReplayTargets = std::map<ReplicaId, ReplayTarget>;

/// Durably copies a journal's entries to their segments. It writes exact bytes, and never makes or
/// cuts a file, so it can be repeated after a crash at any point.
Task<Result<void>> replay_journal(ShardContext& shard, std::string path, bool direct,
                                  JournalState state, const ReplayTargets& targets);

}  // namespace millrace
