#include "bench/tune/advice.h"

#include "bench/report/text.h"
#include "core/settings/table.h"

namespace millrace::bench {
namespace {

std::string goal_text(const Goal& goal) {
  constexpr std::array kAims{"the highest throughput", "the lowest p99 at this rate",
                             "the least CPU time at this rate"};
  return fmt::format(
      "{}{}", kAims.at(static_cast<size_t>(goal.quantity)),
      goal.max_p99_us ? " with a p99 of at most " + microseconds_text(*goal.max_p99_us) : "");
}

std::string finding_text(const Tuning& tuning) {
  const Goal& goal = tuning.evidence.goal();
  const Sample chosen = tuning.chosen_sample();
  const Sample defaults = tuning.default_sample();
  if (!tuning.holds() && tuning.evidence.holds(tuning.evidence.at(tuning.evidence.best()))) {
    return "These settings missed the goal when they were measured again. Others on the frontier "
           "may meet it: give the search more time.";
  }
  if (!tuning.holds()) {
    return keeps_up(chosen)
               ? fmt::format(
                     "No settings were found that meet the p99. These come nearest, with {}.",
                     microseconds_text(typical(chosen, Quantity::kLatency)))
               : "No settings were found that keep up with this load, so none meets its p99.";
  }
  if (tuning.chosen == tuning.space.defaults()) {
    return tuning.failure.empty()
               ? "Keep the defaults: nothing that was tried is better by more than the noise."
               : "Nothing better than the defaults had been found yet.";
  }
  if (!tuning.confirmed.empty() && !tuning.evidence.beats(chosen, defaults)) {
    return "These settings differ from the defaults only in the segment size, which pays once "
           "retention deletes.";
  }
  if (!tuning.evidence.holds(defaults)) {
    return "These settings meet it, and the defaults do not.";
  }
  return fmt::format("Against the defaults, these settings give {} in {}.",
                     change_text(typical(chosen, goal.quantity) / typical(defaults, goal.quantity)),
                     name_of(goal.quantity));
}

std::string property_value(std::string_view value) {
  std::string text;
  for (const char letter : value) {
    const size_t special = std::string_view("\\\n\r").find(letter);
    text += special == std::string_view::npos ? std::string(1, letter)
                                              : std::string{'\\', "\\nr"[special]};
  }
  return text;
}

}  // namespace

std::vector<std::string> verdict_of(const Tuning& tuning) {
  const Evidence& evidence = tuning.evidence;
  const Quantity quantity = evidence.goal().quantity;
  std::vector<std::string> lines{
      fmt::format("The goal is {}.", goal_text(evidence.goal())), finding_text(tuning),
      fmt::format("From run to run, {} varies by about {}. There were {}.", name_of(quantity),
                  percent(evidence.noise(quantity)), counted(tuning.runs.size(), "run"))};
  const std::optional<double> limit = evidence.goal().max_p99_us;
  if (limit && tuning.holds() &&
      evidence.spread(tuning.chosen_sample(), Quantity::kLatency).second > *limit) {
    lines.emplace_back("The p99 is met by a typical run, but the limit lies within its spread.");
  }
  if (!tuning.failure.empty()) {
    lines.push_back(fmt::format("The search ended early, so these settings are not confirmed: {}.",
                                tuning.failure));
  }
  return lines;
}

std::string reason_for(const Tuning& tuning, size_t knob) {
  if (const std::string& fixed = tuning.space.knobs[knob].fixed; !fixed.empty()) {
    return "not searched: " + fixed;
  }
  return tuning.reasons[knob].empty() ? "there was no time to judge it" : tuning.reasons[knob];
}

std::string prediction_text(const Tuning& tuning, const Sample& sample, Quantity quantity) {
  const auto [least, most] = tuning.evidence.spread(sample, quantity);
  return fmt::format("{} ({} to {})", quantity_text(quantity, typical(sample, quantity)),
                     quantity_text(quantity, least), quantity_text(quantity, most));
}

SettingMap broker_settings_of(const Tuning& tuning) {
  const Trial trial = tuning.space.trial_at(tuning.chosen);
  SettingMap settings;
  for (const auto& [name, value] : trial.shown_settings()) {
    if (const SettingInfo* const of_topic = find_topic_setting(name)) {
      settings[std::string(of_topic->name)] = value;
    } else if (find_setting(name) != nullptr) {
      settings.try_emplace(name, value);
    }
  }
  if (trial.shards > 0) {
    settings["shards"] = std::to_string(trial.shards);
  }
  if (trial.durability) {
    settings["durability"] = *trial.durability;
  }
  return settings;
}

SettingMap client_settings_of(const Tuning& tuning) {
  const Workload workload = tuning.space.trial_at(tuning.chosen).workload;
  const auto linger =
      std::chrono::ceil<std::chrono::milliseconds>(workload.linger.value_or(Duration()));
  return {{"acks", std::string(name_of(workload.acks))},
          {"batch.size", std::to_string(workload.batch_wire_bytes_max())},
          {"compression.type", std::string(name_of(workload.codec))},
          {"linger.ms", std::to_string(linger.count())}};
}

std::string properties_text(const Tuning& tuning, const SettingMap& settings) {
  std::vector<std::string> comments = verdict_of(tuning);
  comments.insert(comments.begin(), "From `millrace tune`, for " +
                                        tuning.space.trial_at(tuning.chosen).workload.describe() +
                                        ".");
  for (const Quantity quantity : kQuantities) {
    comments.push_back(fmt::format("Predicted {}: {}", name_of(quantity),
                                   prediction_text(tuning, tuning.chosen_sample(), quantity)));
  }
  std::string text;
  for (const std::string& comment : comments) {
    text += fmt::format("# {}\n", printable(comment));
  }
  for (const auto& [name, value] : settings) {
    text += fmt::format("{}={}\n", name, property_value(value));
  }
  return text;
}

}  // namespace millrace::bench
