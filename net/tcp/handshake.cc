#include "net/tcp/handshake.h"

#include <array>
#include <span>
#include <utility>

#include "core/base/binary.h"
#include "net/hmac.h"
#include "net/tcp/message_reader.h"

namespace millrace {
namespace {

constexpr std::string_view kDialerRole = "dialer";
constexpr std::string_view kListenerRole = "listener";

/// The numbers are on the wire.
enum class Refusal : uint8_t {
  kNone = 0,
  kUnreadable = 1,
  kOtherCluster = 2,
  kDialerHasNoSecret = 3,
  kListenerHasNoSecret = 4,
  kOtherSecret = 5,
  kOtherNode = 6,
  kNoSuchShard = 7,
};

struct Hello {
  std::string cluster;
  NodeId from;
  NodeId to;
  ShardId shard;
  bool has_secret = false;
  std::string nonce;
};

/// Each of the three records after the hello.
struct Answer {
  Refusal refusal = Refusal::kNone;
  std::string token;  ///< A nonce or a proof.
};

/// In words that are true on both sides.
Error explain(Refusal refusal) {
  const auto denied = [](std::string_view cause) {
    return make_error(ErrorCode::kPermissionDenied, "{}; give every node the same cluster.secret",
                      cause);
  };
  switch (refusal) {
    case Refusal::kOtherCluster:
      return {ErrorCode::kPermissionDenied,
              "the two nodes are of different clusters; check --zookeeper and --peer-listen"};
    case Refusal::kDialerHasNoSecret:
      return denied("the listening node has a secret and the connecting node has none");
    case Refusal::kListenerHasNoSecret:
      return denied("the connecting node has a secret and the listening node has none");
    case Refusal::kOtherSecret:
      return denied("the two nodes have different secrets");
    case Refusal::kOtherNode:
      return {ErrorCode::kNotFound, "the listening node is not the one that was asked for"};
    case Refusal::kNoSuchShard:
      return {ErrorCode::kNotFound, "the listening node lacks the shard that was asked for"};
    default:
      return {ErrorCode::kUnsupported,
              "it does not speak the protocol between Millrace's nodes; check that nodes, and only "
              "nodes, use the address of --peer-listen"};
  }
}

std::string encode(const Hello& hello) {
  BinaryWriter writer(kHandshakeMagic, kHandshakeVersion);
  writer.put_text(hello.cluster);
  writer.put(hello.from.value);
  writer.put(hello.to.value);
  writer.put(hello.shard.value);
  writer.put(static_cast<uint8_t>(hello.has_secret));
  writer.put_text(hello.nonce);
  return std::move(writer).finish();
}

std::string encode(const Answer& answer) {
  BinaryWriter writer(kHandshakeMagic, kHandshakeVersion);
  writer.put(static_cast<uint8_t>(answer.refusal));
  writer.put_text(answer.token);
  return std::move(writer).finish();
}

void decode(BinaryReader& reader, Hello& hello) {
  hello.cluster = reader.get_text();
  hello.from = {reader.get<int32_t>()};
  hello.to = {reader.get<int32_t>()};
  hello.shard = {reader.get<uint32_t>()};
  hello.has_secret = reader.get<uint8_t>() != 0;
  hello.nonce = reader.get_text();
}

void decode(BinaryReader& reader, Answer& answer) {
  answer.refusal = static_cast<Refusal>(reader.get<uint8_t>());
  answer.token = reader.get_text();
}

template <class Record>
Task<Result<void>> send_record(Socket& socket, const Record& record) {
  const std::string bytes = encode(record);
  std::array<std::byte, kMessagePrefixBytes> prefix{};
  store_big_endian(prefix.data(), static_cast<uint32_t>(bytes.size()));
  const std::array<Bytes, 2> parts{prefix, as_bytes(bytes)};
  co_return co_await socket.send(parts, false);
}

template <class Record>
Task<Result<Record>> receive_record(Socket& socket) {
  std::array<std::byte, kHandshakeRecordBytesMax> space{};
  const MutableBytes prefix = std::span(space).first(kMessagePrefixBytes);
  MR_CO_TRY(co_await receive_exactly(socket, prefix));
  const size_t length = load_big_endian<uint32_t>(prefix.data());
  if (length > space.size()) {
    co_return explain(Refusal::kUnreadable);
  }
  const MutableBytes bytes = std::span(space).first(length);
  MR_CO_TRY(co_await receive_exactly(socket, bytes));

  auto reader = BinaryReader::open(as_text(bytes), kHandshakeMagic, kHandshakeVersion);
  if (reader.failed_with(ErrorCode::kUnsupported)) {
    co_return make_error(ErrorCode::kUnsupported, "{}; run the same release on every node",
                         reader.error().message);
  }
  Record record;
  if (reader) {
    decode(*reader, record);
  }
  if (!reader || !reader->ok() || !reader->at_end()) {
    co_return explain(Refusal::kUnreadable);
  }
  co_return std::move(record);
}

/// Sends `record`, and yields the answer unless that is a refusal.
template <class Record>
Task<Result<Answer>> ask(Socket& socket, const Record& record) {
  MR_CO_TRY(co_await send_record(socket, record));
  Result<Answer> answer = co_await receive_record<Answer>(socket);
  if (answer && answer->refusal != Refusal::kNone) {
    co_return explain(answer->refusal);
  }
  co_return std::move(answer);
}

/// Tells the dialer, if it still listens. The refusal stands either way.
Task<Error> refuse(Socket& socket, Refusal refusal) {
  const Answer answer{.refusal = refusal};
  [[maybe_unused]] const Result<void> told = co_await send_record(socket, answer);
  co_return explain(refusal);
}

std::string proof(std::string_view secret, std::string_view role, const Hello& hello,
                  const Answer& challenge) {
  if (secret.empty()) {
    return {};
  }
  return hmac_sha256(secret, std::string(role) + encode(hello) + encode(challenge));
}

Refusal check_membership(const Hello& hello, const Credentials& self) {
  if (hello.cluster != self.cluster) {
    return Refusal::kOtherCluster;
  }
  if (hello.has_secret == self.secret.empty()) {
    return hello.has_secret ? Refusal::kListenerHasNoSecret : Refusal::kDialerHasNoSecret;
  }
  return Refusal::kNone;
}

Refusal check_destination(const Hello& hello, const Credentials& self) {
  if (hello.to != self.node) {
    return Refusal::kOtherNode;
  }
  return hello.shard.value < self.shard_count ? Refusal::kNone : Refusal::kNoSuchShard;
}

}  // namespace

Task<Result<void>> introduce(Socket& socket, const Credentials& self, Random& random, NodeId node,
                             ShardId shard) {
  const Hello hello{.cluster = self.cluster,
                    .from = self.node,
                    .to = node,
                    .shard = shard,
                    .has_secret = !self.secret.empty(),
                    .nonce = fresh_nonce(random)};
  const Result<Answer> challenge = co_await ask(socket, hello);
  MR_CO_TRY(challenge);
  const Answer response{.token = proof(self.secret, kDialerRole, hello, *challenge)};
  const Result<Answer> verdict = co_await ask(socket, response);
  MR_CO_TRY(verdict);
  if (!same_secret(verdict->token, proof(self.secret, kListenerRole, hello, *challenge))) {
    co_return explain(Refusal::kOtherSecret);
  }
  co_return Result<void>{};
}

Task<Result<Admission>> admit(Socket& socket, const Credentials& self, Random& random) {
  const Result<Hello> hello = co_await receive_record<Hello>(socket);
  if (hello.failed_with(ErrorCode::kUnsupported)) {
    co_await refuse(socket, Refusal::kUnreadable);  // Which shows the dialer our version.
  }
  MR_CO_TRY(hello);
  if (const Refusal refusal = check_membership(*hello, self); refusal != Refusal::kNone) {
    co_return co_await refuse(socket, refusal);
  }

  const Answer challenge{.token = fresh_nonce(random)};
  const Result<Answer> response = co_await ask(socket, challenge);
  MR_CO_TRY(response);
  if (!same_secret(response->token, proof(self.secret, kDialerRole, *hello, challenge))) {
    co_return co_await refuse(socket, Refusal::kOtherSecret);
  }
  if (const Refusal refusal = check_destination(*hello, self); refusal != Refusal::kNone) {
    co_return co_await refuse(socket, refusal);
  }

  const Answer verdict{.token = proof(self.secret, kListenerRole, *hello, challenge)};
  MR_CO_TRY(co_await send_record(socket, verdict));
  co_return Admission{.peer = hello->from, .shard = hello->shard};
}

}  // namespace millrace
