#pragma once

#include <string>

#include "core/base/ids.h"
#include "core/io/disk.h"

// Changes to a partition's set of segments. Files are unlinked or renamed, and never
// reused, so that bytes which are being spliced stay what they were.

namespace millrace {

/// Ends the PairedName of a draft that is committed to replacing a run of segments.
constexpr std::string_view kSwapSuffix = ".swap";

/// Removes the files of the segments whose base is in [from, to), and what Kafka kept beside them.
/// The caller syncs the directory.
Task<Result<void>> remove_segments(Disk& disk, std::string directory, Offset from, Offset to);

/// Durably commits to replacing the segments in [base, end) with the drafts of `base`, which must
/// be synced, names and all. The current files stay as they are until finish_swap().
Task<Result<void>> commit_swap(Disk& disk, std::string directory, Offset base, Offset end);

/// Can be repeated after a crash at any point.
Task<Result<void>> finish_swap(Disk& disk, std::string directory, Offset base, Offset end);

/// Finishes a swap that was committed, and removes all other drafts.
Task<Result<void>> settle_drafts(Disk& disk, std::string directory);

/// Whether settle_drafts() has anything to do with a file of this name.
bool is_draft_or_swap(std::string_view name);

}  // namespace millrace
