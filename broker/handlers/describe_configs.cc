#include <algorithm>

#include "broker/handlers/configs.h"
#include "broker/handlers/handler.h"

namespace millrace {
namespace {

using protocol::DescribeConfigsRequest;
using protocol::DescribeConfigsResponse;

/// Each is answered with far more than it takes to ask.
constexpr size_t kDescribedResourcesMax = 10'000;
constexpr size_t kDescribedResourcesPerTurn = 8;

enum class ConfigType : int8_t {
  kBoolean = 1,
  kString,
  kInt,
  kShort,
  kLong,
  kDouble,
  kList,
  kClass,
  kPassword
};

ConfigType config_type(const SettingInfo& info) {
  if (info.is_secret()) {
    return ConfigType::kPassword;
  }
  switch (info.type) {
    case SettingType::kFlag:
      return ConfigType::kBoolean;
    case SettingType::kRatio:
      return ConfigType::kDouble;
    case SettingType::kCleanupPolicy:
    case SettingType::kDirectories:
      return ConfigType::kList;
    default:
      if (!info.is_number()) {
        return ConfigType::kString;
      }
      return info.max > INT32_MAX ? ConfigType::kLong : ConfigType::kInt;
  }
}

class DescribeConfigs final : public ExchangeOf<DescribeConfigsRequest> {
 public:
  Task<> start(Buffer /*frame*/) override {
    ConfigLister lister(session().settings);
    Response response;
    for (const Question& question : request().resources) {
      if (question.type == kTopicResource) {
        co_await expect_topic(question.name);
      }
      Answer& answer = response.resources.add();
      answer.type = question.type;
      answer.name = question.name;
      if (std::optional<Refusal> refusal = check(question, response.resources.size())) {
        answer.error = refusal->error;
        answer.message = lister.keep(std::move(refusal->message));
      } else if (question.type == kTopicResource) {
        report(lister.of_topic(*session().port.catalog().find(question.name)), question, answer);
      } else if (!question.name.empty()) {  // No name asks what was altered for all brokers.
        report(lister.of_node(session().links), question, answer);
      }
      if (response.resources.size() % kDescribedResourcesPerTurn == 0) {
        co_await session().shard.scheduler.yield();
      }
    }
    respond(response, version());
  }

 private:
  using Question = DescribeConfigsRequest::Resource;
  using Answer = DescribeConfigsResponse::Resource;

  [[nodiscard]] std::optional<Refusal> check(const Question& question, size_t number) const {
    if (number > kDescribedResourcesMax) {
      return Refusal{
          KafkaError::kPolicyViolation,
          fmt::format("describe at most {} resources at a time", kDescribedResourcesMax)};
    }
    return check_resource(session().port.catalog(), question.type, question.name);
  }

  void report(const std::vector<ConfigEntry>& entries, const Question& question, Answer& answer) {
    for (const ConfigEntry& entry : entries) {
      if (!question.keys.empty() && std::ranges::count(question.keys, entry.name) == 0) {
        continue;
      }
      Answer::Config& config = answer.configs.add();
      config.name = entry.name;
      config.is_sensitive = entry.info != nullptr && entry.info->is_secret();
      const auto shown = [&config](std::string_view value) {
        return config.is_sensitive ? std::nullopt : protocol::NullableString(value);
      };
      config.value = shown(entry.value);
      config.read_only = question.type == kBrokerResource;
      config.source = entry.source;
      config.is_default = entry.source != (config.read_only ? kSetOnNode : kSetOnTopic);
      if (request().include_synonyms) {
        for (const ConfigValue& synonym : entry.synonyms) {
          config.synonyms.add() = {synonym.name, shown(synonym.value), synonym.source};
        }
      }
      if (entry.info != nullptr) {
        config.type = static_cast<int8_t>(config_type(*entry.info));
        if (request().include_documentation) {
          config.documentation = entry.info->text;
        }
      }
    }
  }
};

}  // namespace

constinit const Handler kDescribeConfigsHandler{
    .api = DescribeConfigsRequest::kApi,
    .make = make_exchange<DescribeConfigs>,
};

}  // namespace millrace
