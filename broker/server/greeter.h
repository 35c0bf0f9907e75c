#pragma once

#include <list>
#include <memory>
#include <string>

#include "broker/server/door.h"
#include "core/runtime/semaphore.h"

namespace millrace {

class TlsSocket;

/// Takes one shard's new connections through TLS and SASL, in bounded time and memory. When more
/// come than it can take, the newest go first, since their clients are still waiting.
class Greeter {
 public:
  Greeter(ShardContext& shard, const Settings& settings);

  /// Puts TLS around `socket` if the door has it. Yields the principal. An error is for the log,
  /// and kClosed if the client has simply left.
  Task<Result<std::string>> greet(std::unique_ptr<Socket>& socket, const Door& door);

  /// To be called about once a second.
  void check_progress(Instant now);

  void dismiss_all();

 private:
  struct Newcomer {
    Socket& socket;
    Instant arrived_at;
    Instant has_turn_since = kNever;  ///< While its TLS handshake is under way.
    Semaphore::Patience patience{};   ///< It ends when the newcomer is dismissed.
  };

  Task<Result<std::string>> identify(Newcomer& newcomer, TlsSocket* tls, const Door& door);
  Task<Result<void>> secure(Newcomer& newcomer, TlsSocket& tls, TlsContext& context);
  static void dismiss(Newcomer& newcomer);

  ShardContext& shard_;
  const Duration time_max_;
  Semaphore tls_turns_;
  Semaphore hashing_turn_;
  std::list<Newcomer> newcomers_;
};

}  // namespace millrace
