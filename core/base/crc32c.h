#pragma once

#include <cstdint>

#include "core/base/bytes.h"

namespace millrace {

/// CRC-32C (Castagnoli). Pass the checksum of the bytes before as `so_far` to go on from them.
uint32_t crc32c(Bytes bytes, uint32_t so_far = 0);

}  // namespace millrace
