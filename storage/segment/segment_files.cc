#include "storage/segment/segment_files.h"

#include <algorithm>
#include <array>

#include "storage/segment/segment_check.h"

namespace millrace {
namespace {

bool belongs_to_a_segment(std::string_view suffix) {
  constexpr std::array<std::string_view, 5> kSuffixes{kLogSuffix, kOffsetIndexSuffix,
                                                      kTimeIndexSuffix, ".txnindex", ".snapshot"};
  return std::ranges::find(kSuffixes, suffix) != kSuffixes.end();
}

}  // namespace

Task<Result<void>> remove_segments(Disk& disk, std::string directory, Offset from, Offset to) {
  const auto entries = co_await disk.list(directory);
  MR_CO_TRY(entries);
  for (const DirectoryEntry& entry : *entries) {
    const std::optional<NumberedName> name = NumberedName::parse(entry.name);
    if (name && from.value <= name->number && name->number < to.value &&
        belongs_to_a_segment(name->rest)) {
      const std::string path = join_path(directory, entry.name);
      MR_CO_TRY(co_await remove_if_present(disk, path));
    }
  }
  co_return Result<void>{};
}

Task<Result<void>> commit_swap(Disk& disk, std::string directory, Offset base, Offset end) {
  const std::string draft = segment_path(directory, base, kLogSuffix, Edition::kDraft);
  const std::string swap = PairedName{base, end.value}.path(directory, kSwapSuffix);
  MR_CO_TRY(co_await disk.rename(draft, swap));
  co_return co_await disk.sync_directory(directory);
}

Task<Result<void>> finish_swap(Disk& disk, std::string directory, Offset base, Offset end) {
  const Offset after_base = base + 1;
  MR_CO_TRY(co_await remove_segments(disk, directory, after_base, end));
  MR_CO_TRY(co_await install_index_drafts(disk, directory, base));
  MR_CO_TRY(co_await disk.sync_directory(directory));  // Before the record of the swap goes.

  const std::string swap = PairedName{base, end.value}.path(directory, kSwapSuffix);
  const std::string current = segment_path(directory, base, kLogSuffix);
  MR_CO_TRY(co_await disk.rename(swap, current));
  co_return co_await disk.sync_directory(directory);
}

Task<Result<void>> settle_drafts(Disk& disk, std::string directory) {
  // A killed process may have committed without syncing that.
  MR_CO_TRY(co_await disk.sync_directory(directory));
  const auto entries = co_await disk.list(directory);
  MR_CO_TRY(entries);
  for (const DirectoryEntry& entry : *entries) {
    if (const std::optional<PairedName> swap = PairedName::parse(entry.name, kSwapSuffix)) {
      const Offset end{swap->second};
      MR_CO_TRY(co_await finish_swap(disk, directory, swap->base, end));
    }
  }
  for (const DirectoryEntry& entry : *entries) {
    if (entry.name.ends_with(kDraftSuffix)) {
      const std::string path = join_path(directory, entry.name);
      MR_CO_TRY(co_await remove_if_present(disk, path));
    }
  }
  co_return Result<void>{};
}

bool is_draft_or_swap(std::string_view name) {
  return name.ends_with(kDraftSuffix) || name.ends_with(kSwapSuffix);
}

}  // namespace millrace
