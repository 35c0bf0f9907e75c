#include "storage/options.h"

#include <gtest/gtest.h>

#include "core/base/bytes.h"

namespace millrace {
namespace {

/// For one of 4 shards in one of 2 directories.
StoreOptions store_share(std::string_view name, std::string_view value) {
  Settings settings;
  EXPECT_TRUE(settings.set(name, value));
  return StoreOptions::from(settings, "data", 4, 2);
}

LogOptions topic_options(const TopicOverrides& overrides) {
  return LogOptions::from(Settings().for_topic(overrides).value());
}

TEST(StoreOptions, CompactionIsSplitAmongAllStores) {
  const auto rate = [](std::string_view value) {
    return store_share("log.cleaner.io.max.bytes.per.second", value).compaction_bytes_per_second;
  };
  EXPECT_EQ(rate("8 MiB"), kMiB);
  EXPECT_EQ(rate("0"), 32 * kMiB);
  EXPECT_EQ(rate("1"), 1U);
  EXPECT_EQ(rate("1.7976931348623157E308"), 0U);
  EXPECT_EQ(store_share("log.cleaner.dedupe.buffer.size", "8 MiB").key_map_bytes, kMiB);
}

TEST(StoreOptions, TheScrubIsSplitAmongOneDirectorysShards) {
  EXPECT_EQ(store_share("scrub.bytes.per.second", "4 MiB").scrub_bytes_per_second, kMiB);
  EXPECT_EQ(store_share("scrub.bytes.per.second", "1").scrub_bytes_per_second, 1U);
  EXPECT_EQ(store_share("scrub.bytes.per.second", "0").scrub_bytes_per_second, 0U);
}

TEST(StoreOptions, APauseIsNeitherZeroNorTooLongForAnInstant) {
  EXPECT_EQ(store_share("log.cleaner.backoff.ms", "0").compaction_interval,
            std::chrono::milliseconds(1));
  EXPECT_EQ(store_share("scrub.interval.ms", "9223372036854775807").scrub_interval,
            std::chrono::years(100));
}

TEST(LogOptions, TheLongestLagRollsOnlyACompactedTopicsSegments) {
  TopicOverrides overrides{{"segment.ms", "100"}, {"max.compaction.lag.ms", "7"}};
  EXPECT_EQ(topic_options(overrides).segment_ms, 100);
  overrides["cleanup.policy"] = "compact";
  EXPECT_EQ(topic_options(overrides).segment_ms, 7);
  overrides["segment.ms"] = "5";
  EXPECT_EQ(topic_options(overrides).segment_ms, 5);
}

}  // namespace
}  // namespace millrace
