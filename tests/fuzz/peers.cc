// What nodes send each other, and leave for each other in ZooKeeper. The first byte picks the
// parser.

#include <algorithm>
#include <string>
#include <vector>

#include "engine/api/users.h"
#include "engine/cluster/records.h"
#include "engine/replication/wire.h"
#include "net/link/notes.h"
#include "net/tcp/handshake.h"
#include "net/tcp/message_reader.h"
#include "net/transport.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/targets.h"

namespace millrace::fuzz {
namespace {

/// Yields a stream in pieces, and forgets what it is sent.
class ScriptedSocket final : public Socket {
 public:
  ScriptedSocket(std::string_view stream, size_t piece_bytes)
      : stream_(as_bytes(stream)), piece_bytes_(piece_bytes) {}

  Task<Result<size_t>> receive(MutableBytes into) override {
    MR_ASSERT(!into.empty());
    const Bytes piece = stream_.take(std::min(into.size(), piece_bytes_));
    copy_bytes(piece, into);
    co_return piece.size();
  }
  Task<Result<void>> send(std::span<const Bytes>, bool) override { co_return Result<void>{}; }
  Task<Result<void>> send_file(File&, uint64_t, size_t) override { co_return Result<void>{}; }
  void shutdown() override {}
  [[nodiscard]] Accepted release() override { return {}; }
  [[nodiscard]] Endpoint local() const override { return {}; }
  [[nodiscard]] Endpoint peer() const override { return {}; }

 private:
  Input stream_;
  size_t piece_bytes_;
};

/// Each piece is the fields of a record. A peer that has only these cannot prove a secret.
void check_handshake(Input input) {
  const uint8_t flags = input.byte();
  const bool has_secret = (flags & 1) != 0;
  const bool is_unframed = (flags & 2) != 0;
  const auto version = static_cast<uint16_t>(kHandshakeVersion + (flags >> 7));
  const size_t piece_bytes = input.byte() + 1;
  std::string stream(is_unframed ? as_text(input.rest()) : "");
  while (!input.empty()) {
    append_framed(stream, sealed(kHandshakeMagic, version, input.piece()));
  }

  const Credentials self{
      .cluster = "c", .node = {1}, .shard_count = 2, .secret = has_secret ? "secret" : ""};
  sim::SeededRandom random(1);
  sim::SimRuntime& runtime = shared_simulation().runtime;
  ScriptedSocket from_dialer(stream, piece_bytes);
  const Result<Admission> admitted = runtime.block_on(admit(from_dialer, self, random));
  MR_ASSERT(!admitted || (!has_secret && admitted->shard.value < self.shard_count));
  ScriptedSocket from_listener(stream, piece_bytes);
  const Result<void> introduced = runtime.block_on(introduce(from_listener, self, random, {2}, {}));
  MR_ASSERT(!introduced || !has_secret);
}

Task<> compare_messages(Socket& socket, BufferPool& buffers, std::string_view stream) {
  MessageReader reader(socket, buffers);
  std::vector<std::pair<Buffer, std::string_view>> held;
  for (BinaryReader model(as_bytes(stream));;) {
    const std::string_view expected = model.get_text();
    const Result<Buffer> message = co_await reader.next();
    MR_ASSERT(message.has_value() == !expected.empty());
    if (!message) {
      break;
    }
    MR_ASSERT(as_text(message->bytes()) == expected);
    // The reader reuses a block that nobody holds, and must not touch any other.
    if (expected.size() % 2 == 1) {
      held.emplace_back(*message, expected);
    }
  }
  for (const auto& [message, expected] : held) {
    MR_ASSERT(as_text(message.bytes()) == expected);
  }
}

/// The input holds only the lengths, since the large messages would not fit in it.
void check_message_reader(Input input) {
  constexpr size_t kLengthMax = 128 * kKiB;
  static const std::string filler = sim::SeededRandom(1).bytes(2 * kLengthMax);
  const size_t piece_bytes = input.number<uint16_t>() + 1;
  const size_t missing = input.byte();
  std::string stream;
  while (!input.empty() && stream.size() < kLengthMax) {
    const auto length = input.number<uint32_t>();
    if (length > Channel::kMessageBytesMax) {
      append_big_endian(stream, length);
    } else {
      append_framed(stream, as_bytes(filler).subspan(stream.size(), length % kLengthMax));
    }
  }
  stream.resize(stream.size() - std::min(missing, stream.size()));
  ScriptedSocket socket(stream, piece_bytes + stream.size() / 256);
  sim::SimRuntime& runtime = shared_simulation().runtime;
  runtime.block_on(compare_messages(socket, runtime.shard().buffers, stream));
}

template <class Header, class Entry>
void check_replication_message(Bytes message) {
  BinaryReader reader(message);
  std::string written;
  put_part(written, get_part<Header>(reader));
  while (!reader.at_end()) {
    put_part(written, get_part<Entry>(reader));
  }
  MR_ASSERT(reader.ok() ? written == as_text(message) : written.size() > message.size());
}

void check_offer(Bytes note) {
  BinaryReader reader(note);
  const SessionOffer offer = SessionOffer::decode(reader);
  MR_ASSERT(!reader.ok() || as_text(note).starts_with(offer.encode()));
}

/// A map is written in order and without repeats, so only the second round must change nothing.
template <class Record>
void check_cluster_record(Bytes fields) {
  const ExactBytes value = sealed(Record::kMagic, kRecordVersion, fields);
  if (const Result<Record> record = decode_record<Record>(as_text(value))) {
    const std::string written = encode_record(*record);
    MR_ASSERT(written == as_text(value) ||
              (std::same_as<Record, TopicEntry> && written.size() <= value.size()));
    MR_ASSERT(encode_record(decode_record<Record>(written).value()) == written);
  }
}

constexpr void (*kPeerChecks[])(Bytes) = {
    [](Bytes bytes) { check_handshake(Input(bytes)); },
    [](Bytes bytes) { check_message_reader(Input(bytes)); },
    check_replication_message<FetchHeader, FetchEntry>,
    check_replication_message<ReplyHeader, ReplyEntry>,
    check_offer,
    check_cluster_record<Registration>,
    check_cluster_record<StartMark>,
    check_cluster_record<ControllerClaim>,
    check_cluster_record<TopicEntry>,
    check_cluster_record<PartitionState>,
    check_cluster_record<Tombstone>,
    check_cluster_record<User>,
};

}  // namespace

void fuzz_peers(Bytes bytes) {
  Input input(bytes);
  const auto check = kPeerChecks[input.byte() % std::size(kPeerChecks)];
  check(input.rest());
}

}  // namespace millrace::fuzz
