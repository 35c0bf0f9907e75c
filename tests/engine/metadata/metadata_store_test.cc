#include "engine/metadata/metadata_store.h"

#include "core/runtime/gate.h"
#include "tests/engine/metadata/backends.h"
#include "tests/support/coroutine_test.h"

namespace millrace {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

class AnyMetadataStore : public testing::TestWithParam<std::string> {
 protected:
  Result<void> commit(std::vector<MetadataChange> changes) {
    return backend->runtime().block_on(store->commit(std::move(changes)));
  }
  Result<MetadataEntry> get(std::string key) {
    return backend->runtime().block_on(store->get(std::move(key)));
  }
  Result<std::vector<MetadataEntry>> list(std::string parent) {
    return backend->runtime().block_on(store->list(std::move(parent)));
  }

  std::unique_ptr<Backend> backend = make_backend(GetParam());
  MetadataStore* store = &backend->open();
};

INSTANTIATE_TEST_SUITE_P(, AnyMetadataStore, testing::Values("File", "Simulated", "ZooKeeper"),
                         [](const auto& kind) { return kind.param; });

TEST_P(AnyMetadataStore, StartsEmpty) {
  EXPECT_THAT(get("/a"), FailsWith(ErrorCode::kNotFound, "/a"));
  EXPECT_THAT(list("/topics"), IsOkAnd(IsEmpty()));
}

TEST_P(AnyMetadataStore, VersionsCountChangesAndRestartWithTheKey) {
  ASSERT_THAT(commit({{"/a", "one", {}}}), IsOk());
  EXPECT_THAT(get("/a"), IsOkAnd(FieldsAre("/a", "one", 0, false)));
  ASSERT_THAT(commit({{"/a", "two", 0}}), IsOk());
  EXPECT_THAT(get("/a"), IsOkAnd(FieldsAre("/a", "two", 1, false)));
  ASSERT_THAT(commit({{"/a", {}, 1}}), IsOk());
  EXPECT_THAT(get("/a"), FailsWith(ErrorCode::kNotFound));
  ASSERT_THAT(commit({{"/a", "three", {}}}), IsOk());
  EXPECT_THAT(get("/a"), IsOkAnd(FieldsAre("/a", "three", 0, false)));
}

TEST_P(AnyMetadataStore, OneFailedExpectationUndoesTheWholeCommit) {
  ASSERT_THAT(commit({{"/a", "one", {}}}), IsOk());
  const std::vector<MetadataChange> wrong{
      {"/a", "exists", {}}, {"/a", "other version", 1}, {"/a", {}, 1}, {"/c", "missing", 0}};
  for (const MetadataChange& change : wrong) {
    EXPECT_THAT(commit({{"/b", "new", {}}, change}), FailsWith(ErrorCode::kConflict, change.key));
    EXPECT_THAT(list(""), IsOkAnd(ElementsAre(FieldsAre("/a", "one", 0, false))));
  }
}

TEST_P(AnyMetadataStore, ACheckChangesNothingAndNeedsItsVersion) {
  ASSERT_THAT(commit({{"/a", "one", {}}}), IsOk());
  const std::vector<MetadataChange> wrong{
      MetadataChange::check("/a", 1), MetadataChange::check("/a", -1),
      MetadataChange::check("/a", int64_t{1} << 32), MetadataChange::check("/no/such", 0)};
  for (const MetadataChange& check : wrong) {
    EXPECT_THAT(commit({{"/b", "new", {}}, check}), FailsWith(ErrorCode::kConflict, check.key));
  }
  ASSERT_THAT(commit({MetadataChange::check("/a", 0), {"/b", "new", {}}}), IsOk());
  EXPECT_THAT(list(""), IsOkAnd(ElementsAre(FieldsAre("/a", "one", 0, false),
                                            FieldsAre("/b", "new", 0, false))));
}

TEST_P(AnyMetadataStore, RemovingWithoutAVersionRequiresThatTheKeyIsAbsent) {
  ASSERT_THAT(commit({{"/t/a", {}, {}}, {"/b", "", {}}}), IsOk());
  EXPECT_THAT(get("/t/a"), FailsWith(ErrorCode::kNotFound));
  EXPECT_THAT(commit({{"/t/a", {}, {}}, {"/b", {}, {}}}), FailsWith(ErrorCode::kConflict, "/b"));
  EXPECT_THAT(get("/b"), IsOk());
}

TEST_P(AnyMetadataStore, EachChangeSeesThoseBeforeIt) {
  ASSERT_THAT(commit({}), IsOk());
  ASSERT_THAT(commit({{"/a", "one", {}}, {"/a", "two", 0}, MetadataChange::check("/a", 1)}),
              IsOk());
  EXPECT_THAT(get("/a"), IsOkAnd(FieldsAre("/a", "two", 1, false)));
}

TEST_P(AnyMetadataStore, AParentIsNotAKey) {
  ASSERT_THAT(commit({{"/t/u/a", "", {}}}), IsOk());
  EXPECT_THAT(get("/t/u"), FailsWith(ErrorCode::kNotFound));
  EXPECT_THAT(list("/t"), IsOkAnd(IsEmpty()));
}

TEST_P(AnyMetadataStore, ListsOnlyDirectChildrenInOrder) {
  for (const char* const key : {"/t/b", "/t/a", "/t/c/deep", "/t/a-1", "/t-1", "/ta"}) {
    ASSERT_THAT(commit({{key, "", {}}}), IsOk());
  }
  EXPECT_THAT(list("/t"), IsOkAnd(ElementsAre(FieldsAre("/t/a", "", 0, false),
                                              FieldsAre("/t/a-1", "", 0, false),
                                              FieldsAre("/t/b", "", 0, false))));
}

TEST_P(AnyMetadataStore, ANewSessionSeesEveryByteAndVersion) {
  const std::string bytes = sim::SeededRandom(1).bytes(100'000);
  ASSERT_THAT(commit({{"/a", "", {}}, {"/b", "", {}}, {"/c", "", {}}}), IsOk());
  ASSERT_THAT(commit({{"/a", bytes, 0}, {"/b", {}, 0}}), IsOk());
  store = &backend->open();
  EXPECT_THAT(list(""), IsOkAnd(ElementsAre(FieldsAre("/a", bytes, 1, false),
                                            FieldsAre("/c", "", 0, false))));
}

Task<> increment(MetadataStore& store) {
  while (true) {
    const std::string key = "/counter";
    const auto entry = co_await store.get(key);
    CO_ASSERT_OK(entry);
    const std::vector<MetadataChange> changes{{key, entry->value + "+", entry->version}};
    const auto committed = co_await store.commit(changes);
    if (!committed.failed_with(ErrorCode::kConflict)) {
      EXPECT_THAT(committed, IsOk());
      co_return;
    }
  }
}

Task<> increment_at_once(Scheduler& scheduler, MetadataStore& store, int times) {
  Gate gate(scheduler);
  for (int started = 0; started < times; ++started) {
    gate.spawn(increment(store));
  }
  co_await gate.drain();
}

TEST_P(AnyMetadataStore, RacingCommitsLoseNoUpdate) {
  ASSERT_THAT(commit({{"/counter", "", {}}}), IsOk());
  Runtime& runtime = backend->runtime();
  runtime.block_on(increment_at_once(runtime.shards()[0]->scheduler, *store, 5));
  store = &backend->open();
  EXPECT_THAT(get("/counter"), IsOkAnd(FieldsAre("/counter", "+++++", 5, false)));
}

}  // namespace
}  // namespace millrace
