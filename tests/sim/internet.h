#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/io/network.h"
#include "core/runtime/signal.h"

namespace millrace::sim {

class SimListener;

/// One direction of a connection.
struct Stream {
  static constexpr size_t kCapacityBytes = 64 * kKiB;

  std::string bytes;  ///< Sent and not yet received.
  bool ended = false;
  Signal* sender = nullptr;  ///< Set while a socket owns that end.
  Signal* receiver = nullptr;

  void notify() const {
    for (Signal* const signal : {sender, receiver}) {
      if (signal != nullptr) {
        signal->notify();
      }
    }
  }
};

/// One side's view of a connection.
struct Link {
  Endpoint local;
  Endpoint peer;
  std::shared_ptr<Stream> incoming;
  std::shared_ptr<Stream> outgoing;

  void end() const {
    incoming->ended = outgoing->ended = true;
    incoming->notify();
    outgoing->notify();
  }
};

/// What all the SimNetworks of a World share.
struct Internet {
  std::vector<SimListener*> listeners;
  std::map<Accepted, Link> unadopted;
  int connections_made = 0;
  uint16_t last_port = 0;
};

}  // namespace millrace::sim
