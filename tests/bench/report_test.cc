#include "bench/report/report.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "bench/report/json.h"
#include "bench/report/table.h"

namespace millrace::bench {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// `records` in two seconds, each acknowledged after `latency`.
Measurement measured(uint64_t records, Duration latency = 250us) {
  Measurement measurement{.produce_time = 2s, .consume_time = 2s};
  measurement.produced.add_timed(records, Instant(), Instant(latency));
  return measurement;
}

RunReport run_of(const Measurement& measurement, const char* name = "custom") {
  return summarise({.name = name, .record_bytes = 1000}, measurement, std::nullopt);
}

json parsed(std::vector<RunReport> runs) {
  return json::parse(to_json({.durability = "fsync", .runs = std::move(runs)}));
}

TEST(Json, ASingleRunHasItsFiguresAtTheTopLevel) {
  Measurement measurement = measured(500'000);
  measurement.server_cpu_time = 1s;
  const json result = parsed({run_of(measurement)});

  EXPECT_EQ(result.at("schema").get<int>(), 1);
  EXPECT_TRUE(result.at("host").is_object());
  EXPECT_EQ(result.at("durability").get<std::string>(), "fsync");
  EXPECT_EQ(result.at("workload").at("record_bytes").get<int>(), 1000);
  EXPECT_EQ(result.at("server_cpu_s_per_gb").get<double>(), 2.0);
  EXPECT_EQ(result.at("produce"), json::parse(R"({
    "records": 500000, "warmup_records": 0, "errors": 0, "seconds": 2, "mb_per_s": 250,
    "records_per_s": 250000, "latency_us": {"p50": 250, "p99": 250, "p999": 250, "max": 250}})"));
  EXPECT_TRUE(result.at("consume").at("latency_us").at("p99").is_null());
}

TEST(Json, RepeatsPutTheMedianRunAtTheTopLevel) {
  const json result = parsed({run_of(measured(30)), run_of(measured(10)), run_of(measured(20))});
  EXPECT_EQ(result.at("produce").at("records").get<int>(), 20);
  EXPECT_EQ(result.at("runs").size(), 3U);
  EXPECT_FALSE(result.contains("server_cpu_s_per_gb"));
}

TEST(Json, SeveralWorkloadsAreOnlyUnderRuns) {
  const json result = parsed({run_of(measured(1), "bulk"), run_of(measured(2), "small")});
  EXPECT_FALSE(result.contains("produce"));
  EXPECT_EQ(result.at("runs").at(1).at("workload").at("scenario").get<std::string>(), "small");
}

TEST(Summary, PacedRepeatsAreRankedByLatency) {
  const Workload paced{.records_per_s = 10};
  const std::vector runs{summarise(paced, measured(21, 1ms), std::nullopt),
                         summarise(paced, measured(20, 2ms), std::nullopt),
                         summarise(paced, measured(22, 1500us), std::nullopt)};
  EXPECT_EQ(median_run(runs).produce.records, 22U);
}

TEST(Summary, TheFinalSyncIsChargedToAllThatWasWritten) {
  Measurement measurement = measured(3000);
  measurement.warmup = 1s;
  measurement.produced.warmup_records = 5000;
  const RunReport run = summarise({.record_bytes = 1000}, measurement, 1s);
  EXPECT_EQ(run.produce.mb_per_s, 1.5);
  EXPECT_EQ(run.final_sync->mb_per_s, 2.0);
}

TEST(Summary, WarnsOfWhateverMakesTheFiguresDoubtful) {
  Measurement measurement = measured(10);
  EXPECT_THAT(run_of(measurement).warnings, IsEmpty());

  measurement.produced.add_errors(4, protocol::KafkaError::kMessageTooLarge);
  measurement.ending = Ending::kDiskFilling;
  measurement.overdue = 1s;
  measurement.generator_cpu_share = 0.97;
  const RunReport run = run_of(measurement);
  EXPECT_EQ(run.produce.records_per_s, 5.0);
  EXPECT_THAT(run.warnings, ElementsAre(HasSubstr("4 records, the last with MESSAGE_TOO_LARGE"),
                                        HasSubstr("disk"), HasSubstr("--rate"), HasSubstr("97%")));
}

TEST(Table, ShowsTheMedianAndTheSpread) {
  const std::string table =
      to_table({.durability = "write",
                .runs = {run_of(measured(2'468'000, 1500us)), run_of(measured(2000)),
                         run_of(measured(4'000'000))}});
  EXPECT_THAT(table, HasSubstr("durability write"));
  EXPECT_THAT(table, ContainsRegex("custom +produce +1,234 +1,234,000 +1.50 ms"));
  EXPECT_THAT(table, HasSubstr("median of 3 runs, which ranged from 1.00 to 2,000 MB/s"));
}

}  // namespace
}  // namespace millrace::bench
