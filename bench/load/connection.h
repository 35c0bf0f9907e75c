#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/protocol/frames.h"
#include "core/base/intrusive_list.h"
#include "core/base/time.h"
#include "core/io/network.h"

namespace millrace::bench {

constexpr std::string_view kClientId = "millrace-bench";

/// The one version of each request that is sent. Every Kafka since 2.4 has those of a load.
template <class Request>
constexpr int16_t kVersion = -1;
template <>
inline constexpr int16_t kVersion<protocol::ProduceRequest> = 8;
template <>
inline constexpr int16_t kVersion<protocol::FetchRequest> = 11;
template <>
inline constexpr int16_t kVersion<protocol::ListOffsetsRequest> = 5;
template <>
inline constexpr int16_t kVersion<protocol::MetadataRequest> = 7;
template <>
inline constexpr int16_t kVersion<protocol::CreateTopicsRequest> = 4;
template <>
inline constexpr int16_t kVersion<protocol::DeleteTopicsRequest> = 3;
template <>
inline constexpr int16_t kVersion<protocol::SaslHandshakeRequest> = 1;
template <>
inline constexpr int16_t kVersion<protocol::SaslAuthenticateRequest> = 1;
template <>
inline constexpr int16_t kVersion<protocol::DescribeUserScramCredentialsRequest> = 0;
template <>
inline constexpr int16_t kVersion<protocol::AlterUserScramCredentialsRequest> = 0;

/// A client's connection to one broker. One send and one receive may be in flight at a time.
class Connection : public ListHook<> {
 public:
  static constexpr size_t kReplyBytesMax = 256 * kMiB;

  Connection(std::unique_ptr<Socket> socket, const Endpoint& broker, const Clock& clock);

  /// Runs a step that uses the socket, such as a handshake, under the watch of enforce().
  Task<Result<void>> watch(Task<Result<void>> step);

  /// Sends one whole frame.
  Task<Result<void>> send(Bytes frame);

  /// Waits until has_reply(). Earlier replies no longer have their text and records after it.
  Task<Result<void>> receive();

  [[nodiscard]] bool has_reply() const;

  /// Takes the next reply, which must have arrived.
  template <class Request>
  Result<void> take_reply(int32_t correlation_id, typename Request::Response& reply) {
    const auto found = protocol::read_response(take_frame(), kVersion<Request>, reply);
    if (!found) {
      return malformed(found.error().message);
    }
    if (*found != correlation_id) {
      return malformed("it answers another request");
    }
    return {};
  }

  /// One round trip, on a connection that awaits no other reply.
  template <class Request>
  Task<Result<void>> call(const Request& request, typename Request::Response& reply) {
    const auto correlation_id = static_cast<int32_t>(++calls_);
    writer_.clear();
    protocol::write_request(writer_, kVersion<Request>, correlation_id, kClientId, request);
    const Bytes frame = writer_.bytes();
    MR_CO_TRY(co_await send(frame));
    MR_CO_TRY(co_await receive());
    co_return take_reply<Request>(correlation_id, reply);
  }

  /// Fails the send and the receive in flight with kTimedOut, if either has waited that long.
  void enforce(Duration timeout);

  /// Fails the send and the receive in flight.
  void shutdown() { socket_->shutdown(); }

  [[nodiscard]] Error malformed(std::string_view reason) const;

 private:
  /// Of the first frame in the inbox, with its length; or of just the length, if that is missing.
  [[nodiscard]] size_t bytes_wanted() const;
  MutableBytes take_frame();
  [[nodiscard]] Error lost(std::string_view reason) const;

  std::unique_ptr<Socket> socket_;
  std::string broker_;
  const Clock& clock_;
  protocol::Writer writer_;
  uint32_t calls_ = 0;
  bool has_answered_ = false;

  std::vector<std::byte> inbox_;
  size_t taken_ = 0;
  size_t received_ = 0;

  Instant sending_since_ = kNever;
  Instant receiving_since_ = kNever;
  std::optional<Duration> timed_out_after_;
};

}  // namespace millrace::bench
