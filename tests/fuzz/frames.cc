// libFuzzer's input is tried as a packet as it is. Then it is cut into frames, which get the right
// tag and checksum, so that they reach a session as if from a peer that has gone mad.

#include <algorithm>
#include <string>
#include <vector>

#include "core/base/binary.h"
#include "net/packet/packet.h"
#include "net/pull/pull_session.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/targets.h"

namespace millrace::fuzz {
namespace {

constexpr size_t kFrameBytes = kFullFrameBytesMin;

void check_packet_parsers(Bytes input) {
  const std::optional<UdpPacket> packet = parse_udp(input);
  MR_ASSERT(!packet || (lies_within(packet->payload, input) && !parse_arp(input)));
  MR_ASSERT(!parse_arp(input) || input.size() >= 42);
  const std::optional<PullFrame> frame = parse_frame(input);
  MR_ASSERT(!frame || lies_within(frame->payload, input));
}

class Victim {
 public:
  Victim() { session_.start_pulling(); }

  /// `action` picks what happens before the frame.
  void take(uint8_t action, Bytes covered) {
    now_ += std::chrono::microseconds(1 << (action % 16));
    if ((action & 16) != 0 && session_.outflow().has_room()) {
      const Extent part{.memory = buffers_.allocate(kBlockBytes),
                        .size = covered.size() * 7 % kBlockBytes + 1};
      session_.outflow().push(std::array{part, part});
    }
    while ((action & 32) != 0 && session_.inflow().has_message()) {
      MR_ASSERT(!session_.inflow().take_message().empty());
    }
    answer();

    // On the heap and of the exact size, so that ASan sees a read past its end.
    std::vector<std::byte> bytes(covered.size() + kFrameTrailerBytes);
    std::ranges::copy(covered, bytes.begin());
    write_frame_checksum(bytes);
    if (const std::optional<PullFrame> unsealed = parse_frame(bytes)) {
      MR_ASSERT(session_.on_frame(*unsealed, now_) == PullSession::Verdict::kForged);
      peer_key_.seal(bytes, unsealed->header.sequence);
      MR_ASSERT(session_.on_frame(*parse_frame(bytes), now_) != PullSession::Verdict::kForged);
      MR_ASSERT(session_.on_frame(*parse_frame(bytes), now_) != PullSession::Verdict::kTaken);
    }
  }

 private:
  void answer() {
    std::vector<std::byte> room(kFrameBytes);
    for (size_t count = 0; session_.has_frame(now_); ++count) {
      MR_ASSERT(count < 10'000);
      MR_ASSERT(parse_frame(std::span(room).first(session_.write_frame(room, now_).bytes)));
    }
  }

  Instant now_;
  BufferPool buffers_{kGiB};
  PullWindow window_;
  FrameKey peer_key_{"", "in"};
  PullSession session_{
      {.frame_bytes = kFrameBytes, .outgoing_context = "out", .incoming_context = "in"},
      buffers_,
      window_,
      now_};
};

}  // namespace

void fuzz_frames(Bytes bytes) {
  check_packet_parsers(bytes);
  Victim victim;
  for (BinaryReader reader(bytes); reader.ok() && !reader.at_end();) {
    const auto action = reader.get<uint8_t>();
    victim.take(action, reader.take(reader.get<uint16_t>() % (2 * kFrameBytes)));
  }
}

}  // namespace millrace::fuzz
