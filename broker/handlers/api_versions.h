#pragma once

#include <cstdint>

#include "broker/protocol/writer.h"

namespace millrace {

/// Appends the reply to an ApiVersions of any version. A client that is newer than the broker gets
/// the list too, in version 0, and asks again.
void write_api_versions(protocol::Writer& writer, int16_t version, int32_t correlation_id);

}  // namespace millrace
