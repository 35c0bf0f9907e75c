#pragma once

#include <string>
#include <string_view>

#include "core/io/disk.h"

namespace millrace {

constexpr size_t kSmallFileBytesMax = 256 * kMiB;

std::string join_path(std::string_view directory, std::string_view name);
std::string parent_of(std::string_view path);
std::string_view last_name_of(std::string_view path);

Task<Result<uint64_t>> file_size(Disk& disk, std::string path);

/// The whole of a file. kNotFound if it is missing.
Task<Result<std::string>> read_file(Disk& disk, std::string path,
                                    size_t bytes_max = kSmallFileBytesMax);

/// Makes the file hold `contents`, and syncs it, but not its directory. kNoSpace on a full disk.
Task<Result<void>> write_file(Disk& disk, std::string path, std::string contents);

/// Durably replaces a file: a power cut leaves the old contents or the new, and perhaps a ".tmp".
Task<Result<void>> replace_file(Disk& disk, std::string path, std::string contents);

/// Durably makes `path` and its missing parents.
Task<Result<void>> make_directories(Disk& disk, std::string path);

Task<Result<void>> remove_if_present(Disk& disk, std::string path);

/// Removes a directory and the files in it. The caller syncs the parent.
Task<Result<void>> remove_directory_and_files(Disk& disk, std::string path);

}  // namespace millrace
