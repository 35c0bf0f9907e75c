#include "bench/report/result_file.h"

#include <cerrno>
#include <filesystem>
#include <fstream>

#include "bench/report/json_parts.h"

namespace millrace::bench {
namespace {

constexpr int kJsonDepthMax = 16;

/// Null if the file was written before the name was added.
const Json& field_of(const Json& object, const char* name) {
  static const Json null;
  return object.contains(name) ? object.at(name) : null;
}

std::optional<Latency> read_latency(const Json& json) {
  if (json.at("p99").is_null()) {
    return std::nullopt;
  }
  return Latency{json.at("p50"), json.at("p99"), json.at("p999"), json.at("max")};
}

Flow read_flow(const Json& run, const char* side) {
  const Json& json = run.at(side);
  Flow flow{.errors = json.at("errors"),
            .records_per_s = json.at("records_per_s"),
            .mb_per_s = json.at("mb_per_s"),
            .latency_us = read_latency(json.at("latency_us"))};
  const Json& histogram = field_of(field_of(run, "histograms_us"), side);
  for (size_t index = 0; const Json& value : field_of(histogram, "values")) {
    flow.histogram_us.push_back({value, histogram.at("counts").at(index++)});
  }
  return flow;
}

void read_timeline(const Json& json, RunReport& run) {
  for (size_t index = 0; const Json& time : field_of(json, "seconds")) {
    run.warmup_seconds = json.at("warmup_s");
    run.timeline.push_back({time, json.at("produce_mb_per_s").at(index),
                            json.at("consume_mb_per_s").at(index),
                            json.at("slowest_ack_us").at(index)});
    ++index;
  }
}

void read_ramp(const Json& json, RunReport& run) {
  run.workload.course = Course::kRamp;
  const double max_p99_s = json.at("workload").at("max_p99_s");
  run.workload.max_p99 = Duration(std::llround(std::clamp(max_p99_s, 0.0, 1e9) * 1e9));
  Ramp& ramp = run.ramp.emplace();
  if (const Json& highest = json.at("ramp").at("highest_rate"); !highest.is_null()) {
    ramp.highest_rate = highest.get<uint64_t>();
  }
  for (const Json& step : json.at("ramp").at("steps")) {
    ramp.steps.push_back({step.at("rate"), step.at("records_per_s"), step.at("mb_per_s"),
                          read_latency(step.at("latency_us")).value_or(Latency{})});
  }
}

RunReport read_run(const Json& json, const Json& file) {
  const auto own_or_shared = [&](const char* name) {
    return json.contains(name) ? json.at(name) : file.at(name);
  };
  const Json& workload = json.at("workload");
  RunReport run{.workload = {.name = workload.at("scenario")},
                .durability = own_or_shared("durability"),
                .settings = own_or_shared("settings"),
                .produce = read_flow(json, "produce"),
                .consume = read_flow(json, "consume"),
                .was_interrupted = json.value("interrupted", false),
                .warnings = json.at("warnings")};
  run.workload.records_per_s =
      workload.at("rate").is_null() ? 0 : workload.at("rate").get<uint64_t>();
  for (const auto& coordinate : field_of(json, "sweep").items()) {
    run.point.emplace_back(coordinate.key(), coordinate.value());
  }
  if (json.contains("server_cpu_s_per_gb")) {
    run.server_cpu_s_per_gb = json.at("server_cpu_s_per_gb").get<double>();
  }
  if (field_of(field_of(json, "read_back"), "intact") == false) {
    run.read_back = {.audit = {.first_fault = "see its warnings"}};
  }
  if (json.contains("backlog")) {
    run.workload.course = Course::kBacklog;
  } else if (json.contains("ramp")) {
    read_ramp(json, run);
  }
  read_timeline(field_of(json, "timeline"), run);
  return run;
}

Result<ResultFile> interpret(const std::string& path, const Json& json) {
  if (json.at("schema") != kJsonSchema) {
    return make_error(ErrorCode::kInvalidArgument, "{} has schema {}, and this release reads {}",
                      path, json_line(json.at("schema")), kJsonSchema);
  }
  if (json.value("kind", "bench") != "bench" || json.at("runs").empty()) {
    return make_error(ErrorCode::kInvalidArgument, "{} holds no runs of `millrace bench`", path);
  }
  const Json& host = json.at("host");
  ResultFile file{path, fmt::format("{}, {}, Linux {}", host.value("name", ""),
                                    host.value("cpu_model", ""), host.value("kernel", ""))};
  file.failures = json.value("failures", file.failures);
  for (const Json& run : json.at("runs")) {
    file.runs.push_back(read_run(run, json));
    auto& workload = file.workloads.emplace_back();
    workload["target"] = json.value("engine", false) ? "engine" : "broker";
    workload["security"] = json.value("security_protocol", "PLAINTEXT");
    if (const Json& shards = field_of(run, "shards"); !shards.empty()) {
      workload["shards"] = std::to_string(shards.size());
    }
    for (const auto& item : run.at("workload").items()) {
      if (!item.value().is_null()) {
        workload[item.key()] = json_line(item.value());
      }
    }
  }
  return file;
}

}  // namespace

Result<ResultFile> ResultFile::read(const std::string& path) {
  std::ifstream stream(path);
  if (!stream) {
    return system_error(errno, "cannot read " + path);
  }
  std::error_code no_size;
  if (std::filesystem::file_size(path, no_size) > kBytesMax && !no_size) {
    return make_error(ErrorCode::kInvalidArgument, "{} is above 1 GiB; check the path", path);
  }
  const auto is_shallow = [](int depth, Json::parse_event_t, Json&) {
    return depth < kJsonDepthMax;
  };
  try {
    return interpret(path, Json::parse(stream, is_shallow));
  } catch (const std::exception& failure) {
    return make_error(ErrorCode::kInvalidArgument,
                      "{} is not a result of `millrace bench --json`: {:.200}", path,
                      failure.what());
  }
}

}  // namespace millrace::bench
