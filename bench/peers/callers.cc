// Many threads make small, durable, blocking writes to Millrace's library or to RocksDB, and their
// rate is printed. bench/peers/embedded.py runs it.

#include <rocksdb/c.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <millrace/millrace.hpp>
#include <random>
#include <thread>

namespace {

constexpr size_t kValueBytes = 100;
constexpr std::chrono::seconds kWarmup{1};

using Write = std::function<void(std::string_view value)>;

void check(const char* failure) {
  if (failure != nullptr && *failure != '\0') {
    std::fprintf(stderr, "error: %s\n", failure);
    std::_Exit(1);
  }
}

double writes_per_second(const Write& write, int caller_count, std::chrono::duration<double> time) {
  std::atomic<uint64_t> writes{0};
  const auto call = [&](const std::stop_token& stop, int seed) {
    std::mt19937_64 random(seed);
    for (std::array<uint64_t, (kValueBytes / 8) + 1> words{}; !stop.stop_requested(); ++writes) {
      std::ranges::generate(words, std::ref(random));
      write({reinterpret_cast<const char*>(words.data()), kValueBytes});
    }
  };
  std::vector<std::jthread> callers(caller_count);
  for (int seed = 0; seed < caller_count; ++seed) {
    callers[seed] = std::jthread(call, seed);
  }
  std::this_thread::sleep_for(kWarmup);
  const uint64_t before = writes;
  const auto start = std::chrono::steady_clock::now();
  std::this_thread::sleep_for(time);
  const auto made = static_cast<double>(writes - before);
  time = std::chrono::steady_clock::now() - start;
  std::ranges::for_each(callers, &std::jthread::request_stop);
  return made / time.count();
}

/// One partition on one shard, since RocksDB has one log.
double with_millrace(const char* directory, const auto& measure) {
  auto engine = millrace::Engine::open({.directory = directory, .settings = {{"shards", "1"}}});
  check(engine.message);
  check(engine->create_topic("callers", {.partitions = 1}).message);
  auto log = engine->partition("callers", 0);
  return measure([&](std::string_view value) { check(log->append({.value = value}).message); });
}

/// With its defaults, and rising keys, which suit it best.
double with_rocksdb(const char* directory, const auto& measure) {
  rocksdb_options_t* const options = rocksdb_options_create();
  rocksdb_options_set_create_if_missing(options, 1);
  rocksdb_writeoptions_t* const synced = rocksdb_writeoptions_create();
  rocksdb_writeoptions_set_sync(synced, 1);
  char* open_failure = nullptr;
  rocksdb_t* const database = rocksdb_open(options, directory, &open_failure);
  check(open_failure);
  std::atomic<uint64_t> next_key{0};
  const double rate = measure([&](std::string_view value) {
    const uint64_t key = htobe64(next_key++);
    char* failure = nullptr;
    rocksdb_put(database, synced, reinterpret_cast<const char*>(&key), sizeof(key), value.data(),
                value.size(), &failure);
    check(failure);
  });
  rocksdb_close(database);
  rocksdb_writeoptions_destroy(synced);
  rocksdb_options_destroy(options);
  return rate;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view store = argc == 5 ? argv[1] : "";
  if ((store != "millrace" && store != "rocksdb") || std::atoi(argv[3]) < 1) {
    std::fputs("Usage: callers millrace|rocksdb DIRECTORY THREADS SECONDS\n", stderr);
    return 2;
  }
  const auto measure = [&](const Write& write) {
    return writes_per_second(write, std::atoi(argv[3]),
                             std::chrono::duration<double>(std::atof(argv[4])));
  };
  std::printf("%.0f\n", store == "millrace" ? with_millrace(argv[2], measure)
                                            : with_rocksdb(argv[2], measure));
}
