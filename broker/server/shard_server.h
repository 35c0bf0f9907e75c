#pragma once

#include <chrono>
#include <list>
#include <string>

#include "broker/handlers/fetch_session.h"
#include "broker/server/connection.h"
#include "broker/server/door.h"
#include "broker/server/greeter.h"
#include "core/runtime/gate.h"
#include "core/runtime/signal.h"

namespace millrace {

/// One shard's connections, and what they share. Its coroutines run on that shard.
class ShardServer {
 public:
  /// How long stop() lets clients take to read their last replies.
  static constexpr std::chrono::seconds kStopGrace{2};

  explicit ShardServer(Session pattern);

  /// Finishes when the connection is closed.
  Task<> serve(Accepted accepted, Door& door);

  /// Finishes when every connection is closed. No serve() may follow.
  Task<> stop();

 private:
  Task<> converse(std::unique_ptr<Socket> socket, Door& door, std::string principal);
  Task<> watch_progress();
  void evict_hoarders();

  Session session_;  ///< The pattern for each connection's.
  ConnectionCommons commons_;
  FetchSessionPool fetch_sessions_;
  Greeter greeter_;
  std::list<Connection> connections_;
  size_t open_count_ = 0;
  bool stopping_ = false;
  Signal emptied_;
  Gate watching_;
};

}  // namespace millrace
