#pragma once

#include <span>

#include "engine/controller/folders.h"

namespace millrace {

/// Logs what a start has left for the user to see to, with one line for each matter.
void report_start(const Logger& logger, const Directories& directories,
                  std::span<const PlacedTopic> topics);

}  // namespace millrace
