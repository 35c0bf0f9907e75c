#include "bench/tune/tuner.h"

#include <algorithm>
#include <numeric>

#include "bench/load/cpu_time.h"
#include "bench/report/text.h"
#include "bench/tune/segments.h"
#include "core/io/interruption.h"

namespace millrace::bench {
namespace {

// The part of the budget by which each stage must end.
constexpr double kSearchEnd = 0.36;
constexpr double kRaceEnd = 0.56;
constexpr double kSettleEnd = 0.64;
constexpr double kSegmentsEnd = 0.8;

constexpr size_t kRacers = 3;
constexpr size_t kRaceRoundsMax = 6;
constexpr size_t kSettlingRunsMax = 4;
constexpr size_t kSegmentRoundsMax = 3;
constexpr size_t kConfirmingRunsMax = 10;
constexpr double kAssumedFillBytesPerS = 300e6;
/// With less than this for a partition in a run, not even a head start makes it roll.
constexpr double kRollingBytesMin = 8 * kKiB;

class Tuner {
 public:
  Tuner(Rig& rig, const std::function<Instant()>& clock, Instant deadline, const Logger& log,
        Tuning& tuning)
      : rig_(rig),
        clock_(clock),
        start_(clock()),
        budget_(deadline - start_),
        log_(log),
        tuning_(tuning),
        space_(tuning.space),
        evidence_(tuning.evidence),
        chosen_(tuning.chosen) {}

  Result<void> run() {
    Result<void> outcome = search();
    for (const auto stage : {&Tuner::race, &Tuner::settle, &Tuner::try_segments, &Tuner::confirm}) {
      outcome = outcome ? (this->*stage)() : outcome;
    }
    keep_defaults_unless_beaten();
    return outcome;
  }

 private:
  Result<void> search() {
    MR_TRY(measure("search", space_.defaults()));
    for (std::optional<Point> next;
         has_time(kSearchEnd) && (next = evidence_.most_promising(space_));) {
      MR_TRY(measure("search", *next));
      chosen_ = evidence_.best();
    }
    return {};
  }

  /// A machine's speed drifts, so the best few are judged by runs that they make in turn.
  Result<void> race() {
    std::vector<Point> racers = evidence_.contenders(kRacers);
    Evidence laps(evidence_.goal());
    const auto rest_of_round = [&] { return run_time_ * static_cast<int>(racers.size() - 1); };
    for (size_t round = 0;
         round < kRaceRoundsMax && racers.size() > 1 && has_time(kRaceEnd, rest_of_round());
         ++round) {
      for (const Point& point : racers) {
        const Result<Outcome> outcome = measure("race", point);
        MR_TRY(outcome);
        laps.add(point, *outcome);
      }
      std::ranges::reverse(racers);
      chosen_ = round > 0 ? laps.best() : evidence_.best();
    }
    return {};
  }

  /// Puts back every default that the choice cannot be shown to beat.
  Result<void> settle() {
    for (size_t knob = space_.segment_knob(); knob-- > 0;) {
      Point rival = chosen_;
      rival[knob] = space_.knobs[knob].usual;
      if (rival == chosen_) {
        tuning_.reasons[knob] = "nothing that was tried beat the default";
        continue;
      }
      const auto is_open = [&] {
        return evidence_.at(rival).size() < kSettlingRunsMax &&
               !evidence_.beats(evidence_.at(chosen_), evidence_.at(rival));
      };
      while (evidence_.at(rival).empty() ? has_time(kSegmentsEnd)
                                         : is_open() && has_time(kSettleEnd)) {
        const bool is_rivals_turn = evidence_.at(rival).size() <= evidence_.at(chosen_).size();
        MR_TRY(measure("settle", is_rivals_turn ? rival : chosen_));
      }
      judge(knob, evidence_.at(chosen_), evidence_.at(rival));
    }
    return {};
  }

  void judge(size_t knob, const Sample& choice, const Sample& usual) {
    const std::string& label = space_.knobs[knob].choices[chosen_[knob]].label;
    std::string& reason = tuning_.reasons[knob];
    if (usual.empty()) {
      reason = "it was part of the best run; there was no time to test it alone";
    } else if (evidence_.beats(choice, usual)) {
      reason = advantage(choice, usual) + " against the default";
    } else {
      reason = fmt::format("{} {}, so the default stays", label, shortfall(choice, usual));
      chosen_[knob] = space_.knobs[knob].usual;
    }
  }

  [[nodiscard]] std::string shortfall(const Sample& choice, const Sample& usual) const {
    return fmt::format("{} ({})",
                       evidence_.beats(usual, choice) ? "proved worse" : "is within noise",
                       advantage(choice, usual));
  }

  [[nodiscard]] std::string advantage(const Sample& one, const Sample& other) const {
    const Quantity quantity = evidence_.deciding_quantity(one, other);
    return fmt::format("{} in {}", change_text(typical(one, quantity) / typical(other, quantity)),
                       name_of(quantity));
  }

  Result<void> try_segments() {
    const size_t knob = space_.segment_knob();
    const Knob& sizes = space_.knobs[knob];
    const RunReport plain = last_runs_.at(chosen_);
    tuning_.stored_bytes_per_s = stored_bytes_per_s(plain);
    const double bytes_to_each = tuning_.stored_bytes_per_s * seconds(plain.workload.duration) /
                                 static_cast<double>(plain.workload.partitions);
    if (sizes.choices.size() == 1 || bytes_to_each < kRollingBytesMin) {
      return {};
    }
    std::vector<Sample>& samples = tuning_.segment_samples;
    for (size_t turn = 0; turn < kSegmentRoundsMax * samples.size(); ++turn) {
      MR_TRY(try_segment_size((sizes.usual + turn) % samples.size(), plain));
    }

    // A default that could not be made to roll in time is given the benefit of never deleting.
    const Sample usual =
        samples[sizes.usual].empty() ? evidence_.at(chosen_) : samples[sizes.usual];
    Evidence among(evidence_.goal());
    for (size_t size = 0; size < samples.size(); ++size) {
      for (const Outcome& outcome : size == sizes.usual ? usual : samples[size]) {
        among.add({size}, outcome);
      }
    }
    chosen_[knob] = among.best().front();
    if (chosen_[knob] != sizes.usual) {
      judge(knob, samples[chosen_[knob]], usual);
    } else if (among.samples().size() > 1) {
      tuning_.reasons[knob] = "no size that was tried beat the default";
    }
    return {};
  }

  Result<void> try_segment_size(size_t size, const RunReport& plain) {
    Point point = chosen_;
    point.back() = size;
    const uint64_t segment_bytes = space_.knobs.back().choices[size].bytes;
    Trial trial = rolling_trial(space_.trial_at(point), segment_bytes, tuning_.stored_bytes_per_s);
    const uint64_t fill_bytes =
        trial.workload.nodes() *
        std::accumulate(trial.head_start_bytes.begin(), trial.head_start_bytes.end(), uint64_t{0});
    const std::optional<double> drive = plain.diagnosis.device_mb_per_s;
    // Freeing the bytes can take as long as writing them.
    const std::chrono::duration<double> extra(2 * static_cast<double>(fill_bytes) /
                                              (drive ? *drive * 1e6 : kAssumedFillBytesPerS));
    if (fill_bytes > rig_.room_bytes() / 2 || std::ranges::count(stuck_sizes_, size) > 0 ||
        !has_time(kSegmentsEnd, std::chrono::duration_cast<Duration>(extra))) {
      return {};
    }
    const Duration stage_end = std::chrono::duration_cast<Duration>(kSegmentsEnd * budget_);
    trial.workload.deletion_patience = start_ + stage_end - clock_() - run_time_;
    const Result<RunReport> run = make(trial);
    MR_TRY(run);
    if (run->usage.count("rolled_segments") == 0 || run->usage.count("deleted_segments") == 0) {
      stuck_sizes_.push_back(size);
      return {};
    }
    tuning_.segment_samples[size].push_back(
        long_run_outcome(*run, plain, typical(evidence_.at(chosen_)), segment_bytes));
    record("segments", point, *run);
    return {};
  }

  /// These runs are fresh, so luck in the search does not flatter the prediction.
  Result<void> confirm() {
    Sample& ours = tuning_.confirmed;
    Sample& defaults = tuning_.confirmed_defaults;
    while (ours.empty() || (ours.size() < kConfirmingRunsMax && has_time(1, run_time_))) {
      const bool reads_back = ours.empty();
      const Result<Outcome> outcome = measure("confirm", chosen_, reads_back);
      MR_TRY(outcome);
      ours.push_back(*outcome);
      const Result<Outcome> usual =
          chosen_ == space_.defaults() ? outcome : measure("confirm", space_.defaults());
      MR_TRY(usual);
      defaults.push_back(*usual);
      if (ours.size() >= 2 && !evidence_.holds(ours) && has_time(1, 3 * run_time_)) {
        fall_back();
      }
    }
    return {};
  }

  // No segment is deleted in the confirming runs, so they can only speak against a segment size.
  void keep_defaults_unless_beaten() {
    Sample& ours = tuning_.confirmed;
    const Sample& defaults = tuning_.confirmed_defaults;
    if (ours.empty() || defaults.empty() || evidence_.beats(ours, defaults)) {
      return;
    }
    Point point = space_.defaults();
    point.back() = evidence_.beats(defaults, ours) ? point.back() : chosen_.back();
    if (point != chosen_) {
      replace_choice(point, fmt::format("measured again, the winner {}, so the default stays",
                                        shortfall(ours, defaults)));
      ours = defaults;
    }
  }

  void fall_back() {
    Point next = evidence_.best();
    for (size_t knob = 0; knob < next.size(); ++knob) {
      Point plainer = next;
      plainer[knob] = space_.knobs[knob].usual;
      const Sample rival = evidence_.at(plainer);
      next = rival.empty() || evidence_.beats(evidence_.at(next), rival) ? next : plainer;
    }
    if (next != chosen_ && evidence_.holds(evidence_.at(next))) {
      replace_choice(next, "the first winner did not hold when it was measured again");
      tuning_.confirmed.clear();
    }
  }

  void replace_choice(const Point& point, const std::string& reason) {
    for (size_t knob = 0; knob < point.size(); ++knob) {
      tuning_.reasons[knob] = point[knob] == chosen_[knob] ? tuning_.reasons[knob] : reason;
    }
    chosen_ = point;
  }

  Result<Outcome> measure(std::string_view stage, const Point& point, bool reads_back = false) {
    Trial trial = space_.trial_at(point);
    trial.reads_back = reads_back;
    const Instant start = clock_();
    Result<RunReport> run = make(trial);
    MR_TRY(run);
    if (!reads_back) {
      const Duration time = clock_() - start;
      run_time_ = std::max(time, (run_time_ + time) / 2);
    }
    const Outcome outcome = record(stage, point, *run);
    evidence_.add(point, outcome);
    for (const std::string& warning :
         stage == "confirm" && point == chosen_ ? run->warnings : std::vector<std::string>()) {
      tuning_.warnings.push_back(fmt::format("run {}: {}", tuning_.runs.size(), warning));
    }
    last_runs_[point] = std::move(*run);
    return outcome;
  }

  Result<RunReport> make(const Trial& trial) {
    Result<RunReport> run = rig_.run(trial);
    if (interrupted()) {
      return Error{ErrorCode::kClosed, "interrupted"};
    }
    if (run && run->has_failed() && (run->read_back || tuning_.runs.empty())) {
      return Error{ErrorCode::kIo, fmt::to_string(fmt::join(run->warnings, "; "))};
    }
    return run;
  }

  Outcome record(std::string_view stage, const Point& point, const RunReport& run) {
    const Outcome outcome = outcome_of(run);
    tuning_.drives = run.usage.drives;
    tuning_.runs.push_back({stage, point, outcome, run.usage.count("rolled_segments"),
                            run.usage.count("deleted_segments")});
    log_.info("{} s, {}: {}: {} MB/s, p99 {}, {} CPU s/GB",
              (clock_() - start_) / std::chrono::seconds(1), stage, space_.label(point),
              figure(outcome.mb_per_s), microseconds_text(outcome.p99_us),
              figure(outcome.cpu_s_per_gb));
    return outcome;
  }

  /// For one more run and `extra`, before `share` of the budget is spent.
  [[nodiscard]] bool has_time(double share, Duration extra = {}) const {
    return seconds(clock_() - start_ + run_time_ + extra) <= share * seconds(budget_);
  }

  Rig& rig_;
  const std::function<Instant()>& clock_;
  const Instant start_;
  const Duration budget_;
  const Logger& log_;
  Tuning& tuning_;
  const Space& space_;
  Evidence& evidence_;
  Point& chosen_;
  Duration run_time_{};  ///< What one takes, from start to clean-up.
  std::map<Point, RunReport> last_runs_;
  std::vector<size_t> stuck_sizes_;  ///< Those whose trial deleted nothing.
};

}  // namespace

Sample Tuning::chosen_sample() const {
  Point plain = chosen;
  plain.back() = space.knobs.back().usual;
  return confirmed.empty() ? evidence.at(plain) : confirmed;
}

Sample Tuning::default_sample() const {
  return confirmed_defaults.empty() ? evidence.at(space.defaults()) : confirmed_defaults;
}

std::pair<uint64_t, uint64_t> Tuning::rolled_and_deleted(size_t size) const {
  std::pair<uint64_t, uint64_t> counts;
  for (const TuningRun& run : runs) {
    if (run.stage == "segments" && run.point.back() == size) {
      counts.first += run.rolled_segments;
      counts.second += run.deleted_segments;
    }
  }
  return counts;
}

void fit_run_times(Duration budget, Workload& workload) {
  using std::chrono::milliseconds;
  const Duration duration =
      std::clamp<Duration>(budget / 90, milliseconds(200), std::chrono::seconds(30));
  workload.duration = std::chrono::floor<milliseconds>(duration);
  workload.warmup = std::chrono::floor<milliseconds>(duration / 2);
}

Result<void> tune(Rig& rig, const std::function<Instant()>& clock, Instant deadline,
                  const Logger& log, Tuning& tuning) {
  Result<void> outcome = Tuner(rig, clock, deadline, log, tuning).run();
  tuning.failure = outcome ? "" : outcome.error().message;
  return outcome;
}

}  // namespace millrace::bench
