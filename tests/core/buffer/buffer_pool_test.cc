#include "core/buffer/buffer_pool.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <filesystem>
#include <fstream>
#include <vector>

#include "tests/sim/seeded_random.h"

namespace millrace {
namespace {

bool is_mapped(std::byte* page) {
  unsigned char resident = 0;
  return mincore(page, 1, &resident) == 0;
}

TEST(BufferPool, SizesArePowersOfTwoAndThenWholeSlabs) {
  EXPECT_EQ(BufferPool::block_size_for(0), 4 * kKiB);
  EXPECT_EQ(BufferPool::block_size_for(4 * kKiB + 1), 8 * kKiB);
  EXPECT_EQ(BufferPool::block_size_for(2 * kMiB), 2 * kMiB);
  EXPECT_EQ(BufferPool::block_size_for(4 * kMiB + 1), 6 * kMiB);
}

TEST(BufferPool, ABlockIsInUseUntilItsLastSliceGoes) {
  BufferPool pool(kMiB);
  Buffer whole = pool.allocate(5000);
  EXPECT_TRUE(whole.unique());
  Buffer part = whole.slice(100, 50).slice(10, 5);
  EXPECT_EQ(part.data(), whole.data() + 110);
  EXPECT_EQ(part.size(), 5);
  EXPECT_FALSE(whole.unique());
  whole = {};
  EXPECT_EQ(pool.used(), 8 * kKiB);
  part = {};
  EXPECT_EQ(pool.used(), 0);
}

TEST(BufferPool, TheBlockFreedLastGoesOutFirst) {
  BufferPool pool(kMiB);
  const Buffer held = pool.allocate(1);
  const std::byte* const freed = pool.allocate(1).data();
  EXPECT_EQ(pool.allocate(1).data(), freed);
}

TEST(BufferPool, ASpentBudgetStillServes) {
  BufferPool pool(8 * kKiB);
  const Buffer first = pool.allocate(1);
  EXPECT_FALSE(pool.spent());
  const Buffer second = pool.allocate(1);
  EXPECT_TRUE(pool.spent());
  EXPECT_EQ(pool.allocate(kMiB).size(), kMiB);
}

TEST(BufferPool, MemoryGoesBackToTheKernel) {
  BufferPool pool(64 * kMiB);
  std::byte* const small = pool.allocate(1).data();
  EXPECT_TRUE(is_mapped(small));
  pool.shrink();
  EXPECT_FALSE(is_mapped(small));
  std::byte* const large = pool.allocate(3 * kMiB).data();
  EXPECT_FALSE(is_mapped(large));
}

TEST(BufferPool, ASmallPoolStartsInSmallPagesAndALargeOneGoesOnInHugeOnes) {
  const auto flags_of = [](const Buffer& buffer) {
    const auto address = reinterpret_cast<uintptr_t>(buffer.data());
    std::ifstream maps("/proc/self/smaps");
    bool is_inside = false;
    for (std::string line; std::getline(maps, line);) {
      if (is_inside && line.starts_with("VmFlags:")) {
        return line;
      }
      if (uintptr_t start = 0, end = 0; std::sscanf(line.c_str(), "%lx-%lx", &start, &end) == 2) {
        is_inside = start <= address && address < end;
      }
    }
    return std::string();
  };
  if (!std::filesystem::exists("/sys/kernel/mm/transparent_hugepage")) {
    GTEST_SKIP() << "this kernel has no transparent huge pages";
  }
  BufferPool pool(kGiB);
  std::vector<Buffer> slabs(33);
  std::ranges::generate(slabs, [&] { return pool.allocate(2 * kMiB); });
  EXPECT_NE(flags_of(slabs.front()).find(" nh"), std::string::npos);
  EXPECT_NE(flags_of(slabs.back()).find(" hg"), std::string::npos);
}

TEST(BufferPool, AChargeSpendsTheBudgetWhileItLasts) {
  BufferPool pool(kMiB);
  const Buffer block = pool.allocate(kMiB / 2);
  {
    const BufferPool::Charge charge(pool, kMiB / 2);
    EXPECT_TRUE(pool.spent());
    EXPECT_EQ(pool.charged(), kMiB / 2);
  }
  EXPECT_EQ(pool.used(), kMiB / 2);
  EXPECT_EQ(pool.charged(), 0);
}

TEST(BufferPool, AChargeTakesThePlaceOfEmptySlabs) {
  BufferPool pool(64 * kMiB);
  std::vector<Buffer> slabs(32);
  std::vector<std::byte*> places;
  for (Buffer& slab : slabs) {
    slab = pool.allocate(BufferPool::kSlabBytes);
    places.push_back(slab.data());
  }
  slabs.clear();
  const auto is_mapped = [](std::byte* place) { return ::msync(place, 1, MS_ASYNC) == 0; };
  EXPECT_EQ(std::ranges::count_if(places, is_mapped), 32);

  const BufferPool::Charge charge(pool, 60 * kMiB);
  EXPECT_EQ(std::ranges::count_if(places, is_mapped), 12) << "4 MiB, and one for each size";
}

TEST(BufferPool, LiveBlocksAreAlignedCountedAndNeverOverlap) {
  sim::SeededRandom random(1);
  BufferPool pool(16 * kMiB);
  std::vector<Buffer> live(40);
  for (int round = 0; round < 2000; ++round) {
    const size_t wanted = random.between(1, size_t{1} << random.between(10, 22));
    Buffer& fresh = live[random.below(live.size())] = pool.allocate(wanted);
    ASSERT_GE(fresh.size(), wanted);
    ASSERT_EQ(reinterpret_cast<uintptr_t>(fresh.data()) % kBlockBytes, 0);
    size_t total = 0;
    for (const Buffer& other : live) {
      total += other.size();
      ASSERT_TRUE(&other == &fresh || other.data() + other.size() <= fresh.data() ||
                  fresh.data() + fresh.size() <= other.data());
    }
    ASSERT_EQ(pool.used(), total);
  }
}

}  // namespace
}  // namespace millrace
