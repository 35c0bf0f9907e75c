#pragma once

#include <string>

#include "broker/server/door.h"

namespace millrace {

/// Serves a new connection of a SASL listener until it has logged in, and yields the user's name.
/// It knows ApiVersions and SASL's two requests, and no other. It receives nothing beyond them, and
/// has no deadline: the socket's shutdown() ends it.
///
/// An error is for the log, and kClosed if the client has simply left.
Task<Result<std::string>> log_in(ShardContext& shard, Socket& socket, const Door& door,
                                 HashingTurn turn);

}  // namespace millrace
