#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/ids.h"

namespace millrace {

constexpr std::string_view kLogStartFile = "log-start-offset-checkpoint";

/// Reads one of Kafka's "*-offset-checkpoint" files: an offset by the name of each partition's
/// folder. None if it is malformed.
std::optional<std::map<std::string, Offset>> parse_offset_checkpoint(std::string_view file);

/// Reads a partition's "leader-epoch-checkpoint", as far as it is well formed.
std::optional<LeaderEpoch> largest_checkpointed_epoch(std::string_view file);

}  // namespace millrace
