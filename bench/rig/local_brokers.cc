#include "bench/rig/local_brokers.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdlib>

#include "bench/rig/cpus.h"
#include "bench/rig/zookeeper.h"

namespace millrace::bench {
namespace {

constexpr std::string_view kHost = "127.0.0.1";

Result<void> await_port(const ChildProcess& broker, std::string_view what, Endpoint& endpoint) {
  const auto rest = broker.await_ready(fmt::format("{} on {}:", what, endpoint.host));
  MR_TRY(rest);
  std::from_chars(rest->data(), rest->data() + rest->size(), endpoint.port);
  return {};
}

}  // namespace

Result<std::unique_ptr<LocalBrokers>> LocalBrokers::start(const Scratch& scratch, size_t count,
                                                          std::span<const int> cpus,
                                                          const std::vector<std::string>& flags,
                                                          bool is_in_hub) {
  std::unique_ptr<LocalBrokers> brokers(new LocalBrokers(scratch));
  if (count == 1) {
    MR_TRY(brokers->launch_broker("the broker", share_of(cpus, 0, 1), flags));
  } else {
    MR_TRY(brokers->launch_cluster(count, cpus, flags, is_in_hub));
  }
  MR_TRY(brokers->await_brokers());
  return brokers;
}

LocalBrokers::~LocalBrokers() {
  brokers_.clear();
  zookeeper_.reset();
}

Result<void> LocalBrokers::launch_broker(std::string name, std::vector<int> cpus,
                                         const std::vector<std::string>& flags,
                                         const VirtualHost* host) {
  const std::string address = host == nullptr ? std::string(kHost) : host->address();
  const std::string folder = fmt::format("node{}", brokers_.size() + 1);
  std::vector<std::string> arguments{
      "millrace",  "serve",        "--data-dir", scratch_.list(folder), "--listen", address + ":0",
      "--metrics", address + ":0", "--cpus",     cpu_list_text(cpus)};
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  auto broker =
      ChildProcess::start({.name = std::move(name),
                           .program = "/proc/self/exe",
                           .arguments = std::move(arguments),
                           .cpus = std::move(cpus),
                           .log_path = fmt::format("{}/{}.log", scratch_.paths().front(), folder),
                           .network = host == nullptr ? -1 : host->descriptor()});
  MR_TRY(broker);
  brokers_.push_back(std::move(*broker));
  endpoints_.push_back({address, 0});
  return {};
}

Result<void> LocalBrokers::launch_cluster(size_t count, std::span<const int> cpus,
                                          const std::vector<std::string>& flags, bool is_in_hub) {
  auto zookeeper = start_zookeeper(scratch_.paths().front(), is_in_hub ? kHubAddress : kHost, cpus);
  MR_TRY(zookeeper);
  zookeeper_ = std::move(zookeeper->process);
  for (size_t index = 0; index < count; ++index) {
    const std::string id = std::to_string(index + 1);
    std::vector<std::string> own{"--node-id", id, "--zookeeper", zookeeper->address.text()};
    const std::vector<int> share = share_of(cpus, index, count);
    if (is_in_hub) {
      auto host = VirtualHost::add(index + 1, share.size());
      MR_TRY(host);
      std::ranges::copy((*host)->dpdk_flags(), std::back_inserter(own));
      own.insert(own.end(), {"--peer-listen", (*host)->address() + ":0",
                             "--set=peer.allow.unauthenticated=true"});
      hosts_.push_back(std::move(*host));
    }
    own.insert(own.end(), flags.begin(), flags.end());
    MR_TRY(launch_broker("node " + id, share, own, is_in_hub ? hosts_.back().get() : nullptr));
  }
  return {};
}

Result<void> LocalBrokers::await_brokers() {
  for (size_t index = 0; index < brokers_.size(); ++index) {
    metrics_.push_back(endpoints_[index]);
    MR_TRY(await_port(*brokers_[index], "ready", endpoints_[index]));
    MR_TRY(await_port(*brokers_[index], "metrics", metrics_[index]));
  }
  return {};
}

std::vector<pid_t> LocalBrokers::processes() const {
  std::vector<pid_t> ids;
  ids.reserve(brokers_.size() + 1);
  for (const auto& broker : brokers_) {
    ids.push_back(broker->id());
  }
  if (zookeeper_) {
    ids.push_back(zookeeper_->id());
  }
  return ids;
}

std::optional<std::string> LocalBrokers::line_with(std::string_view mark) const {
  for (const auto& broker : brokers_) {
    if (std::optional<std::string> line = broker->line_with(mark)) {
      return line;
    }
  }
  return std::nullopt;
}

std::string LocalBrokers::last_words() const {
  if (zookeeper_ && zookeeper_->has_ended()) {
    return zookeeper_->last_words();
  }
  std::string words;
  for (const auto& broker : brokers_) {
    if (broker->has_ended()) {
      return broker->last_words();
    }
    words += fmt::format("{}{}", words.empty() ? "" : "; ", broker->last_words());
  }
  return words;
}

}  // namespace millrace::bench
