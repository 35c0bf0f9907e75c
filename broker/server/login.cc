#include "broker/server/login.h"

#include <fmt/ranges.h>

#include <optional>
#include <vector>

#include "broker/handlers/api_versions.h"
#include "broker/handlers/errors.h"
#include "net/tcp/message_reader.h"

namespace millrace {
namespace {

using protocol::SaslAuthenticateRequest;
using protocol::SaslHandshakeRequest;

/// Twice ApiVersions, the handshake and two tokens are the most that a client needs.
constexpr size_t kLoginRequestsMax = 8;

class Login {
 public:
  Login(ShardContext& shard, Socket& socket, const Door& door, HashingTurn turn)
      : shard_(shard), socket_(socket), door_(door), turn_(turn) {}

  Task<Result<std::string>> run() {
    for (size_t count = 0; count < kLoginRequestsMax; ++count) {
      MR_CO_TRY(co_await receive());
      reply_.clear();
      const Task<Result<void>> serving = takes_bare_tokens_ ? serve_bare_token() : serve_request();
      const Result<void> served = co_await serving;
      const Bytes reply = reply_.bytes();
      const std::span<const Bytes> parts(&reply, reply.empty() ? 0 : 1);
      const Result<void> sent = co_await socket_.send(parts, false);
      MR_CO_TRY(served);
      MR_CO_TRY(sent);
      if (authenticator_ && authenticator_->has_succeeded()) {
        co_return authenticator_->user();
      }
    }
    co_return make_error(ErrorCode::kPermissionDenied, "it sent {} requests without logging in",
                         kLoginRequestsMax);
  }

 private:
  Task<Result<void>> receive() {
    frame_.resize(protocol::kLengthPrefixBytes);
    MR_CO_TRY(co_await receive_exactly(socket_, frame_));
    const size_t length = load_big_endian<uint32_t>(frame_.data());
    if (length > door_.login_request_bytes_max) {
      co_return make_error(ErrorCode::kTooLarge,
                           "before logging in it announced more than sasl.server.max.receive.size "
                           "({}); set its security.protocol to {}",
                           door_.login_request_bytes_max, name_of(door_.protocol));
    }
    frame_.resize(length);
    co_return co_await receive_exactly(socket_, frame_);
  }

  Task<Result<void>> serve_request() {
    protocol::Reader reader(frame_);
    const auto header = protocol::read_request_header(reader);
    MR_CO_TRY(header);
    const auto is = [&](const protocol::Api& api) {
      return header->api_key == api.key && api.has(header->version);
    };
    if (header->api_key == protocol::ApiVersionsRequest::kApi.key) {
      write_api_versions(reply_, header->version, header->correlation_id);
      co_return Result<void>{};
    }
    if (is(SaslHandshakeRequest::kApi) && !authenticator_) {
      co_return choose_mechanism(*header, reader);
    }
    if (is(SaslAuthenticateRequest::kApi) && authenticator_) {
      co_return co_await authenticate(*header, reader);
    }
    co_return make_error(ErrorCode::kPermissionDenied,
                         "it sent a request with API key {} before logging in; set its "
                         "security.protocol to {}",
                         header->api_key, name_of(door_.protocol));
  }

  Result<void> choose_mechanism(const protocol::RequestHeader& header, protocol::Reader& reader) {
    SaslHandshakeRequest request;
    MR_TRY(protocol::read_request(reader, header.version, request));
    const Result<Mechanism> mechanism = parse_mechanism(request.mechanism);
    const bool is_enabled = mechanism && door_.mechanisms.contains(*mechanism);
    protocol::SaslHandshakeResponse response;
    response.error = is_enabled ? KafkaError::kNone : KafkaError::kUnsupportedSaslMechanism;
    for (const Mechanism enabled : door_.mechanisms) {
      response.mechanisms.add() = name_of(enabled);
    }
    protocol::write_response(reply_, header.version, header.correlation_id, response);
    MR_TRY(mechanism);
    if (!is_enabled) {
      return make_error(ErrorCode::kPermissionDenied,
                        "it asked for {}, which is not in sasl.enabled.mechanisms; use {}",
                        name_of(*mechanism), fmt::join(response.mechanisms, " or "));
    }
    authenticator_.emplace(shard_, door_.accounts, turn_, *mechanism);
    takes_bare_tokens_ = header.version == 0;
    return {};
  }

  Task<Result<void>> authenticate(const protocol::RequestHeader& header, protocol::Reader& reader) {
    SaslAuthenticateRequest request;
    MR_CO_TRY(protocol::read_request(reader, header.version, request));
    const Result<std::string> answer = co_await take(request.token.bytes);
    protocol::SaslAuthenticateResponse response;
    if (answer) {
      response.token = {*answer};
    } else {
      response.error = KafkaError::kSaslAuthenticationFailed;
      response.message = answer.error().message;
    }
    protocol::write_response(reply_, header.version, header.correlation_id, response);
    co_return answer ? Result<void>{} : failure(answer.error());
  }

  /// There is no way to say what went wrong.
  Task<Result<void>> serve_bare_token() {
    const std::string_view token = as_text(frame_);
    const Result<std::string> answer = co_await take(token);
    if (!answer) {
      co_return failure(answer.error());
    }
    reply_.set_format(0, false);
    reply_.write(protocol::Blob{*answer});
    co_return Result<void>{};
  }

  Task<Result<std::string>> take(std::string_view token) {
    Result<std::string> answer = co_await authenticator_->take(token);
    if (!answer) {
      co_await shard_.scheduler.sleep_for(door_.failed_login_delay);
    }
    co_return answer;
  }

  [[nodiscard]] Error failure(const Error& cause) const {
    const std::string& user = authenticator_->user();
    return make_error(ErrorCode::kPermissionDenied, "it failed to log in as {}: {}",
                      user.empty() ? "an unknown user" : user, cause.message);
  }

  ShardContext& shard_;
  Socket& socket_;
  const Door& door_;
  HashingTurn turn_;
  std::vector<std::byte> frame_;
  protocol::Writer reply_;
  std::optional<Authenticator> authenticator_;
  bool takes_bare_tokens_ = false;  ///< As after version 0 of the handshake.
};

}  // namespace

Task<Result<std::string>> log_in(ShardContext& shard, Socket& socket, const Door& door,
                                 HashingTurn turn) {
  Login login(shard, socket, door, turn);
  co_return co_await login.run();
}

}  // namespace millrace
