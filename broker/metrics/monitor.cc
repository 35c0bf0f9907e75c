#include "broker/metrics/monitor.h"

#include <utility>

#include "broker/metrics/counter_pages.h"

namespace millrace {

Monitor::Monitor(Runtime& runtime, const Settings& settings)
    : runtime_(runtime), beating_(runtime.shards().front()->scheduler) {
  for (ShardContext* const shard : runtime.shards()) {
    pulses_.emplace_back(*shard, settings.milliseconds(Setting::kStallWarningMs));
  }
}

void Monitor::begin_serving(Engine& engine, Broker& broker) {
  const std::scoped_lock lock(mutex_);
  runtime_.block_on(start_pulses());
  engine_ = &engine;
  broker_ = &broker;
  is_serving_ = true;
}

void Monitor::end_serving() {
  is_serving_ = false;
  const std::scoped_lock lock(mutex_);
  survey_ = {};  // This waits for it.
  if (std::exchange(broker_, nullptr) != nullptr) {
    runtime_.block_on(stop_pulses());
  }
}

std::string Monitor::metrics(bool with_survey) {
  Exposition page;
  write_shards(page, runtime_.shards(), pulses_);
  const std::scoped_lock lock(mutex_);
  if (broker_ == nullptr) {
    return std::move(page).finish();
  }
  write_links(page, engine_->links());
  write_doors(page, broker_->doors());
  if (with_survey) {
    const auto is_done = [&](Duration patience) {
      return survey_.wait_for(patience) == std::future_status::ready;
    };
    const bool is_stuck = survey_.valid() && !is_done({});
    if (!is_stuck) {
      survey_ = std::async(std::launch::async, [this, &broker = *broker_] {
        return runtime_.block_on(Survey::take(runtime_.shards(), *engine_, broker.coordinators()));
      });
    }
    const bool has_survey = !is_stuck && is_done(kSurveyPatience);
    page.begin("survey_complete",
               "0 if the shards have not told of partitions, groups and disks in time.");
    page.add("", has_survey ? 1 : 0);
    if (has_survey) {
      survey_.get().write(page);
    }
  }
  return std::move(page).finish();
}

Result<void> Monitor::health() const {
  for (size_t shard = 0; shard < pulses_.size(); ++shard) {
    if (const Duration stall = pulses_[shard].overdue(); stall >= kStallMax) {
      return make_error(ErrorCode::kTimedOut, "shard {} has been stalled for {} s", shard,
                        stall / std::chrono::seconds(1));
    }
  }
  return {};
}

Result<void> Monitor::readiness() const {
  return is_serving_ ? health()
                     : Error{ErrorCode::kUnavailable, "the node is starting or stopping"};
}

Task<> Monitor::start_pulses() {
  Mailbox& mailbox = runtime_.shards().front()->mailbox;
  for (uint32_t shard = 0; shard < pulses_.size(); ++shard) {
    beating_.spawn(mailbox.run_on(ShardId{shard}, pulses_[shard].run()));
  }
  co_return;
}

Task<> Monitor::stop_pulses() {
  Mailbox& mailbox = runtime_.shards().front()->mailbox;
  for (uint32_t shard = 0; shard < pulses_.size(); ++shard) {
    beating_.spawn(mailbox.run_on(ShardId{shard}, pulses_[shard].stop()));
  }
  co_await beating_.drain();
}

}  // namespace millrace
