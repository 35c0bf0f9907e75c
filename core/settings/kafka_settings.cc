#include "core/settings/kafka_settings.h"

#include <algorithm>
#include <array>

#include "core/settings/table.h"

namespace millrace {
namespace {

constexpr auto kIdleNames = std::to_array<std::string_view>({
    "add.partitions.to.txn.retry.backoff.max.ms",
    "add.partitions.to.txn.retry.backoff.ms",
    "auto.include.jmx.reporter",
    "background.threads",
    "broker.heartbeat.interval.ms",
    "broker.id.generation.enable",
    "broker.session.timeout.ms",
    "client.quota.callback.class",
    "compression.gzip.level",
    "compression.lz4.level",
    "compression.zstd.level",
    "control.plane.listener.name",
    "controlled.shutdown.max.retries",
    "controlled.shutdown.retry.backoff.ms",
    "controller.listener.names",
    "controller.socket.timeout.ms",
    "delete.records.purgatory.purge.interval.requests",
    "early.start.listeners",
    "fetch.purgatory.purge.interval.requests",
    "group.coordinator.append.linger.ms",
    "group.coordinator.rebalance.protocols",
    "group.coordinator.threads",
    "initial.broker.registration.timeout.ms",
    "inter.broker.protocol.version",
    "kafka.metrics.polling.interval.secs",
    "kafka.metrics.reporters",
    "leader.imbalance.per.broker.percentage",
    "log.cleaner.io.buffer.load.factor",
    "log.cleaner.io.buffer.size",
    "log.cleaner.threads",
    "log.dir.failure.timeout.ms",
    "log.flush.interval.messages",
    "log.flush.interval.ms",
    "log.flush.offset.checkpoint.interval.ms",
    "log.flush.scheduler.interval.ms",
    "log.flush.start.offset.checkpoint.interval.ms",
    "log.index.size.max.bytes",
    "log.initial.task.delay.ms",
    "log.local.retention.bytes",
    "log.local.retention.ms",
    "log.message.downconversion.enable",
    "log.message.format.version",
    "log.message.timestamp.difference.max.ms",
    "log.preallocate",
    "log.roll.jitter.hours",
    "log.roll.jitter.ms",
    "log.segment.delete.delay.ms",
    "max.connection.creation.rate",
    "max.incremental.fetch.session.cache.slots",
    "max.request.partition.size.limit",
    "metadata.max.idle.interval.ms",
    "metadata.max.retention.bytes",
    "metadata.max.retention.ms",
    "metric.reporters",
    "metrics.num.samples",
    "metrics.recording.level",
    "metrics.sample.window.ms",
    "num.io.threads",
    "num.network.threads",
    "num.recovery.threads.per.data.dir",
    "num.replica.alter.log.dirs.threads",
    "num.replica.fetchers",
    "offsets.commit.required.acks",
    "offsets.commit.timeout.ms",
    "offsets.load.buffer.size",
    "offsets.topic.compression.codec",
    "process.roles",
    "producer.id.expiration.check.interval.ms",
    "producer.purgatory.purge.interval.requests",
    "queued.max.request.bytes",
    "queued.max.requests",
    "quota.window.num",
    "quota.window.size.seconds",
    "replica.fetch.backoff.ms",
    "replica.high.watermark.checkpoint.interval.ms",
    "replica.selector.class",
    "replica.socket.receive.buffer.bytes",
    "request.timeout.ms",
    "reserved.broker.max.id",
    "sasl.mechanism.controller.protocol",
    "sasl.mechanism.inter.broker.protocol",
    "socket.connection.setup.timeout.max.ms",
    "socket.connection.setup.timeout.ms",
    "socket.receive.buffer.bytes",
    "socket.send.buffer.bytes",
    "ssl.protocol",
    "telemetry.max.bytes",
    "transaction.abort.timed.out.transaction.cleanup.interval.ms",
    "transaction.max.timeout.ms",
    "transaction.partition.verification.enable",
    "transaction.remove.expired.transaction.cleanup.interval.ms",
    "transaction.state.log.load.buffer.size",
    "transaction.state.log.min.isr",
    "transaction.state.log.num.partitions",
    "transaction.state.log.replication.factor",
    "transaction.state.log.segment.bytes",
    "transaction.two.phase.commit.enable",
    "transactional.id.expiration.ms",
    "unstable.api.versions.enable",
    "unstable.feature.versions.enable",
});

// A name that ends in a dot stands for all that start with it.
constexpr auto kIdleFamilies = std::to_array<std::string_view>({
    "alter.log.dirs.replication.quota.",
    "config.providers",
    "config.providers.",
    "controller.quorum.",
    "controller.quota.",
    "group.consumer.",
    "group.share.",
    "group.streams.",
    "metadata.log.",
    "password.encoder.",
    "remote.",
    "replication.quota.",
    "share.",
    "zookeeper.max.in.flight.requests",
    "zookeeper.metadata.migration.",
    "zookeeper.sync.time.ms",
});

constexpr auto kSecurityNames = std::to_array<std::string_view>({
    "allow.everyone.if.no.acl.found",
    "alter.config.policy.class.name",
    "authorizer.class.name",
    "connections.max.reauth.ms",
    "create.topic.policy.class.name",
    "delegation.token.",
    "principal.builder.class",
    "sasl.",
    "security.providers",
    "ssl.",
    "zookeeper.clientCnxnSocket",
    "zookeeper.ssl.",
});

constexpr auto kFixedTopicSettings = std::to_array<FixedSetting>({
    {"file.delete.delay.ms", "0"},
    {"remote.storage.enable", "false"},
    {"segment.index.bytes", "10485760"},
    {"segment.jitter.ms", "0"},
});

constexpr auto kUnsupportedTopicNames = std::to_array<std::string_view>({
    "compression.gzip.level",
    "compression.lz4.level",
    "compression.zstd.level",
    "errors.deadletterqueue.",
    "flush.messages",
    "flush.ms",
    "follower.replication.throttled.replicas",
    "leader.replication.throttled.replicas",
    "local.retention.",
    "message.downconversion.enable",
    "message.format.version",
    "message.timestamp.difference.max.ms",
    "preallocate",
    "remote.copy.lag.",
    "remote.log.",
});

bool is_among(std::string_view name, std::span<const std::string_view> names) {
  return std::ranges::any_of(names, [&](std::string_view known) {
    return known.ends_with('.') ? name.starts_with(known) : name == known;
  });
}

}  // namespace

std::span<const std::string_view> idle_kafka_names() {
  return kIdleNames;
}

bool is_idle_kafka_setting(std::string_view name) {
  return is_among(name, kIdleNames) || is_among(name, kIdleFamilies);
}

bool is_security_setting(std::string_view name) {
  return is_among(name, kSecurityNames) && !is_idle_kafka_setting(name) &&
         find_setting(name) == nullptr;
}

std::span<const FixedSetting> fixed_topic_settings() {
  return kFixedTopicSettings;
}

bool is_unsupported_topic_setting(std::string_view name) {
  return is_among(name, kUnsupportedTopicNames);
}

}  // namespace millrace
