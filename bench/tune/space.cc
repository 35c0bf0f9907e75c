#include "bench/tune/space.h"

#include <algorithm>
#include <set>

#include "bench/report/text.h"
#include "core/settings/table.h"
#include "core/settings/units.h"

namespace millrace::bench {
namespace {

using std::chrono::milliseconds;

/// The defaults of Kafka's max.request.size and linger.ms.
constexpr size_t kClientRequestBytes = kMiB;
constexpr Duration kClientLinger = milliseconds(5);

/// A knob with more choices than this is also searched two steps at a time.
constexpr size_t kShortKnobChoices = 6;

constexpr size_t kBypassKnob = 2;

template <class Value, class Make>
Knob knob_over(std::string name, std::set<Value> values, Value usual, const Make& make) {
  values.insert(usual);
  Knob knob{.name = std::move(name),
            .usual = static_cast<size_t>(std::distance(values.begin(), values.find(usual)))};
  std::ranges::transform(values, std::back_inserter(knob.choices), make);
  return knob;
}

Knob fixed_at_usual(Knob knob, std::string reason) {
  return {std::move(knob.name), {std::move(knob.choices[knob.usual])}, 0, std::move(reason)};
}

Knob batch_knob(const Workload& workload, const Settings& settings) {
  const auto batch_bytes_max = std::min<size_t>(settings.number(Setting::kMessageMaxBytes),
                                                kClientRequestBytes / workload.batches_per_request);
  const size_t usual = std::max(workload.batch_bytes, workload.record_bytes);
  std::set<size_t> sizes;
  std::set<size_t> counts{workload.records_per_batch()};
  Workload changed = workload;
  for (size_t bytes = kKiB; bytes <= kClientRequestBytes; bytes *= 2) {
    changed.batch_bytes = bytes == kClientRequestBytes ? bytes / 8 * 7 : bytes;
    if (changed.batch_bytes >= workload.record_bytes && changed.validate() &&
        changed.batch_wire_bytes_max() <= batch_bytes_max &&
        counts.insert(changed.records_per_batch()).second) {
      sizes.insert(changed.batch_bytes);
    }
  }
  return knob_over("batch size", sizes, usual, [](size_t bytes) {
    return Choice{.label = exact_size_text(bytes), .batch_bytes = bytes};
  });
}

Knob linger_knob(const Workload& workload) {
  std::set<Duration> times;
  for (const int time : {0, 1, 2, 5, 10, 20, 50, 100}) {
    times.insert(milliseconds(time));
  }
  Knob knob =
      knob_over("linger", times, workload.linger.value_or(kClientLinger),
                [](Duration time) { return Choice{.label = time_text(time), .linger = time}; });
  return workload.is_paced()
             ? knob
             : fixed_at_usual(std::move(knob), "without --rate a batch is always full at once");
}

class SettingKnobs {
 public:
  SettingKnobs(const Trial& base, const Settings& settings) : base_(base), settings_(settings) {}

  [[nodiscard]] Knob bypass() const {
    return sized(Setting::kJournalBypassBytes, {0, 16 * kKiB, 64 * kKiB, 256 * kKiB, kMiB});
  }

  [[nodiscard]] Knob segment() const {
    return sized(Setting::kSegmentBytes, {16 * kMiB, 64 * kMiB, 256 * kMiB, kGiB});
  }

  /// The limit for a whole reply keeps its proportion to that for one partition.
  [[nodiscard]] Knob fetch_size() const {
    constexpr Setting kReply = Setting::kReplicaFetchResponseMaxBytes;
    Knob knob = sized(Setting::kReplicaFetchMaxBytes, {256 * kKiB, kMiB, 4 * kMiB});
    const bool follows = !is_given(kReply) && knob.fixed.empty();
    for (Choice& choice : knob.choices) {
      const uint64_t each = parse_size(choice.settings.begin()->second).value();
      choice.settings[name(kReply)] = std::to_string(follows ? each / 2 * 3 : number(kReply));
    }
    return knob;
  }

  /// A leader that gathers must not wait long, so the two settings go together.
  [[nodiscard]] Knob fetch_gathering() const {
    constexpr Setting kLeast = Setting::kReplicaFetchMinBytes;
    constexpr Setting kWait = Setting::kReplicaFetchWaitMaxMs;
    using Pair = std::pair<uint64_t, uint64_t>;
    const auto choice_of = [](Pair pair) {
      return Choice{
          fmt::format("{} or {} ms", exact_size_text(pair.first), pair.second),
          {{name(kLeast), std::to_string(pair.first)}, {name(kWait), std::to_string(pair.second)}}};
    };
    Knob knob = knob_over<Pair>(name(kLeast), {{64 * kKiB, 1}, {512 * kKiB, 5}},
                                {number(kLeast), number(kWait)}, choice_of);
    return is_given(kLeast) || is_given(kWait) ? fixed_at_usual(std::move(knob), kGiven) : knob;
  }

 private:
  static constexpr const char* kGiven = "you have set it";

  static std::string name(Setting setting) { return std::string(setting_info(setting).name); }
  [[nodiscard]] uint64_t number(Setting setting) const { return settings_.number(setting); }
  [[nodiscard]] bool is_given(Setting setting) const { return base_.is_given(name(setting)); }

  [[nodiscard]] Knob sized(Setting setting, std::set<uint64_t> sizes) const {
    Knob knob = knob_over(name(setting), std::move(sizes), number(setting), [&](uint64_t bytes) {
      return Choice{.label = exact_size_text(bytes),
                    .settings = {{name(setting), std::to_string(bytes)}},
                    .bytes = bytes};
    });
    return is_given(setting) ? fixed_at_usual(std::move(knob), kGiven) : knob;
  }

  const Trial& base_;
  const Settings& settings_;
};

/// Thresholds that every batch reaches all mean "never through the journal". One stands for them,
/// so that no runs are spent on telling them apart: the default, or else the highest.
size_t plain_bypass(const Space& space, const Point& point) {
  const Workload workload = space.trial_at(point).workload;
  const bool are_alike = !workload.lingers() && workload.codec == Codec::kNone &&
                         !workload.record_range && !workload.payloads;
  const size_t batch_bytes = are_alike ? workload.records_per_batch() * workload.record_bytes : 0;
  const Knob& knob = space.knobs[kBypassKnob];
  const size_t reached = std::ranges::count_if(
      knob.choices, [&](const Choice& choice) { return choice.bytes <= batch_bytes; });
  return point[kBypassKnob] < reached ? std::min(knob.usual, reached - 1) : point[kBypassKnob];
}

}  // namespace

Result<Space> Space::around(Trial base) {
  auto settings = base.effective_settings();
  MR_TRY(settings);
  const SettingKnobs broker(base, *settings);
  std::vector<Knob> knobs{batch_knob(base.workload, *settings), linger_knob(base.workload),
                          broker.bypass()};
  if (base.workload.nodes() > 1) {
    knobs.insert(knobs.end(), {broker.fetch_size(), broker.fetch_gathering()});
  }
  knobs.push_back(broker.segment());
  return Space{std::move(base), std::move(*settings), std::move(knobs)};
}

Point Space::defaults() const {
  Point point;
  std::ranges::transform(knobs, std::back_inserter(point), &Knob::usual);
  return point;
}

Trial Space::trial_at(const Point& point) const {
  Trial trial = base;
  for (size_t index = 0; index < knobs.size(); ++index) {
    const Choice& choice = knobs[index].choices[point[index]];
    for (const auto& [name, value] : choice.settings) {
      trial.set(name, value);
    }
    trial.workload.batch_bytes = choice.batch_bytes.value_or(trial.workload.batch_bytes);
    trial.workload.linger = choice.linger ? choice.linger : trial.workload.linger;
  }
  return trial;
}

std::string Space::label(const Point& point) const {
  std::vector<std::string> changes;
  for (size_t index = 0; index < knobs.size(); ++index) {
    if (point[index] != knobs[index].usual) {
      changes.push_back(knobs[index].name + ' ' + knobs[index].choices[point[index]].label);
    }
  }
  return changes.empty() ? "defaults" : fmt::to_string(fmt::join(changes, ", "));
}

std::vector<Point> Space::neighbours(const Point& point) const {
  std::vector<Point> near;
  for (const int step : {2, 1, -2, -1}) {
    for (size_t index = 0; index < segment_knob(); ++index) {
      const size_t count = knobs[index].choices.size();
      const size_t choice = point[index] + step;
      if (choice < count && (std::abs(step) == 1 || count > kShortKnobChoices)) {
        Point moved = point;
        moved[index] = choice;
        moved[kBypassKnob] = plain_bypass(*this, moved);
        near.push_back(std::move(moved));
      }
    }
  }
  return near;
}

}  // namespace millrace::bench
