#pragma once

#include "bench/report/document.h"

namespace millrace::bench {

/// The host, its drives, and the broker.
Notes describe_setup(const Setup& setup, std::span<const DriveUse> drives,
                     std::string_view durability);

/// The set-up, each trial's median run with its context, and the warnings. There must be a run.
Document document_of(const Report& report);

}  // namespace millrace::bench
