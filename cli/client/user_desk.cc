#include "cli/client/user_desk.h"

#include <fmt/ranges.h>

#include <utility>

#include "bench/load/dialer.h"
#include "broker/auth/scram.h"
#include "cli/client_properties.h"
#include "cli/node_settings.h"
#include "core/io/uring/uring_runtime.h"
#include "core/settings/text.h"
#include "engine/api/engine.h"

namespace millrace::client {
namespace {

constexpr std::chrono::seconds kUserCallTimeout{30};

class RunningDesk : public UserDesk {
 public:
  Result<void> start() {
    auto runtime = start_uring_runtime({.shard_count = 1}, silence_);
    MR_TRY(runtime);
    runtime_ = std::move(*runtime);
    return {};
  }

 protected:
  [[nodiscard]] Runtime& runtime() const { return *runtime_; }

 private:
  const Logger silence_;
  std::unique_ptr<Runtime> runtime_;
};

class StoredDesk final : public RunningDesk {
 public:
  explicit StoredDesk(Settings settings) : settings_(std::move(settings)) {}

  Result<std::vector<UserEntry>> list() override {
    std::vector<UserEntry> entries;
    MR_TRY(with_users([&](Users& users) { return copy_entries(users, entries); }));
    return entries;
  }

  Result<void> change(const std::string& name, const std::vector<NewPassword>& set,
                      const std::vector<Mechanism>& remove) override {
    UserChange change{.name = name, .remove = remove};
    for (const auto& [mechanism, iterations, salt, salted] : set) {
      change.set.push_back(secret_from(mechanism, salted, salt, iterations));
    }
    return with_users([&](Users& users) { return users.change(change); });
  }

 private:
  static Task<Result<void>> copy_entries(Users& users, std::vector<UserEntry>& entries) {
    const auto all = co_await users.list();
    MR_CO_TRY(all);
    for (const User& user : *all) {
      for (const ScramSecret& secret : user.secrets) {
        entries.push_back({user.name, secret.mechanism, secret.iterations});
      }
    }
    co_return Result<void>{};
  }

  Result<void> with_users(std::function<Task<Result<void>>(Users&)> work) {
    Result<void> outcome =
        runtime().block_on(Engine::with_users(runtime().shards(), settings_, std::move(work)));
    if (outcome.failed_with(ErrorCode::kBusy)) {
      outcome.error().message += "; or reach a running node with --brokers";
    }
    return outcome;
  }

  Settings settings_;
};

class BrokerDesk final : public RunningDesk {
 public:
  BrokerDesk(std::vector<Endpoint> brokers, bench::ClientSecurity security)
      : brokers_(std::move(brokers)), security_(std::move(security)) {}

  Result<std::vector<UserEntry>> list() override {
    protocol::DescribeUserScramCredentialsRequest request;
    request.users.null = true;
    std::vector<UserEntry> entries;
    const auto take = [&](const protocol::DescribeUserScramCredentialsResponse& reply) {
      for (const auto& user : reply.users) {
        for (const auto& [mechanism, iterations] : user.secrets) {
          if (mechanism > 0 && mechanism < std::ssize(kMechanismNames)) {
            entries.push_back(
                {std::string(user.name), static_cast<Mechanism>(mechanism), iterations});
          }
        }
      }
      return verdict_in(reply);
    };
    MR_TRY(runtime().block_on(ask(request, take)));
    return entries;
  }

  Result<void> change(const std::string& name, const std::vector<NewPassword>& set,
                      const std::vector<Mechanism>& remove) override {
    protocol::AlterUserScramCredentialsRequest request;
    for (const auto& [mechanism, iterations, salt, salted] : set) {
      request.upsertions.add() = {
          name, static_cast<int8_t>(mechanism), iterations, {salt}, {salted}};
    }
    for (const Mechanism mechanism : remove) {
      request.deletions.add() = {name, static_cast<int8_t>(mechanism)};
    }
    const auto take = [](const protocol::AlterUserScramCredentialsResponse& reply) {
      return reply.users.empty() ? Error{ErrorCode::kCorrupt, "the broker has not said how it went"}
                                 : verdict_in(reply.users[0]);
    };
    return runtime().block_on(ask(request, take));
  }

 private:
  static Result<void> verdict_in(const auto& reply) {
    if (reply.error == protocol::KafkaError::kNone) {
      return {};
    }
    return make_error(ErrorCode::kPermissionDenied, "the broker refuses: {}",
                      reply.message.value_or(protocol::error_name(reply.error)));
  }

  template <class Request, class Take>
  Task<Result<void>> ask(const Request& request, const Take& take) {
    bench::Dialer dialer(*runtime().shards().front(), kUserCallTimeout, security_);
    co_await dialer.start();
    Result<void> outcome = co_await ask_through(dialer, request, take);
    co_await dialer.stop();
    co_return outcome;
  }

  template <class Request, class Take>
  Task<Result<void>> ask_through(bench::Dialer& dialer, const Request& request, const Take& take) {
    const auto connection = co_await dialer.connect_to_any(brokers_);
    MR_CO_TRY(connection);
    typename Request::Response reply;
    MR_CO_TRY(co_await (*connection)->call(request, reply));
    co_return take(reply);
  }

  std::vector<Endpoint> brokers_;
  bench::ClientSecurity security_;
};

Result<std::unique_ptr<RunningDesk>> stored_desk(const UserOptions& options) {
  std::vector<std::string> assignments = options.set;
  if (!options.data_directories.empty()) {
    assignments.push_back(fmt::format("log.dirs={}", fmt::join(options.data_directories, ",")));
  }
  Result<LoadedSettings> loaded = read_node_settings(options.config, assignments);
  if (!loaded) {
    return Error{ErrorCode::kInvalidArgument, loaded.error().message};
  }
  return std::make_unique<StoredDesk>(std::move(loaded->settings));
}

Result<std::unique_ptr<RunningDesk>> broker_desk(const UserOptions& options) {
  std::vector<Endpoint> brokers;
  for (const std::string_view text : split_list(options.brokers)) {
    const Result<HostPort> address = parse_broker_address(text);
    MR_TRY(address);
    brokers.push_back({address->host, address->port});
  }
  const auto properties = read_client_properties(options.property_files, options.properties);
  MR_TRY(properties);
  auto security = bench::ClientSecurity::from(*properties);
  MR_TRY(security);
  return std::make_unique<BrokerDesk>(std::move(brokers), std::move(*security));
}

}  // namespace

Result<std::unique_ptr<UserDesk>> UserDesk::open(const UserOptions& options) {
  const bool is_offline =
      options.config || !options.data_directories.empty() || !options.set.empty();
  if (is_offline && (options.brokers != ClientOptions().brokers || !options.properties.empty() ||
                     !options.property_files.empty())) {
    return Error{ErrorCode::kInvalidArgument,
                 "--config, --data-dir and --set go without a broker; leave them out, or "
                 "--brokers, -X and -F"};
  }
  auto desk = is_offline ? stored_desk(options) : broker_desk(options);
  MR_TRY(desk);
  MR_TRY((*desk)->start());
  return std::move(*desk);
}

}  // namespace millrace::client
