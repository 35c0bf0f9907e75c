#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <future>
#include <mutex>
#include <string>

#include "broker/metrics/pulse.h"
#include "broker/metrics/survey.h"
#include "broker/server/broker.h"
#include "core/io/runtime.h"

namespace millrace {

/// Tells how a node is doing, from before it serves until after. No shard may call it.
class Monitor {
 public:
  /// A shard that has been stalled for this long makes the node unhealthy.
  static constexpr std::chrono::seconds kStallMax{10};
  /// A page goes without the Survey if that takes longer.
  static constexpr std::chrono::seconds kSurveyPatience{3};

  Monitor(Runtime& runtime, const Settings& settings);

  /// From one of these to the other, the runtime's block_on() is the monitor's alone.
  void begin_serving(Engine& engine, Broker& broker);
  void end_serving();

  /// In Prometheus's text format.
  [[nodiscard]] std::string metrics(bool with_survey);

  /// Fails if a restart is the cure.
  [[nodiscard]] Result<void> health() const;

  /// Fails unless the node is healthy, and takes clients.
  [[nodiscard]] Result<void> readiness() const;

 private:
  Task<> start_pulses();
  Task<> stop_pulses();

  Runtime& runtime_;
  std::deque<Pulse> pulses_;  ///< By shard.
  Gate beating_;
  std::atomic<bool> is_serving_ = false;

  std::mutex mutex_;  ///< Guards what follows.
  Engine* engine_ = nullptr;
  Broker* broker_ = nullptr;
  std::future<Survey> survey_;  ///< Left over, if its page could not wait for it.
};

}  // namespace millrace
