#pragma once

#include <map>
#include <string>

#include "core/io/shard_context.h"
#include "storage/journal/journal_reader.h"
#include "storage/log/recovery_point.h"

namespace millrace {

/// The directory of each replica that exists now. Entries for any other are skipped.
using ReplayTargets = std::map<ReplicaId, std::string>;

/// For each log that a journal names, how far it shows it to have been durable.
using JournalMarks = std::map<ReplicaId, FilePlace>;

/// Durably copies a journal's entries to their segments, from each log's point on. It writes exact
/// bytes, and never makes or cuts a segment, so it can be repeated after a crash at any point.
/// Bytes whose segment is missing or damaged are kept beside it.
///
/// kCorrupt if the journal itself is damaged, unless `damage` says otherwise.
Task<Result<JournalMarks>> replay_journal(ShardContext& shard, std::string path, bool direct,
                                          JournalState state, const ReplayTargets& targets,
                                          const RecoveryPoints& points, JournalDamage damage);

}  // namespace millrace
