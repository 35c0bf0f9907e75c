#pragma once

#include <memory>
#include <vector>

#include "bench/load/dialer.h"
#include "bench/load/driver.h"
#include "core/io/runtime.h"

namespace millrace::bench {

/// Loads brokers from every shard of a runtime. Its calls block, so they come from another thread,
/// which also keeps the run's time.
class Generator final : public Driver {
 public:
  /// A broker that leaves a request unanswered for `timeout` fails the call in progress.
  Generator(Runtime& runtime, Duration timeout, const ClientSecurity& security = {});
  Generator(const Generator&) = delete;
  Generator& operator=(const Generator&) = delete;
  ~Generator() override;

  Result<void> await_cluster(const std::vector<Endpoint>& nodes);
  Result<void> create_topic(const TopicPlan& plan) override;
  Result<void> delete_topic(const TopicPlan& plan) override;
  Result<Topic> await_topic(const TopicPlan& plan) override;
  Result<Measurement> run(const Stage& stage, const Observers& observers) override;

 private:
  Runtime& runtime_;
  std::vector<std::unique_ptr<Dialer>> dialers_;
};

}  // namespace millrace::bench
