#include "bench/load/security.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <utility>

#include "broker/auth/scram.h"
#include "core/settings/text.h"
#include "net/hmac.h"

namespace millrace::bench {
namespace {

Task<Result<std::string>> exchange_token(Connection& connection, std::string token) {
  const protocol::SaslAuthenticateRequest request{.token = {token}};
  protocol::SaslAuthenticateResponse reply;
  MR_CO_TRY(co_await connection.call(request, reply));
  if (reply.error != protocol::KafkaError::kNone) {
    co_return make_error(ErrorCode::kPermissionDenied,
                         "cannot log in: {}; check sasl.username and sasl.password",
                         reply.message.value_or(protocol::error_name(reply.error)));
  }
  co_return std::string(reply.token.bytes);
}

Task<Result<void>> prove_by_scram(ShardContext& shard, Connection& connection,
                                  const ClientSecurity& security) {
  ScramClient scram(security.mechanism, security.user, fresh_nonce(shard.random));
  const Result<std::string> challenge = co_await exchange_token(connection, scram.first());
  MR_CO_TRY(challenge);
  Result<std::string> answer;
  const std::function<void()> hash = [&] { answer = scram.answer(*challenge, security.password); };
  co_await shard.offload.run(hash);
  MR_CO_TRY(answer);
  const Result<std::string> verdict = co_await exchange_token(connection, *answer);
  MR_CO_TRY(verdict);
  co_return scram.verify(*verdict);
}

}  // namespace

Result<ClientSecurity> ClientSecurity::from(std::span<const Property> properties) {
  ClientSecurity security;
  TlsOptions tls;
  std::string protocol = "PLAINTEXT";
  std::string mechanism(name_of(security.mechanism));
  std::string identification = "https";
  const std::map<std::string_view, std::string*> targets{
      {"security.protocol", &protocol},
      {"ssl.ca.location", &tls.trust_path},
      {"ssl.certificate.location", &tls.certificate_path},
      {"ssl.key.location", &tls.key_path},
      {"ssl.key.password", &tls.key_password},
      {"ssl.endpoint.identification.algorithm", &identification},
      {"sasl.mechanism", &mechanism},
      {"sasl.mechanisms", &mechanism},
      {"sasl.username", &security.user},
      {"sasl.password", &security.password}};
  for (const Property& property : properties) {
    if (!targets.contains(property.name)) {
      std::vector<std::string_view> names;
      std::ranges::transform(targets, std::back_inserter(names),
                             [](const auto& one) { return one.first; });
      return make_error(ErrorCode::kInvalidArgument,
                        "this command has no use for the property {}; it takes {}", property.name,
                        fmt::join(names, ", "));
    }
    *targets.at(property.name) = property.value;
  }

  const Result<SecurityProtocol> chosen = parse_security_protocol(protocol);
  const Result<Mechanism> way = parse_mechanism(mechanism);
  MR_TRY(chosen);
  MR_TRY(way);
  security.protocol = *chosen;
  security.mechanism = *way;
  if (uses_sasl(security.protocol) && (security.user.empty() || security.password.empty())) {
    return make_error(ErrorCode::kInvalidArgument, "{} needs sasl.username and sasl.password",
                      name_of(security.protocol));
  }
  if (uses_tls(security.protocol)) {
    tls.checks_host = lower_case(trim(identification)) != "none";
    auto context = TlsContext::load(std::move(tls), {});
    if (!context) {
      return Error{ErrorCode::kInvalidArgument, context.error().message};
    }
    security.tls = std::move(*context);
  }
  return security;
}

Task<Result<void>> log_in(ShardContext& shard, Connection& connection,
                          const ClientSecurity& security) {
  const protocol::SaslHandshakeRequest request{.mechanism = name_of(security.mechanism)};
  protocol::SaslHandshakeResponse reply;
  MR_CO_TRY(co_await connection.call(request, reply));
  if (reply.error == protocol::KafkaError::kUnsupportedSaslMechanism) {
    co_return make_error(ErrorCode::kPermissionDenied,
                         "the broker does not take {}; set sasl.mechanism to {}", request.mechanism,
                         fmt::join(reply.mechanisms, " or "));
  }
  if (reply.error != protocol::KafkaError::kNone) {
    co_return Error{ErrorCode::kPermissionDenied,
                    "the broker's listener has no SASL; correct security.protocol"};
  }
  if (security.mechanism != Mechanism::kPlain) {
    co_return co_await prove_by_scram(shard, connection, security);
  }
  const std::string token = '\0' + security.user + '\0' + security.password;
  MR_CO_TRY(co_await exchange_token(connection, token));
  co_return Result<void>{};
}

}  // namespace millrace::bench
