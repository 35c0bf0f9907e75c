// The requests that describe and change users.

#include <map>
#include <set>

#include "broker/auth/scram.h"
#include "broker/handlers/errors.h"
#include "broker/handlers/handler.h"

namespace millrace {
namespace {

using protocol::AlterUserScramCredentialsRequest;
using protocol::DescribeClientQuotasRequest;
using protocol::DescribeUserScramCredentialsRequest;

constexpr size_t kSaltBytesMax = 1024;

std::optional<Refusal> check_super_user(const Session& session) {
  const auto allowed = parse_principals(session.settings.text(Setting::kSuperUsers)).value();
  if (allowed.empty() || std::ranges::count(allowed, session.principal) > 0) {
    return std::nullopt;
  }
  return Refusal{
      KafkaError::kClusterAuthorizationFailed,
      fmt::format("{} is not in super.users; log in as one who is", printable(session.principal))};
}

Refusal user_refusal(const Error& error) {
  switch (error.code) {
    case ErrorCode::kNotFound:
      return {KafkaError::kResourceNotFound, error.message};
    case ErrorCode::kInvalidName:
      return {KafkaError::kUnacceptableCredential, error.message};
    case ErrorCode::kTooLarge:
      return {KafkaError::kPolicyViolation, error.message};
    default:
      return topic_refusal(error);
  }
}

class DescribeUsers final : public ExchangeOf<DescribeUserScramCredentialsRequest> {
 public:
  Task<> start(Buffer /*frame*/) override {
    Response response;
    std::optional<Refusal> refusal = check_super_user(session());
    Result<std::vector<User>> users;
    if (!refusal) {
      auto listed = co_await session().shard.mailbox.run_on(ShardId{0}, session().users.list());
      users = std::move(listed);
      refusal = users ? refusal : user_refusal(users.error());
    }
    if (refusal) {
      response.error = refusal->error;
      response.message = refusal->message;
    } else {
      describe(*users, response);
    }
    respond(response, version());
  }

 private:
  void describe(const std::vector<User>& users, Response& response) {
    std::set<std::string_view> missing;
    for (const auto& wanted : request().users) {
      missing.insert(wanted.name);
    }
    for (const User& user : users) {
      if (missing.erase(user.name) > 0 || request().users.empty()) {
        Response::Found& found = response.users.add();
        found.name = user.name;
        for (const ScramSecret& secret : user.secrets) {
          found.secrets.add() = {static_cast<int8_t>(secret.mechanism), secret.iterations};
        }
      }
    }
    for (const std::string_view name : missing) {
      response.users.add() = {name, KafkaError::kResourceNotFound, "there is no such user"};
    }
  }
};

class AlterUsers final : public ExchangeOf<AlterUserScramCredentialsRequest> {
 public:
  Task<> start(Buffer /*frame*/) override {
    std::map<std::string_view, Plan> plans;
    const std::optional<Refusal> forbidden = check_super_user(session());
    const auto plan_for = [&](std::string_view name) -> Plan& {
      return plans.try_emplace(name, Plan{{.name = std::string(name)}, forbidden}).first->second;
    };
    for (const auto& deletion : request().deletions) {
      if (Plan& plan = plan_for(deletion.name); plan.mention(deletion.mechanism)) {
        plan.change.remove.push_back(static_cast<Mechanism>(deletion.mechanism));
      }
    }
    for (const Upsertion& upsertion : request().upsertions) {
      if (Plan& plan = plan_for(upsertion.name); plan.mention(upsertion.mechanism)) {
        const std::function<void()> hash = [&] { plan.add(upsertion); };
        co_await session().shard.offload.run(hash);
      }
    }

    Response response;
    for (auto& entry : plans) {
      co_await carry_out(entry.second);
      Response::Outcome& outcome = response.users.add();
      outcome.name = entry.first;
      if (const std::optional<Refusal>& refusal = entry.second.refusal) {
        outcome.error = refusal->error;
        outcome.message = refusal->message;
      }
    }
    respond(response, version());
  }

 private:
  using Upsertion = AlterUserScramCredentialsRequest::Upsertion;

  struct Plan {
    /// Yields whether the plan still stands.
    bool mention(int8_t number) {
      const auto mechanism = static_cast<Mechanism>(number);
      if (refusal) {
        return false;
      }
      if (mechanism != Mechanism::kScramSha256 && mechanism != Mechanism::kScramSha512) {
        refusal = {KafkaError::kUnsupportedSaslMechanism, "use SCRAM-SHA-256 or SCRAM-SHA-512"};
      } else if (!mentioned.insert(mechanism).second) {
        refusal = {KafkaError::kDuplicateResource, "the request changes one password twice"};
      }
      return !refusal;
    }

    void add(const Upsertion& asked) {
      const auto mechanism = static_cast<Mechanism>(asked.mechanism);
      const std::string_view salt = asked.salt.bytes;
      if (asked.iterations < kIterationsMin || asked.iterations > kIterationsMax) {
        refusal = {KafkaError::kUnacceptableCredential,
                   fmt::format("use {} to {} iterations", kIterationsMin, kIterationsMax)};
      } else if (salt.empty() || salt.size() > kSaltBytesMax ||
                 asked.salted_password.bytes.size() != digest_bytes(mechanism)) {
        refusal = {KafkaError::kUnacceptableCredential,
                   fmt::format("give a salt of 1 to {} bytes, and a salted password of {}",
                               kSaltBytesMax, digest_bytes(mechanism))};
      } else {
        change.set.push_back(secret_from(mechanism, asked.salted_password.bytes, std::string(salt),
                                         asked.iterations));
      }
    }

    UserChange change;
    std::optional<Refusal> refusal;
    std::set<Mechanism> mentioned;
  };

  Task<> carry_out(Plan& plan) {
    if (!plan.refusal && hurried()) {
      plan.refusal = stopping_refusal();
    }
    if (plan.refusal) {
      co_return;
    }
    auto changing = session().users.change(plan.change);
    const Result<void> changed =
        co_await session().shard.mailbox.run_on(ShardId{0}, std::move(changing));
    if (changed) {
      session().shard.logger.info("{} at {} has changed the user {}", session().principal,
                                  session().peer_host, plan.change.name);
    } else {
      plan.refusal = user_refusal(changed.error());
    }
  }
};

/// There are none. kafka-configs asks before it describes users.
class DescribeClientQuotas final : public ExchangeOf<DescribeClientQuotasRequest> {
 public:
  Task<> start(Buffer /*frame*/) override {
    respond(Response(), version());
    co_return;
  }
};

}  // namespace

constinit const Handler kDescribeClientQuotasHandler{.api = DescribeClientQuotasRequest::kApi,
                                                     .make = make_exchange<DescribeClientQuotas>};
constinit const Handler kDescribeUsersHandler{.api = DescribeUserScramCredentialsRequest::kApi,
                                              .make = make_exchange<DescribeUsers>};
constinit const Handler kAlterUsersHandler{.api = AlterUserScramCredentialsRequest::kApi,
                                           .make = make_exchange<AlterUsers>};

}  // namespace millrace
