#pragma once

#include <deque>
#include <string>

#include "broker/group/coordinators.h"
#include "broker/handlers/handler.h"

namespace millrace {

/// An Exchange that does its work on the shard of a group's coordinator, while its own waits.
template <class Request>
class GroupExchange : public ExchangeOf<Request> {
 protected:
  /// `work` runs only if the coordinator is there. It yields a KafkaError, or a task that does.
  template <class Work>
  Task<KafkaError> visit(std::string_view group, const Work& work) {
    const Coordinators::Work task = [&work](Coordinator& coordinator) {
      return as_task(work(coordinator));
    };
    const Session& here = this->session();
    co_return co_await here.coordinators.visit(here.shard.id, group, task);
  }

  /// For requests in which Kafka wants a group to have a name.
  template <class Work>
  Task<KafkaError> visit_named(std::string_view group, const Work& work) {
    return group.empty() ? as_task(KafkaError::kInvalidGroupId) : visit(group, work);
  }

  /// A copy that lasts until answer().
  std::string_view keep(std::string text) { return kept_.emplace_back(std::move(text)); }

  void answer(const typename Request::Response& response) {
    this->respond(response, this->version());
    kept_.clear();
  }

  static Task<KafkaError> as_task(Task<KafkaError> task) { return task; }
  static Task<KafkaError> as_task(KafkaError error) { co_return error; }

 private:
  std::deque<std::string> kept_;
};

}  // namespace millrace
