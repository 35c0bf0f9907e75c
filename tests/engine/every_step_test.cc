#include <set>

#include "tests/engine/upkeep_fixture.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;

/// Takes a crash image before every operation of a short life, and recovers each.
class CrashAtEveryStep : public UpkeepFixture {
 protected:
  struct Image {
    sim::Filesystem files;
    size_t acknowledged = 0;
    Offset deleted_before;
    std::string step;
  };

  void live(TopicOverrides overrides, const std::vector<SettingValue>& settings) {
    start_with(std::move(overrides), settings);
    node->world.run_for(100ms);
    node->files.before_each([this](const sim::Operation& operation) {
      using enum sim::Operation::Kind;
      if (!std::set{kRead, kSize, kList}.contains(operation.kind)) {
        const auto crash = random.one_in(4) ? sim::Crash::kProcessKilled : sim::Crash::kPowerCut;
        images_.push_back({node->files.crash_image(crash, random.next()), sent.size(),
                           deleted_before_,
                           fmt::format("operation {}, on {}", operation.number, operation.path)});
      }
    });
    for (int round = 0; round < 2; ++round) {
      for (int count = 0; count < 6; ++count) {
        send({record(std::to_string(random.below(4)), random.one_in(3) ? 3000 : 500),
              tombstone(std::to_string(random.below(4)))});
      }
      if (topic->settings.deletes()) {
        deleted_before_ = delete_records(Offset{5 + 12 * round}).value();
      }
      let_upkeep_run();
    }
    EXPECT_THAT(node->stop(), IsOk());
    node->files.before_each({});
  }

  Result<void> check(Image image, bool compacted) {
    TestNode heir(random.next(), {{"log.cleaner.enable", "false"}}, std::move(image.files));
    MR_TRY(heir.start({.shard_count = 1}));
    const TopicPointer recovered = heir.topic("t");
    const auto start = find_offset(heir, recovered, OffsetQuery::Kind::kStart);
    MR_TRY(start);
    const auto end = find_offset(heir, recovered, OffsetQuery::Kind::kEnd);
    MR_TRY(end);
    if (*start < image.deleted_before || *start > deleted_before_ ||
        static_cast<size_t>(end->value) < image.acknowledged) {
      return make_error(ErrorCode::kCorrupt, "the log runs from {} to {}", start->value,
                        end->value);
    }
    const auto found = read_records(heir, recovered);
    MR_TRY(found);
    return check_remains({sent.begin(), sent.lower_bound(end->value)}, *found, *start, compacted);
  }

  void check_every_image(bool compacted) {
    ASSERT_GT(images_.size(), 100);
    for (Image& image : images_) {
      const std::string step = image.step;
      ASSERT_THAT(check(std::move(image), compacted), IsOk()) << step;
    }
  }

 private:
  std::vector<Image> images_;
  Offset deleted_before_;
};

TEST_F(CrashAtEveryStep, OfAppendRollCheckpointAndRetention) {
  live({}, {{"journal.bypass.bytes", "2000"}, {"checkpoint.interval.ms", "5"}});
  EXPECT_EQ(files_of(0, "00000000000000000000.log").size(), 0);
  check_every_image(false);
}

TEST_F(CrashAtEveryStep, OfCompaction) {
  live({{"cleanup.policy", "compact"}, {"delete.retention.ms", "300"}}, {});
  start_again();
  EXPECT_LT(offsets().size(), sent.size() / 2);
  check_every_image(true);
}

}  // namespace
}  // namespace millrace
