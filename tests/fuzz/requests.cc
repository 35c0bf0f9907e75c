// What clients send and are sent, without a broker. The first byte picks the parser.

#include <string>

#include "broker/auth/scram.h"
#include "broker/group/group_records.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/message_codecs.h"
#include "tests/fuzz/targets.h"

namespace millrace::fuzz {
namespace {

/// Writing drops tags and padded varints, so only the second round must change nothing.
void check_recoding(Recode recode, Bytes frame, int16_t version) {
  ExactBytes original = exact_copy(frame);
  if (std::optional<ExactBytes> written = recode(original, version)) {
    MR_ASSERT(written->size() <= frame.size());
    MR_ASSERT(recode(*written, version) == written);
    MR_ASSERT(!recode(MutableBytes(*written).first(written->size() - 1), version));
  }
}

/// Both start with a key and a version, which only a request has on the wire.
void check_message(Bytes bytes, bool is_request) {
  Input input(bytes);
  const MessageCodec* const codec = find_message_codec(input.number<int16_t>());
  const auto version = input.number<int16_t>();
  if (codec != nullptr && codec->api.has(version)) {
    check_recoding(is_request ? codec->request : codec->response, is_request ? bytes : input.rest(),
                   version);
  }
}

/// So that one file of the corpus can hold a message of every type.
void check_messages(Input input) {
  const bool are_requests = input.byte() % 2 == 0;
  while (!input.empty()) {
    check_message(input.piece(), are_requests);
  }
}

void check_scram_server(Mechanism mechanism, std::string_view first, std::string_view second) {
  ScramServer server;
  const Result<std::string> user = server.read_first(first);
  if (!user) {
    return;
  }
  MR_ASSERT(!user->empty() && user->size() < first.size());
  MR_ASSERT(ScramServer().read_first(ScramClient(mechanism, *user, "nonce").first()) == *user);

  const std::string key(digest_bytes(mechanism), 'k');  // No proof hashes to this.
  const std::string challenge = server.challenge({mechanism, kIterationsMin, "salt", key, key}, "");
  MR_ASSERT(challenge.starts_with("r=") && !server.verify(second));
}

void check_scram_client(Mechanism mechanism, std::string_view challenge, std::string_view last) {
  // The client reads every field before it compares the nonce, so one that the challenge is too
  // short to hold spares us PBKDF2.
  ScramClient client(mechanism, "user", std::string(challenge.size() + 1, 'n'));
  MR_ASSERT(!client.answer(challenge, "password"));

  static const ScramClient answered = [] {
    ScramClient once(Mechanism::kScramSha256, "user", "abc");
    MR_ASSERT(once.answer("r=YWJj,s=c2FsdA==,i=4096", "password"));
    return once;
  }();
  MR_ASSERT(!answered.verify(last));
}

void check_scram(Input input) {
  const auto mechanism = input.byte() % 2 == 0 ? Mechanism::kScramSha256 : Mechanism::kScramSha512;
  const ExactBytes first = input.piece();
  const std::string_view second = as_text(input.rest());
  check_scram_server(mechanism, as_text(first), second);
  check_scram_client(mechanism, as_text(first), second);
}

void check_group_record(Input input) {
  constexpr int32_t kPartitions = 50;
  const ExactBytes key = input.piece();
  const auto decoded =
      decode_group_record(key, input.empty() ? std::nullopt : std::optional(input.rest()));
  if (!decoded || !*decoded) {
    return;
  }
  const GroupRecord& record = **decoded;
  const int32_t partition = offsets_partition_of(record.group, kPartitions);
  MR_ASSERT(partition >= 0 && partition < kPartitions);

  protocol::Writer key_writer;
  protocol::Writer value_writer;
  std::optional<Bytes> value;
  if (const auto* const offset = std::get_if<OffsetRecord>(&record.change)) {
    encode_key(key_writer, record.group, offset->place);
    if (offset->value) {
      value = as_bytes(encode_value(value_writer, *offset->value));
    }
  } else {
    encode_key(key_writer, record.group);
    if (const std::optional<GroupState>& state = std::get<StateRecord>(record.change).value) {
      value = as_bytes(encode_value(value_writer, *state));
    }
  }
  const auto again = decode_group_record(key_writer.bytes(), value);
  MR_ASSERT(again && *again == record);
}

void check_subscription(std::string_view subscription) {
  const GroupState group{.protocol_type = "consumer",
                         .members = {{.subscription = std::string(subscription)}}};
  if (const auto topics = subscribed_topics(group)) {
    for (const std::string& topic : *topics) {
      MR_ASSERT(subscription.find(topic) != std::string_view::npos);
    }
  }
}

}  // namespace

void fuzz_requests(Bytes bytes) {
  Input input(bytes);
  switch (input.byte()) {
    case 0:
      return check_scram(input);
    case 1:
      return check_group_record(input);
    case 2:
      return check_subscription(as_text(input.rest()));
    case 3:
      return check_message(input.rest(), false);
    case UINT8_MAX:
      return check_messages(input);
    default:
      return check_message(input.rest(), true);
  }
}

}  // namespace millrace::fuzz
