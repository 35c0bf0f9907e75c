#include <gtest/gtest.h>

#include <string>

#include "broker/protocol/frames.h"
#include "tests/sim/seeded_random.h"
#include "tests/support/matchers.h"

namespace millrace::protocol {
namespace {

MutableBytes bytes_of(std::string& text) {
  return std::as_writable_bytes(std::span(text));
}

/// Spaces only make the digits readable.
std::string from_hex(std::string digits) {
  std::erase(digits, ' ');
  std::string bytes;
  for (size_t i = 0; i < digits.size(); i += 2) {
    bytes += static_cast<char>(std::stoi(digits.substr(i, 2), nullptr, 16));
  }
  return bytes;
}

template <class Message>
std::string encode(const Message& message, int16_t version) {
  Writer writer;
  writer.set_format(version, Message::kApi.flexible(version));
  message.write(writer);
  return std::string(as_text(writer.bytes()));
}

/// Yields the reader, which tells how it went.
template <class Message>
Reader decode(std::string& bytes, int16_t version, Message& message) {
  Reader reader(bytes_of(bytes));
  reader.set_format(version, Message::kApi.flexible(version));
  message.clear();
  message.read(reader);
  return reader;
}

/// Mostly zeros and small numbers, which often happen to be a well-formed message.
std::string plausible_noise(sim::SeededRandom& random, bool flexible) {
  std::string noise(400, '\0');
  for (char& byte : noise) {
    byte = static_cast<char>(random.percent(flexible ? 70 : 15) ? random.between(1, 3) : 0);
  }
  return noise;
}

/// Calls `check` with messages of every version that have text and elements in their fields.
template <class Message>
void for_samples(void (*check)(const Message&, int16_t version)) {
  sim::SeededRandom random(Message::kApi.key);
  for (int16_t version = Message::kApi.min_version; Message::kApi.has(version); ++version) {
    SCOPED_TRACE(fmt::format("{} version {}", Message::kApi.name, version));
    Message message;
    int samples = 0;
    for (int attempt = 0; attempt < 5000 && samples < 12; ++attempt) {
      std::string noise = plausible_noise(random, Message::kApi.flexible(version));
      const Reader reader = decode(noise, version, message);
      if (reader.status() && (attempt > 200 || encode(message, version).size() > 40)) {
        check(message, version);
        ++samples;
      }
    }
    EXPECT_GT(samples, 0);
  }
}

template <class Message>
void check_round_trip(const Message& message, int16_t version) {
  std::string bytes = encode(message, version);
  Message copy;
  const Reader first = decode(bytes, version, copy);
  ASSERT_THAT(first.status(), IsOk());
  EXPECT_EQ(first.remaining(), 0);
  EXPECT_EQ(encode(copy, version), bytes);
  EXPECT_EQ(decode(bytes, version, copy).elements_made(), 0) << "a reused message has room";
}

template <class Message>
void check_damage(const Message& message, int16_t version) {
  const std::string bytes = encode(message, version);
  sim::SeededRandom random(bytes.size());
  for (size_t place = 0; place < bytes.size(); ++place) {
    Message fresh;
    std::string cut = bytes.substr(0, place);
    EXPECT_FALSE(decode(cut, version, fresh).status());
    std::string changed = bytes;
    changed[place] = static_cast<char>(random.next());
    EXPECT_LE(decode(changed, version, fresh).elements_made(), bytes.size());
  }
}

template <class... Requests>
struct EveryMessage {
  static void round_trip() {
    (for_samples<Requests>(check_round_trip), ...);
    (for_samples<typename Requests::Response>(check_round_trip), ...);
  }
  static void damage() { (for_samples<Requests>(check_damage), ...); }
};

TEST(Codec, EveryVersionOfEveryMessageSurvivesARoundTrip) {
  AllRequests<EveryMessage>::round_trip();
}

TEST(Codec, CutRequestsAreRefusedAndChangedOnesAllocateNoMoreThanTheirSize) {
  AllRequests<EveryMessage>::damage();
}

TEST(Codec, WritesAProduceRequestInBothFormats) {
  std::string batch = "xyz";
  ProduceRequest request{.timeout_ms = 1500};
  ProduceRequest::Topic& topic = request.topics.add();
  topic.name = "ab";
  topic.partitions.add() = {.index = 2, .records = {bytes_of(batch)}};

  Writer writer;
  write_request(writer, 3, 7, "c", request);
  EXPECT_EQ(as_text(writer.bytes()),
            from_hex("0000002a 0000 0003 00000007 000163  ffff ffff 000005dc"
                     "00000001 00026162 00000001 00000002 0000000378797a"));
  writer.clear();
  write_request(writer, 9, 7, "c", request);
  EXPECT_EQ(as_text(writer.bytes()),
            from_hex("00000023 0000 0009 00000007 000163 00  00 ffff 000005dc"
                     "02 036162 02 00000002 0478797a 00 00 00"));
}

TEST(Codec, TheReplyToApiVersionsHasNoTagsInItsHeader) {
  ApiVersionsResponse response;
  response.apis.add() = {.key = 1, .min_version = 4, .max_version = 12};
  Writer writer;
  write_response(writer, 3, 7, response);
  EXPECT_EQ(as_text(writer.bytes()),
            from_hex("00000013 00000007 0000 02 0001 0004 000c 00 00000000 00"));
}

TEST(Codec, ExternalRecordsLeaveAGapThatTheLengthsCount) {
  FetchResponse response;
  response.topics.add().partitions.add().records.external_bytes = 0x100;
  Writer writer;
  write_response(writer, 4, 7, response);
  EXPECT_EQ(as_text(writer.bytes()),
            from_hex("00000130 00000007 00000000 00000001 0000 00000001 00000000 0000"
                     "ffffffffffffffff ffffffffffffffff 00000000 00000100"));
  ASSERT_EQ(writer.gaps().size(), 1);
  EXPECT_EQ(writer.gaps()[0].position, writer.bytes().size());
  EXPECT_EQ(writer.gaps()[0].size, 0x100);
}

TEST(Codec, SkipsTaggedFieldsAndPointsIntoTheFrame) {
  std::string frame =
      from_hex("0012 0003 00000007 ffff 01 05 02 aaaa  026b 0231 02 00 00 09 01 bb");
  Reader reader(bytes_of(frame));
  const Result<RequestHeader> header = read_request_header(reader);
  ASSERT_THAT(header, IsOk());
  EXPECT_EQ(header->correlation_id, 7);
  EXPECT_FALSE(header->client_id);

  ApiVersionsRequest request;
  ASSERT_THAT(read_request(reader, header->version, request), IsOk());
  EXPECT_EQ(request.software_name.data(), frame.data() + 16);
  EXPECT_EQ(request.software_version, "1");
  EXPECT_EQ(reader.remaining(), 0);
}

TEST(Codec, AReusedMessageKeepsNothingOfANewerVersion) {
  FetchRequest request{.session_epoch = 3};
  request.topics.add().partitions.add().leader_epoch = 5;
  std::string old = encode(request, 4);
  ASSERT_THAT(decode(old, 4, request).status(), IsOk());
  EXPECT_EQ(request.session_epoch, -1);
  EXPECT_EQ(request.topics[0].partitions[0].leader_epoch, -1);
}

TEST(Codec, NamesEachFault) {
  const auto outcome = [](int16_t version, std::string bytes) {
    DeleteTopicsRequest request;
    const Reader reader = decode(bytes, version, request);
    EXPECT_LE(reader.elements_made(), 1);
    return reader.status();
  };
  constexpr ErrorCode kCorrupt = ErrorCode::kCorrupt;
  EXPECT_THAT(outcome(0, from_hex("7fffffff 0000")), FailsWith(kCorrupt, "bytes left"));
  EXPECT_THAT(outcome(0, from_hex("fffffffe")), FailsWith(kCorrupt, "negative"));
  EXPECT_THAT(outcome(0, from_hex("ffffffff")), FailsWith(kCorrupt, "array is null"));
  EXPECT_THAT(outcome(0, from_hex("00000001 ffff")), FailsWith(kCorrupt, "string is null"));
  EXPECT_THAT(outcome(0, from_hex("00000001 0005 61")), FailsWith(kCorrupt, "middle of a field"));
  EXPECT_THAT(outcome(4, from_hex("ffffffff7f")), FailsWith(kCorrupt, "varint"));
  EXPECT_THAT(outcome(4, from_hex("02 818002") + std::string(40000, 'a')),
              FailsWith(kCorrupt, "longer than"));
  EXPECT_THAT(outcome(0, from_hex("0003d091") + std::string(2 * kRequestElementsMax + 6, '\0')),
              FailsWith(kCorrupt, "split it"));
}

TEST(KafkaErrors, HaveTheNamesThatToolsPrint) {
  EXPECT_EQ(error_name(KafkaError{87}), "INVALID_RECORD");
  EXPECT_EQ(error_name(KafkaError{9999}), "UNLISTED_ERROR");
}

}  // namespace
}  // namespace millrace::protocol
