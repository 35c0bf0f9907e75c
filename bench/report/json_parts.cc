#include "bench/report/json_parts.h"

#include "bench/load/cpu_time.h"

namespace millrace::bench {
namespace {

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json drive_json(const Drive& drive) {
  return {{"directory", drive.directory},
          {"device", text_or_null(drive.device)},
          {"model", text_or_null(drive.model)},
          {"filesystem", text_or_null(drive.filesystem)},
          {"mount_options", text_or_null(drive.mount_options)},
          {"write_cache", text_or_null(drive.write_cache)},
          {"fua", or_null(drive.has_fua)},
          {"capacity_bytes", drive.capacity_bytes},
          {"free_bytes", drive.free_bytes}};
}

void write_indented(const Json& json, const std::string& margin, std::string& text) {
  if (json.empty() || json.is_primitive() || (json.is_array() && json.front().is_primitive())) {
    text += json_line(json);
    return;
  }
  const std::string inner = margin + "  ";
  text += json.is_array() ? '[' : '{';
  for (const auto& item : json.items()) {
    text += inner + (json.is_array() ? "" : json_line(item.key()) + ": ");
    write_indented(item.value(), inner, text);
    text += ',';
  }
  text.pop_back();
  text += margin + (json.is_array() ? ']' : '}');
}

}  // namespace

Json json_header(std::string_view kind, const Setup& setup, std::string_view durability) {
  const Host& host = setup.host;
  Json drives = json_array(host.drives, drive_json);
  for (size_t index = 0; index < setup.preconditions.size(); ++index) {
    const Precondition& done = setup.preconditions[index];
    drives[index]["precondition"] = {{"bytes", done.bytes},
                                     {"first_mb_per_s", done.first_mb_per_s},
                                     {"last_mb_per_s", done.last_mb_per_s}};
  }
  return {{"schema", kJsonSchema},
          {"kind", kind},
          {"host",
           {{"name", host.name},
            {"kernel", host.kernel},
            {"cpu_model", host.cpu_model},
            {"cpu_count", host.cpu_count},
            {"memory_bytes", host.memory_bytes},
            {"drives", std::move(drives)}}},
          {"durability", durability},
          {"engine", setup.engine},
          {"brokers", setup.brokers},
          {"security_protocol", setup.security_protocol},
          {"broker_cpus", setup.broker_cpus},
          {"generator_cpus", setup.generator_cpus}};
}

Json json_of(const Workload& workload) {
  const std::optional<SizeRange>& range = workload.record_range;
  return {
      {"scenario", workload.name},
      {"partitions", workload.partitions},
      {"replicas", workload.replicas > 0 ? Json(workload.replicas) : Json()},
      {"producers", workload.producers},
      {"one_leader_per_producer", workload.one_leader_per_producer},
      {"consumers", workload.consumers},
      {"record_bytes", workload.record_bytes},
      {"record_bytes_range", range ? Json{range->least, range->most} : Json()},
      {"payload_file", workload.payloads ? Json(workload.payloads->path()) : Json()},
      {"keys", workload.keys > 0 ? Json(workload.keys) : Json()},
      {"skew", workload.keys > 0 ? Json(workload.skew) : Json()},
      {"records_per_batch", workload.records_per_batch()},
      {"batches_per_request", workload.batches_per_request},
      {"rate", workload.is_paced() ? Json(workload.records_per_s) : Json()},
      {"linger_s", workload.linger ? Json(seconds(*workload.linger)) : Json()},
      {"acks", name_of(workload.acks)},
      {"compression", name_of(workload.codec)},
      {"backlog_bytes", workload.backlog_bytes > 0 ? Json(workload.backlog_bytes) : Json()},
      {"max_p99_s", workload.course == Course::kRamp ? Json(seconds(workload.max_p99)) : Json()},
      {"warmup_s", seconds(workload.warmup)},
      {"duration_s", seconds(workload.duration)}};
}

Json json_of(const HeatMap& map) {
  const auto row_json = [](const auto& row) { return json_array(row, or_null<double>); };
  return {{"title", map.title},
          {"quantity", name_of(map.quantity)},
          {"row_key", map.rows.key},
          {"rows", map.rows.values},
          {"column_key", map.columns.key},
          {"columns", map.columns.values},
          {"cells", json_array(map.cells, row_json)}};
}

Json json_of(const DeviceLimit& limit) {
  return {{"write_mb_per_s", limit.write_mb_per_s},
          {"read_mb_per_s", limit.read_mb_per_s},
          {"synced_write_us", limit.synced_write_us}};
}

std::string json_line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string json_text(const Json& json) {
  std::string text;
  write_indented(json, "\n", text);
  return text + '\n';
}

}  // namespace millrace::bench
