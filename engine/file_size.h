#pragma once

#include <string>

#include "core/io/disk.h"

namespace millrace {

inline Task<Result<uint64_t>> file_size(Disk& disk, std::string path) {
  const OpenOptions options{.mode = OpenMode::kRead};
  const auto file = co_await disk.open(std::move(path), options);
  MR_CO_TRY(file);
  co_return co_await (*file)->size();
}

}  // namespace millrace
