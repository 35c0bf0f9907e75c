#include "bench/report/json.h"

#include "bench/load/cpu_time.h"
#include "bench/report/json_parts.h"

namespace millrace::bench {
namespace {

Json latency_json(const std::optional<Latency>& latency) {
  const auto field = [&](uint64_t Latency::* member) {
    return latency ? Json(*latency.*member) : Json();
  };
  return {{"p50", field(&Latency::p50)},
          {"p99", field(&Latency::p99)},
          {"p999", field(&Latency::p999)},
          {"max", field(&Latency::max)}};
}

Json flow_json(const Flow& flow) {
  return {{"records", flow.records},
          {"warmup_records", flow.warmup_records},
          {"errors", flow.errors},
          {"seconds", flow.seconds},
          {"mb_per_s", flow.mb_per_s},
          {"records_per_s", flow.records_per_s},
          {"latency_us", latency_json(flow.latency_us)}};
}

Json histogram_json(const Flow& flow) {
  return {{"values", json_array(flow.histogram_us, &Histogram::Bucket::value)},
          {"counts", json_array(flow.histogram_us, &Histogram::Bucket::count)}};
}

Json timeline_json(const RunReport& run) {
  const auto rounded = [&](double TimelinePoint::* member) {
    return json_array(run.timeline, [&](const TimelinePoint& point) {
      return std::round(point.*member * 1e3) / 1e3;
    });
  };
  return {{"warmup_s", run.warmup_seconds},
          {"seconds", rounded(&TimelinePoint::seconds)},
          {"produce_mb_per_s", rounded(&TimelinePoint::produce_mb_per_s)},
          {"consume_mb_per_s", rounded(&TimelinePoint::consume_mb_per_s)},
          {"slowest_ack_us", json_array(run.timeline, &TimelinePoint::slowest_ack_us)}};
}

Json drive_use_json(const RunReport& run, const DriveUse& use) {
  Json json{{"directory", use.drive.directory},
            {"partitions", use.partitions},
            {"mb_per_s", use.record_share * run.main_flow().mb_per_s},
            {"limit", use.limit ? json_of(*use.limit) : Json()},
            {"traffic", nullptr}};
  if (const std::optional<Traffic>& traffic = use.traffic) {
    const auto rate = [&](uint64_t amount) {
      return static_cast<double>(amount) / run.usage.seconds;
    };
    json["traffic"] = {{"write_mb_per_s", rate(traffic->written_bytes) / 1e6},
                       {"read_mb_per_s", rate(traffic->read_bytes) / 1e6},
                       {"writes_per_s", rate(traffic->writes)},
                       {"flushes_per_s", rate(traffic->flushes)},
                       {"busy_share", seconds(traffic->busy) / run.usage.seconds}};
  }
  return json;
}

Json shard_json(const ShardUse& use) {
  return {{"node", use.node},
          {"shard", use.shard},
          {"cpu_share", use.cpu_share},
          {"counters", use.counts}};
}

Json step_json(const RampStep& step) {
  return {{"rate", step.rate},
          {"records_per_s", step.records_per_s},
          {"mb_per_s", step.mb_per_s},
          {"latency_us", latency_json(step.latency_us)},
          {"generator_cpu_share", step.generator_cpu_share},
          {"kept_up", step.kept_up},
          {"held", step.held}};
}

/// The names that only some runs have.
void add_occasional(const RunReport& run, Json& json) {
  if (run.server_cpu_s_per_gb) {
    json["server_cpu_s_per_gb"] = *run.server_cpu_s_per_gb;
  }
  if (run.final_sync) {
    json["final_sync"] = {{"seconds", run.final_sync->seconds},
                          {"mb_per_s", run.final_sync->mb_per_s}};
  }
  if (const std::optional<ReadBack>& read_back = run.read_back) {
    json["read_back"] = {{"intact", or_null(read_back->is_intact())},
                         {"records", read_back->audit.intact},
                         {"unchecked_records", read_back->audit.unchecked},
                         {"spoilt_records", read_back->audit.spoilt},
                         {"mb_per_s", read_back->mb_per_s},
                         {"server_cpu_s_per_gb", or_null(read_back->server_cpu_s_per_gb)}};
  }
  if (run.diagnosis.device_mb_per_s) {
    json["device"] = {{"mb_per_s", *run.diagnosis.device_mb_per_s},
                      {"share", or_null(run.diagnosis.device_share)},
                      {"traffic_share", or_null(run.diagnosis.device_traffic_share)}};
  }
  if (run.ramp) {
    json["ramp"] = {{"highest_rate", or_null(run.ramp->highest_rate)},
                    {"steps", json_array(run.ramp->steps, step_json)}};
  }
  if (run.backlog) {
    json["backlog"] = {{"bytes", run.backlog->bytes},
                       {"evicted", run.backlog->was_evicted},
                       {"beside_producers", flow_json(run.backlog->beside_producers)}};
  }
}

Json run_json(const RunReport& run) {
  Json json{{"label", label_of(run.workload, run.point)},
            {"workload", json_of(run.workload)},
            {"durability", run.durability},
            {"settings", run.settings},
            {"sweep", Json::object()},
            {"topic", run.topic},
            {"produce", flow_json(run.produce)},
            {"consume", flow_json(run.consume)}};
  for (const auto& [key, value] : run.point) {
    json["sweep"][key] = value;
  }
  add_occasional(run, json);
  const auto drive = [&](const DriveUse& use) { return drive_use_json(run, use); };
  json.update(
      {{"generator_cpu_share", run.generator_cpu_share},
       {"rate_was_falling", run.rate_was_falling},
       {"interrupted", run.was_interrupted},
       {"write_amplification", or_null(run.diagnosis.write_amplification)},
       {"bytes_per_flush", or_null(run.diagnosis.bytes_per_flush)},
       {"batches",
        {{"records", run.batches.records},
         {"bytes", run.batches.value_bytes},
         {"per_request", run.batches.per_request}}},
       {"bottleneck", {{"kind", run.diagnosis.bottleneck}, {"text", run.diagnosis.explanation}}},
       {"warnings", run.warnings},
       {"drives", json_array(run.usage.drives, drive)},
       {"shards", json_array(run.usage.shards, shard_json)},
       {"timeline", timeline_json(run)},
       {"histograms_us",
        {{"produce", histogram_json(run.produce)}, {"consume", histogram_json(run.consume)}}}});
  return json;
}

/// The settings that all runs have in common.
SettingMap shared_settings(std::span<const RunReport> runs) {
  SettingMap shared = runs.front().settings;
  std::erase_if(shared, [&](const auto& setting) {
    return std::ranges::any_of(
        runs, [&](const RunReport& run) { return std::ranges::count(run.settings, setting) == 0; });
  });
  return shared;
}

}  // namespace

std::string to_json(const Report& report) {
  const std::vector<Repeats> trials = by_trial(report.runs);
  const auto place = [&](const RunReport* run) { return run - report.runs.data(); };
  Json json = json_header("bench", report.setup, report.durability());
  json["settings"] = shared_settings(report.runs);
  if (trials.size() == 1) {
    json.update(run_json(trials.front().median()));
  }
  json["failures"] = report.failures;
  json["trials"] = json_array(trials, [&](const Repeats& trial) {
    return Json{{"label", trial.label()},
                {"runs", json_array(trial.runs, place)},
                {"median", place(&trial.median())}};
  });
  json["heat_maps"] =
      json_array(heat_maps_of(trials), [](const HeatMap& map) { return json_of(map); });
  json["runs"] = json_array(report.runs, run_json);
  return json_text(json);
}

}  // namespace millrace::bench
