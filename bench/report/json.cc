#include "bench/report/json.h"

#include <nlohmann/json.hpp>

#include "bench/load/cpu_time.h"

namespace millrace::bench {
namespace {

using Json = nlohmann::ordered_json;

Json json_of(const Host& host) {
  return {{"name", host.name},
          {"kernel", host.kernel},
          {"cpu_model", host.cpu_model},
          {"cpu_count", host.cpu_count},
          {"memory_bytes", host.memory_bytes}};
}

Json json_of(const Workload& workload) {
  return {{"scenario", workload.name},
          {"partitions", workload.partitions},
          {"replicas", workload.replicas > 0 ? Json(workload.replicas) : Json()},
          {"producers", workload.producers},
          {"one_leader_per_producer", workload.one_leader_per_producer},
          {"consumers", workload.consumers},
          {"record_bytes", workload.record_bytes},
          {"records_per_batch", workload.records_per_batch()},
          {"batches_per_request", workload.batches_per_request},
          {"rate", workload.is_paced() ? Json(workload.records_per_s) : Json()},
          {"acks", name_of(workload.acks)},
          {"compression", name_of(workload.codec)},
          {"warmup_s", seconds(workload.warmup)},
          {"duration_s", seconds(workload.duration)}};
}

Json json_of(const std::optional<Latency>& latency) {
  const auto field = [&](uint64_t Latency::* member) {
    return latency ? Json(*latency.*member) : Json();
  };
  return {{"p50", field(&Latency::p50)},
          {"p99", field(&Latency::p99)},
          {"p999", field(&Latency::p999)},
          {"max", field(&Latency::max)}};
}

Json json_of(const Flow& flow) {
  return {{"records", flow.records},
          {"warmup_records", flow.warmup_records},
          {"errors", flow.errors},
          {"seconds", flow.seconds},
          {"mb_per_s", flow.mb_per_s},
          {"records_per_s", flow.records_per_s},
          {"latency_us", json_of(flow.latency_us)}};
}

Json json_of(const RunReport& run) {
  Json json{{"workload", json_of(run.workload)},
            {"topic", run.topic},
            {"produce", json_of(run.produce)},
            {"consume", json_of(run.consume)}};
  if (run.server_cpu_s_per_gb) {
    json["server_cpu_s_per_gb"] = *run.server_cpu_s_per_gb;
  }
  if (run.final_sync) {
    json["final_sync"] = {{"seconds", run.final_sync->seconds},
                          {"mb_per_s", run.final_sync->mb_per_s}};
  }
  json["generator_cpu_share"] = run.generator_cpu_share;
  json["warnings"] = run.warnings;
  return json;
}

}  // namespace

std::string to_json(const Report& report) {
  Json json{{"schema", kJsonSchema},
            {"host", json_of(report.host)},
            {"durability", report.durability},
            {"engine", report.engine},
            {"brokers", report.brokers},
            {"broker_cpus", report.broker_cpus},
            {"generator_cpus", report.generator_cpus},
            {"settings", report.settings}};
  if (by_workload(report.runs).size() == 1) {
    json.update(json_of(median_run(report.runs)));
  }
  Json& runs = json["runs"] = Json::array();
  for (const RunReport& run : report.runs) {
    runs.push_back(json_of(run));
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace millrace::bench
