#include "broker/server/greeter.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "broker/server/login.h"
#include "net/tls/tls_socket.h"

namespace millrace {
namespace {

/// A TLS handshake may take this long before one that waits has it dismissed.
constexpr std::chrono::seconds kTlsTurnTimeMax{2};

/// They get an eighth of the budget. OpenSSL believes the size that a hello announces.
size_t tls_turns_for(size_t budget) {
  constexpr size_t kHandshakeMemoryBytes = 192 * kKiB;
  constexpr size_t kTurnsMax = 256;
  return std::min(budget / 8 / kHandshakeMemoryBytes, kTurnsMax);
}

/// With the two small blocks that each waits with, the sessions leave a ninth of the budget for the
/// work.
Result<void> check_room_for_tls(const BufferPool& buffers) {
  const size_t share = buffers.budget() / 3 * 2;
  if (buffers.charged() + TlsSocket::kSessionBytes <= share) {
    return {};
  }
  return make_error(ErrorCode::kTooLarge,
                    "its shard has memory for only {} TLS connections; raise --memory",
                    share / TlsSocket::kSessionBytes);
}

}  // namespace

Greeter::Greeter(ShardContext& shard, const Settings& settings)
    : shard_(shard),
      time_max_(settings.milliseconds(Setting::kHandshakeTimeoutMs)),
      tls_turns_(shard.scheduler, tls_turns_for(shard.buffers.budget())),
      hashing_turn_(shard.scheduler, 1) {}

Task<Result<std::string>> Greeter::greet(std::unique_ptr<Socket>& socket, const Door& door) {
  TlsSocket* const tls = door.tls ? &TlsSocket::wrap(shard_, socket) : nullptr;
  const auto newcomer = newcomers_.insert(newcomers_.end(), {*socket, shard_.clock.now()});
  Result<std::string> principal = co_await identify(*newcomer, tls, door);
  if (newcomer->patience.has_ended()) {
    principal = make_error(ErrorCode::kTimedOut,
                           "it did not get through {} within connections.handshake.timeout.ms, or "
                           "stalled while others waited",
                           name_of(door.protocol));
  }
  newcomers_.erase(newcomer);
  co_return principal;
}

Task<Result<std::string>> Greeter::identify(Newcomer& newcomer, TlsSocket* tls, const Door& door) {
  std::string name;
  if (tls != nullptr) {
    MR_CO_TRY(co_await secure(newcomer, *tls, *door.tls));
    name = tls->session().peer_subject();
  }
  if (uses_sasl(door.protocol)) {
    const HashingTurn turn{hashing_turn_, newcomer.patience};
    Result<std::string> user = co_await log_in(shard_, newcomer.socket, door, turn);
    MR_CO_TRY(user);
    name = std::move(*user);
  }
  co_return "User:" + (name.empty() ? "ANONYMOUS" : name);
}

Task<Result<void>> Greeter::secure(Newcomer& newcomer, TlsSocket& tls, TlsContext& context) {
  MR_CO_TRY(co_await tls.await_peer());
  const Semaphore::Permit turn =
      co_await tls_turns_.acquire(1, Semaphore::Line::kNewestFirst, &newcomer.patience);
  if (!turn) {
    co_return Error{ErrorCode::kClosed, "the TLS handshake was given up"};
  }
  MR_CO_TRY(check_room_for_tls(shard_.buffers));
  newcomer.has_turn_since = shard_.clock.now();
  Result<void> outcome = co_await tls.handshake(context);
  newcomer.has_turn_since = kNever;
  co_return outcome;
}

void Greeter::check_progress(Instant now) {
  // While there is computing to do, the delay may be our own.
  const bool hurries = tls_turns_.is_awaited() && !shard_.offload.is_behind();
  for (Newcomer& newcomer : newcomers_) {
    if (newcomer.arrived_at <= now - time_max_ ||
        (hurries && newcomer.has_turn_since <= now - kTlsTurnTimeMax)) {
      dismiss(newcomer);
    }
  }
}

void Greeter::dismiss_all() {
  std::ranges::for_each(newcomers_, dismiss);
}

void Greeter::dismiss(Newcomer& newcomer) {
  if (!newcomer.patience.has_ended()) {
    newcomer.patience.end();
    newcomer.socket.shutdown();
  }
}

}  // namespace millrace
