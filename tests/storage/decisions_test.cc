#include <map>

#include "storage/compaction/compaction_plan.h"
#include "storage/compaction/key_map.h"
#include "storage/recovery/recovery_table.h"
#include "storage/retention/retention_rule.h"
#include "tests/support/coroutine_test.h"

namespace millrace {
namespace {

constexpr Uuid kOurs{1, 1};
constexpr Uuid kTheirs{2, 2};

TEST(RecoveryTable, JudgesADirectory) {
  using enum DirectoryVerdict;
  const RecoveryPoint none;
  const RecoveryPoint empty{.synced = {.segment = {0}}};
  const RecoveryPoint used{.synced = {.offset = {25}, .segment = {20}}, .history = {.start = {12}}};
  RecoveryPoint marked = used;
  marked.mark = {{30}, 100};

  struct Row {
    PartitionContents found;
    const RecoveryPoint& point;
    DirectoryVerdict verdict;
  };
  const std::vector<Row> rows{
      {{}, none, kCreate},
      {{kOurs, {}}, empty, kCreate},
      {{kOurs, {}}, used, kSegmentsMissing},
      {{kTheirs, {{0}}}, empty, kSetAsideAndCreate},
      {{kTheirs, {{10}, {20}}}, used, kUnidentified},
      {{std::nullopt, {{0}}}, none, kUnidentified},
      {{kOurs, {{500}}}, none, kRecover},
      {{kOurs, {{10}, {20}}}, used, kRecover},
      {{kOurs, {{0}, {10}, {20}, {30}}}, marked, kRecover},
      {{kOurs, {{20}}}, used, kSegmentsMissing},
      {{kOurs, {{10}}}, used, kSegmentsMissing},
      {{kOurs, {{10}, {20}}}, marked, kSegmentsMissing},
  };
  for (const Row& row : rows) {
    EXPECT_EQ(judge_directory(row.found, kOurs, row.point), row.verdict) << &row - rows.data();
  }
}

TEST(RecoveryTable, JudgesWhatFollowsTheIntactBatches) {
  using enum TailVerdict;
  const ScanPoint end{.position = 100, .offset = {10}};
  EXPECT_EQ(judge_tail({end, 100, 100}), kWhole);
  EXPECT_EQ(judge_tail({end, 150, 100}), kCut);
  EXPECT_EQ(judge_tail({end, 150, 101}), kShortOfDurable);
  EXPECT_EQ(judge_tail({end, 99, 100}), kShortOfDurable);
  EXPECT_EQ(judge_tail({end, 100, 0, Offset{10}}), kWhole);
  EXPECT_EQ(judge_tail({end, 150, 0, Offset{10}}), kShortOfSuccessor);
  EXPECT_EQ(judge_tail({end, 150, 0, Offset{11}, {}, Offset{11}}), kCut);
  EXPECT_EQ(judge_tail({end, 100, 0, Offset{11}}), kShortOfSuccessor);
  EXPECT_EQ(judge_tail({end, 100, 0, Offset{11}, {.gaps_end = {11}}}), kWhole);
  EXPECT_EQ(judge_tail({end, 100, 0, Offset{9}, {.gaps_end = {11}}}), kShortOfSuccessor);
}

constexpr OldestSegment kOldest{
    .end = {10}, .bytes = 30, .latest_time = {1000}, .log_bytes = 100, .high_watermark = {10}};

TEST(RetentionRule, ASegmentGoesOnlyIfTheRestIsStillAtTheSizeLimit) {
  EXPECT_TRUE(is_expired(kOldest, {.bytes = 70}, {}));
  EXPECT_FALSE(is_expired(kOldest, {.bytes = 71}, {}));
  EXPECT_FALSE(is_expired(kOldest, {}, {INT64_MAX}));
}

TEST(RetentionRule, ASegmentGoesOnceItsYoungestRecordIsOlderThanTheLimit) {
  EXPECT_FALSE(is_expired(kOldest, {.age_ms = 500}, {1500}));
  EXPECT_TRUE(is_expired(kOldest, {.age_ms = 500}, {1501}));
}

TEST(RetentionRule, ASegmentGoesOnceAllOfItIsBeforeTheStart) {
  OldestSegment segment = kOldest;
  segment.log_start = {9};
  EXPECT_FALSE(is_expired(segment, {}, {}));
  segment.log_start = {10};
  EXPECT_TRUE(is_expired(segment, {}, {}));
}

TEST(RetentionRule, NeitherUncommittedRecordsNorAnEmptyActiveSegmentGo) {
  OldestSegment segment = kOldest;
  segment.high_watermark = {9};
  EXPECT_FALSE(is_expired(segment, {0, 0}, {9999}));
  EXPECT_FALSE(is_expired({.is_active = true}, {0, 0}, {9999}));
}

constexpr std::array<SealedSegment, 3> kSealed{{{{0}, {10}, 100, 1, {1000}, {1900}},
                                                {{10}, {20}, 60, 1, {2000}, {2900}},
                                                {{20}, {30}, 40, 1, {3000}, {3900}}}};

TEST(CompactionPlan, ARoundIsDueOnceTheDirtyShareExceedsTheRatio) {
  const LogHistory history{.cleaned_end = {10}};
  EXPECT_EQ(segments_to_clean(kSealed, history, {.dirty_ratio_min = 0.5}, {4000}), 0);
  EXPECT_EQ(segments_to_clean(kSealed, history, {.dirty_ratio_min = 0.49}, {4000}), 3);
  EXPECT_EQ(segments_to_clean(kSealed, {.cleaned_end = {30}}, {}, {4000}), 0);
}

TEST(CompactionPlan, TheLagsHoldYoungSegmentsBackAndHurryOldOnes) {
  EXPECT_EQ(segments_to_clean(kSealed, {}, {.lag_min_ms = 1100}, {4000}), 2);
  EXPECT_EQ(segments_to_clean(kSealed, {}, {.lag_min_ms = 1101}, {4000}), 1);
  const LogHistory history{.cleaned_end = {20}};
  EXPECT_EQ(segments_to_clean(kSealed, history, {.dirty_ratio_min = 1, .lag_max_ms = 1000}, {4000}),
            0);
  EXPECT_EQ(segments_to_clean(kSealed, history, {.dirty_ratio_min = 1, .lag_max_ms = 999}, {4000}),
            3);
}

TEST(CompactionPlan, TombstonesThatAreDueGetARoundOfTheirOwn) {
  const LogHistory history{.cleaned_end = {30}, .tombstones_due = {5000}};
  EXPECT_EQ(segments_to_clean(kSealed, history, {}, {4999}), 0);
  EXPECT_EQ(segments_to_clean(kSealed, history, {}, {5000}), 3);
}

TEST(CompactionPlan, SegmentsMergeUpToTheSizeAndTheRangeOfAnIndex) {
  EXPECT_EQ(segments_to_merge(kSealed, 1), 1);
  EXPECT_EQ(segments_to_merge(kSealed, 199), 2);
  EXPECT_EQ(segments_to_merge(kSealed, 200), 3);
  auto far_apart = kSealed;
  far_apart[2].end = {int64_t{INT32_MAX} + 1};
  EXPECT_EQ(segments_to_merge(far_apart, 200), 2);
}

TEST(KeyMapping, AgreesWithAMapUntilItIsFullAndThenStillTakesKnownKeys) {
  sim::Simulation node;
  sim::SeededRandom random(1);
  KeyMap keys = node.runtime.block_on(KeyMap::make(node.runtime.shard(), UINT32_MAX, 24'000));
  EXPECT_LE(node.runtime.shard().buffers.used(), 32 * kKiB);
  std::map<std::string, Offset> model;
  for (Offset offset; offset.value < 5000; ++offset.value) {
    const std::string key(random.below(1000), 'k');
    const bool fits = model.contains(key) || model.size() < 800;
    ASSERT_EQ(keys.put(as_bytes(key), offset), fits);
    if (fits) {
      model[key] = offset;
    }
  }
  for (std::string key; key.size() < 1000; key += 'k') {
    ASSERT_EQ(keys.latest(as_bytes(key)), model.contains(key) ? model[key] : kNoOffset);
  }
}

}  // namespace
}  // namespace millrace
