#pragma once

#include <deque>

#include "broker/metrics/exposition.h"
#include "broker/metrics/pulse.h"
#include "broker/server/door.h"
#include "core/base/link_board.h"

// The metrics that any thread but a shard's can read at any time.

namespace millrace {

void write_shards(Exposition& page, Shards shards, const std::deque<Pulse>& pulses);
void write_links(Exposition& page, const LinkBoard& links);
void write_doors(Exposition& page, const Doors& doors);

}  // namespace millrace
