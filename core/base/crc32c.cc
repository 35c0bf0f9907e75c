#include "core/base/crc32c.h"

#include <isa-l/crc.h>

#include <climits>

#include "core/base/assert.h"

namespace millrace {

uint32_t crc32c(Bytes bytes, uint32_t so_far) {
  MR_ASSERT(bytes.size() <= INT_MAX);
  auto* data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
  return ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~so_far);
}

}  // namespace millrace
