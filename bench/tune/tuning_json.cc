#include "bench/report/json_parts.h"
#include "bench/tune/advice.h"
#include "bench/tune/segments.h"
#include "bench/tune/tuning_maps.h"
#include "bench/tune/tuning_report.h"

namespace millrace::bench {
namespace {

const char* json_name_of(Quantity quantity) {
  constexpr std::array kNames{"mb_per_s", "p99_us", "server_cpu_s_per_gb"};
  return kNames.at(static_cast<size_t>(quantity));
}

Json choices_json(const Space& space, const Point& point) {
  Json json;
  for (size_t index = 0; const Knob& knob : space.knobs) {
    json[knob.name] = knob.choices[point[index++]].label;
  }
  return json;
}

Json with_figures(Json json, const Sample& sample) {
  for (const Quantity quantity : kQuantities) {
    json[json_name_of(quantity)] = sample.empty() ? Json() : Json(typical(sample, quantity));
  }
  return json;
}

Json prediction_json(const Tuning& tuning, const Sample& sample) {
  Json json{{"runs", sample.size()}};
  for (const Quantity quantity : kQuantities) {
    const auto [least, most] = tuning.evidence.spread(sample, quantity);
    json[json_name_of(quantity)] = {
        {"typical", typical(sample, quantity)}, {"low", least}, {"high", most}};
  }
  return json;
}

Json segments_json(const Tuning& tuning) {
  Json json = Json::array();
  const std::vector<Choice>& sizes = tuning.space.knobs.back().choices;
  for (size_t size = 0; size < sizes.size() && tuning.stored_bytes_per_s > 0; ++size) {
    const SegmentCost cost = cost_of(tuning.space, sizes[size].bytes, tuning.stored_bytes_per_s);
    json.push_back(with_figures({{"segment_bytes", sizes[size].bytes},
                                 {"trials", tuning.segment_samples[size].size()},
                                 {"rolls_per_hour", cost.rolls_per_hour},
                                 {"open_files", cost.open_files},
                                 {"worst_disk_bytes", cost.worst_disk_bytes}},
                                tuning.segment_samples[size]));
  }
  return json;
}

}  // namespace

std::string TuningReport::json() const {
  const Space& space = tuning.space;
  const Evidence& evidence = tuning.evidence;
  Json reasons;
  for (size_t knob = 0; knob < space.knobs.size(); ++knob) {
    reasons[space.knobs[knob].name] = reason_for(tuning, knob);
  }
  const auto frontier_json = [&](const Point& point) {
    return with_figures({{"choices", choices_json(space, point)}}, evidence.at(point));
  };
  const auto tuning_run_json = [&](const TuningRun& run) {
    return with_figures({{"stage", run.stage},
                         {"choices", choices_json(space, run.point)},
                         {"kept_up", run.outcome.kept_up},
                         {"rolled_segments", run.rolled_segments},
                         {"deleted_segments", run.deleted_segments}},
                        {run.outcome});
  };
  Json json = json_header("tune", setup, space.base.durability.value_or("fsync"));
  json.update({{"workload", json_of(space.trial_at(tuning.chosen).workload)},
               {"goal",
                {{"figure", json_name_of(evidence.goal().quantity)},
                 {"max_p99_us", or_null(evidence.goal().max_p99_us)}}},
               {"goal_is_met", tuning.holds()},
               {"failure", tuning.failure.empty() ? Json() : Json(tuning.failure)},
               {"verdict", verdict_of(tuning)},
               {"choices", choices_json(space, tuning.chosen)},
               {"reasons", std::move(reasons)},
               {"settings", broker_settings_of(tuning)},
               {"client_settings", client_settings_of(tuning)},
               {"bench_command", bench_command},
               {"predicted", prediction_json(tuning, tuning.chosen_sample())},
               {"defaults", prediction_json(tuning, tuning.default_sample())},
               {"segments", segments_json(tuning)},
               {"frontier", json_array(frontier_of(evidence), frontier_json)},
               {"heat_maps", json_array(heat_maps_of(space, evidence),
                                        [](const HeatMap& map) { return json_of(map); })},
               {"warnings", tuning.warnings},
               {"runs", json_array(tuning.runs, tuning_run_json)}});
  return json_text(json);
}

}  // namespace millrace::bench
