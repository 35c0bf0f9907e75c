#pragma once

#include <optional>
#include <string>

#include "engine/inspect/log_audit.h"

namespace millrace {

struct AuditedFile {
  std::string path;
  Offset base;
  std::optional<Offset> next;  ///< The base of the segment after it.
  bool is_loose = false;       ///< It has neither a base of its own nor indexes.
};

/// Adds the next segment to `audit`, with what is wrong with it.
Task<Result<void>> audit_segment(ShardContext& shard, const AuditedFile& file,
                                 const InspectOptions& options, LogAudit& audit);

}  // namespace millrace
