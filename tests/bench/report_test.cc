#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "bench/page/page.h"
#include "bench/report/bench_document.h"
#include "bench/report/csv.h"
#include "bench/report/diagnosis.h"
#include "bench/report/json.h"
#include "bench/report/summary.h"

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
  measurement.produced.measured = {records, records * 1000, records, records};
  measurement.produced.latency_us.record(latency / 1us, records);
  return measurement;
}

RunReport run_of(const Measurement& measurement, const char* name = "custom") {
  RunReport run = summarise({.name = name, .record_bytes = 1000}, measurement);
  run.durability = "fsync";
  return run;
}

json parsed(std::vector<RunReport> runs) {
  return json::parse(to_json({.runs = std::move(runs)}));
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
  EXPECT_EQ(result.at("histograms_us").at("produce"),
            json::parse(R"({"values": [250], "counts": [500000]})"));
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
  const std::vector runs{summarise(paced, measured(21, 1ms)), summarise(paced, measured(20, 2ms)),
                         summarise(paced, measured(22, 1500us))};
  EXPECT_EQ(by_trial(runs).front().median().produce.records, 22U);
}

TEST(Summary, TheFinalSyncIsChargedToAllThatWasWritten) {
  Measurement measurement = measured(3000);
  measurement.warmup = 1s;
  measurement.produced.warmup.records = 5000;
  RunReport run = run_of(measurement);
  add_final_sync(run, 1s);
  EXPECT_EQ(run.produce.mb_per_s, 1.5);
  EXPECT_DOUBLE_EQ(run.final_sync->mb_per_s, 2.0);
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

TEST(Summary, FlagsARateThatIsStillFallingButNotOneThatHasSettled) {
  const auto is_flagged = [](std::vector<uint64_t> thirds) {
    Measurement measurement = measured(10);
    for (int moment = 1; moment <= 30; ++moment) {
      const uint64_t before = moment == 1 ? 0 : measurement.timeline.back().produced_bytes;
      measurement.timeline.push_back({moment * 100ms, before + thirds[(moment - 1) / 10]});
    }
    return run_of(measurement).rate_was_falling;
  };
  EXPECT_TRUE(is_flagged({100, 85, 70}));
  EXPECT_TRUE(is_flagged({100, 100, 60}));
  EXPECT_FALSE(is_flagged({100, 60, 60}));
  EXPECT_FALSE(is_flagged({100, 97, 93}));
}

TEST(Diagnosis, NamesWhatWasFull) {
  RunReport run = run_of(measured(200'000));
  const DriveUse drive{.traffic = Traffic{.written_bytes = 420'000'000},
                       .limit = DeviceLimit{1000}};
  const ShardCounters counts{{"flushes", 100}, {"written_bytes", 210'000'000}};
  run.usage = {2, 2, 999'000'000, {drive, drive}, {{1, 0, 0.3, counts}, {1, 1, 0.2, counts}}};
  const Diagnosis diagnosis = diagnose(run);
  EXPECT_DOUBLE_EQ(*diagnosis.device_share, 0.1) << "two directories share the drive";
  EXPECT_DOUBLE_EQ(*diagnosis.write_amplification, 2.1);
  EXPECT_DOUBLE_EQ(*diagnosis.bytes_per_flush, 2.1e6);
  EXPECT_EQ(diagnosis.bottleneck, "flush");

  run.usage.shards[1].cpu_share = 0.95;
  EXPECT_EQ(diagnose(run).bottleneck, "shard");
  run.server_cpu_s_per_gb = 19;
  EXPECT_EQ(diagnose(run).bottleneck, "cpu");
  run.usage.drives[0].limit->write_mb_per_s = 220;
  EXPECT_EQ(diagnose(run).bottleneck, "drive");
  run.generator_cpu_share = 0.95;
  EXPECT_EQ(diagnose(run).bottleneck, "generator");
  run.workload.records_per_s = 100'000;
  EXPECT_EQ(diagnose(run).bottleneck, "rate");
}

TEST(Table, ShowsTheMedianAndTheSpread) {
  const std::string table =
      document_of({.runs = {run_of(measured(2'468'000, 1500us)), run_of(measured(2000)),
                            run_of(measured(4'000'000))}})
          .text();
  EXPECT_THAT(table, HasSubstr("durability fsync"));
  EXPECT_THAT(table, ContainsRegex("custom +produce +1,234 +1,234,000 +1.50 ms"));
  EXPECT_THAT(table, HasSubstr("median of 3 runs, which ranged from 1.00 to 2,000 MB/s"));
}

RunReport swept(uint64_t records, GridPoint point) {
  RunReport run = run_of(measured(records));
  run.point = std::move(point);
  return run;
}

TEST(HeatMap, HasTheLastTwoKeysAndAGapForAFailedTrial) {
  const std::vector runs{swept(2000, {{"a", "1"}, {"b", "x"}}),
                         swept(8000, {{"a", "1"}, {"b", "y"}}),
                         swept(4000, {{"a", "2"}, {"b", "y"}})};
  const HeatMap map = heat_maps_of(by_trial(runs)).front();
  EXPECT_THAT(map.rows.values, ElementsAre("1", "2"));
  EXPECT_THAT(map.cells, ElementsAre(ElementsAre(1, 4), ElementsAre(std::nullopt, 2)));
  EXPECT_DOUBLE_EQ(map.heat(2), 0.5);
}

TEST(UsersText, StaysTextInATerminalASpreadsheetAndAPage) {
  const Report report{.runs = {swept(2000, {{"key", "=A1,\"</script>\x1b"}})}};
  EXPECT_THAT(document_of(report).text(), testing::Not(HasSubstr("\x1b")));
  EXPECT_THAT(to_csv(report), HasSubstr("\ncustom,\"'=A1,\"\"</script>\x1b\",fsync,1,1000,"));
  EXPECT_THAT(to_html(document_of(report)), HasSubstr("\\u003c/script>\\u001b"));
}

}  // namespace
}  // namespace millrace::bench
