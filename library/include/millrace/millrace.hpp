/// Millrace for C++20: owners for the handles of <millrace/millrace.h>, whose comments hold here
/// too. Nothing throws but allocation, and callbacks and visitors must not.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <memory>
#include <memory_resource>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "millrace.h"

namespace millrace {
inline namespace v1 {

using Milliseconds = std::chrono::milliseconds;
constexpr Milliseconds kForever{MILLRACE_FOREVER};

/// A view of any bytes. It starts out null.
struct Bytes : millrace_bytes {
  Bytes() : millrace_bytes{} {}
  Bytes(millrace_bytes bytes) : millrace_bytes(bytes) {}
  Bytes(std::span<const std::byte> bytes) : Bytes(bytes.data(), bytes.size()) {}
  Bytes(std::string_view text) : Bytes(text.data(), text.size()) {}
  Bytes(const std::string& text) : Bytes(text.data(), text.size()) {}
  Bytes(const char* text) : millrace_bytes{text, text != nullptr ? std::strlen(text) : 0} {}
  Bytes(const void* start, size_t count) : millrace_bytes{count > 0 ? start : "", count} {}

  [[nodiscard]] bool is_null() const { return data == nullptr; }
  [[nodiscard]] std::string_view text() const { return {static_cast<const char*>(data), size}; }
};

using Header = millrace_header;

struct Record {
  Bytes key = {};
  Bytes value = {};
  std::span<const Header> headers = {};
  int64_t timestamp = 0;
  int64_t offset = 0;

  [[nodiscard]] millrace_record to_c() const {
    return {key, value, headers.data(), headers.size(), timestamp, offset};
  }
};

/// True if the call has succeeded.
struct [[nodiscard]] Result : millrace_result {
  Result(const millrace_result& result) : millrace_result(result) {}
  explicit operator bool() const { return code == MILLRACE_OK; }
};

/// A Result with the handle that the call has made. If it has failed, so do that handle's calls.
template <class T>
struct [[nodiscard]] Opened : Result {
  T handle;

  T* operator->() { return &handle; }
  T& operator*() { return handle; }
};

class Loan;
class Queue;

namespace detail {

template <class T, auto Free>
struct Freer {
  void operator()(T* handle) const { static_cast<void>(Free(handle)); }
};

template <class T, auto Free>
using Owner = std::unique_ptr<T, Freer<T, Free>>;

inline int32_t to_c(Milliseconds time) {
  constexpr Milliseconds kMost{std::numeric_limits<int32_t>::max()};
  return time.count() < 0 ? MILLRACE_FOREVER
                          : static_cast<int32_t>((time < kMost ? time : kMost).count());
}

/// Calls a `Visitor*` for C.
template <class Visitor, class Entry>
void forward_to(void* visitor, const Entry* entry) noexcept {
  (*static_cast<Visitor*>(visitor))(*entry);
}

/// Text for C, which would take a zero byte for its end. No name may hold one, so it
/// becomes a character that is just as unwelcome.
class Name {
 public:
  explicit Name(std::string_view text) : text_(text) {
    for (char& each : text_) {
      each = each == '\0' ? '\x01' : each;
    }
  }
  operator const char*() const { return text_.c_str(); }

 private:
  std::string text_;
};

}  // namespace detail

/// How a call is driven. By default it blocks; on_shard() and Queue::then() make the other kinds.
///
/// A callback takes a `const Result&`, or a `Loan` if it is to keep a read's records. One that
/// holds just a pointer or a reference needs no allocation.
class Then {
 public:
  Then() = default;

  /// With null for `queue`, the shard runs it.
  template <class Callback>
  Then(millrace_queue* queue, Callback callback) : then_(millrace_then{}) {
    then_->callback = run<Callback>;
    then_->queue = queue;
    if constexpr (kIsSmall<Callback>) {
      std::memcpy(static_cast<void*>(&then_->context), static_cast<void*>(&callback),
                  sizeof(Callback));
    } else {
      then_->context = new Callback(std::move(callback));
      then_->abandon = [](void* context) { delete static_cast<Callback*>(context); };
    }
  }

  Then(Then&& other) noexcept
      : then_(std::exchange(other.then_, std::nullopt)), lacks_queue_(other.lacks_queue_) {}
  Then& operator=(Then&&) = delete;
  ~Then() {
    if (then_ && then_->abandon != nullptr) {
      then_->abandon(then_->context);
    }
  }

  /// Calls a C function, with this for its last argument.
  template <class Function, class... Arguments>
  Result drive(Function function, Arguments&&... arguments) {
    if (lacks_queue_) {
      return millrace_locate(nullptr);  // The refusal that any null handle gets.
    }
    const Result result = function(arguments..., then_ ? &*then_ : nullptr);
    if (result) {
      then_.reset();
    }
    return result;
  }

 private:
  friend class Queue;

  template <class Callback>
  static constexpr bool kIsSmall =
      sizeof(Callback) <= sizeof(void*) && std::is_trivially_copy_constructible_v<Callback> &&
      std::is_trivially_destructible_v<Callback>;

  template <class Callback>
  static void run(void* context, const millrace_result* result) noexcept;

  std::optional<millrace_then> then_;
  bool lacks_queue_ = false;
};

/// Has the shard run `callback`, which must then be brief, and not block.
template <class Callback>
Then on_shard(Callback callback) {
  return {nullptr, std::move(callback)};
}

/// The result of a read. It holds the records until it is destroyed.
class [[nodiscard]] Loan : public Result {
 public:
  /// Takes over the result's loan.
  explicit Loan(const millrace_result& result)
      : Result(result), loan_(std::exchange(loan, nullptr)) {}

  /// `visit` takes a `const Record&`. If it returns a bool, false stops the walk.
  template <class Visitor>
  Result for_each(Visitor visit) const {
    const auto step = [](void* context, const millrace_record* from) noexcept {
      const Record record{from->key,
                          from->value,
                          {from->headers, from->header_count},
                          from->timestamp,
                          from->offset};
      if constexpr (std::is_void_v<std::invoke_result_t<Visitor&, const Record&>>) {
        (*static_cast<Visitor*>(context))(record);
        return true;
      } else {
        return static_cast<bool>((*static_cast<Visitor*>(context))(record));
      }
    };
    return loan_ ? millrace_each_record(loan_.get(), step, &visit) : millrace_result(*this);
  }

  [[nodiscard]] std::span<const millrace_bytes> chunks() const {
    size_t count = 0;
    const millrace_bytes* const first = millrace_loan_chunks(loan_.get(), &count);
    return {first, count};
  }

  /// It holds no records afterwards, unless it is refused for the sake of its queue.
  Result send(int socket, Milliseconds timeout = {}, Then then = {}) {
    return then.drive([&](const millrace_then* given) {
      millrace_loan* const lent = loan_.release();
      const millrace_result result = millrace_send_loan(lent, socket, detail::to_c(timeout), given);
      if (result.code == MILLRACE_OVERLOADED) {
        loan_.reset(lent);
      }
      return result;
    });
  }

 private:
  detail::Owner<millrace_loan, millrace_release> loan_;
};

template <class Callback>
void Then::run(void* context, const millrace_result* result) noexcept {
  if constexpr (kIsSmall<Callback>) {
    alignas(void*) std::byte place[sizeof(void*)];
    (*static_cast<Callback*>(std::memcpy(place, static_cast<void*>(&context), sizeof(place))))(
        Loan(*result));
  } else {
    (*std::unique_ptr<Callback>(static_cast<Callback*>(context)))(Loan(*result));
  }
}

class Queue {
 public:
  static Opened<Queue> make(size_t capacity = 0);

  /// Has run() run `callback`.
  template <class Callback>
  [[nodiscard]] Then then(Callback callback) const {
    Then made(get(), std::move(callback));
    made.lacks_queue_ = get() == nullptr;
    return made;
  }

  [[nodiscard]] int descriptor() const { return millrace_queue_descriptor(handle_.get()); }
  size_t run(Milliseconds wait = {}) {
    return millrace_queue_run(handle_.get(), detail::to_c(wait));
  }

  [[nodiscard]] millrace_queue* get() const { return handle_.get(); }

 private:
  detail::Owner<millrace_queue, millrace_queue_free> handle_;
};

inline Opened<Queue> Queue::make(size_t capacity) {
  millrace_queue* handle = nullptr;
  Opened<Queue> made{millrace_queue_new(capacity, &handle), {}};
  made->handle_.reset(handle);
  return made;
}

struct AppendOptions {
  int32_t acks = MILLRACE_ACKS_ALL;
  Milliseconds timeout = {};
  std::optional<millrace_producer> producer = {};
  int32_t compression = MILLRACE_UNCOMPRESSED;
  bool pipelined = false;

  [[nodiscard]] millrace_append_options to_c() const {
    return {acks, detail::to_c(timeout), producer ? &*producer : nullptr, compression, pipelined,
            {}};
  }
};

struct Range {
  int64_t from = 0;
  int64_t since = 0;
  int64_t until = 0;
  uint64_t max_bytes = 0;
  uint64_t min_bytes = 0;
  uint64_t label = 0;
  Milliseconds wait = {};
  bool for_sending = false;

  [[nodiscard]] millrace_range to_c() const {
    return {from, since, until, max_bytes, min_bytes, label, detail::to_c(wait), for_sending, {}};
  }
};

/// Any number of threads may use one at a time.
class Partition {
 public:
  Result append(const Record& record, const AppendOptions& options = {}, Then then = {}) const {
    const millrace_record plain = record.to_c();
    const millrace_append_options given = options.to_c();
    return then.drive(millrace_append, get(), &plain, size_t{1}, &given);
  }

  /// As one batch.
  Result append_all(std::span<const Record> records, const AppendOptions& options = {},
                    Then then = {}) const {
    // Larger batches spill to the heap.
    alignas(millrace_record) std::array<std::byte, 64 * sizeof(millrace_record)> room;
    std::pmr::monotonic_buffer_resource memory(room.data(), room.size());
    std::pmr::vector<millrace_record> plain(&memory);
    plain.reserve(records.size());
    for (const Record& record : records) {
      plain.push_back(record.to_c());
    }
    const millrace_append_options given = options.to_c();
    return then.drive(millrace_append, get(), plain.data(), plain.size(), &given);
  }

  Result append_batch(Bytes batch, const AppendOptions& options = {}, Then then = {}) const {
    const millrace_append_options given = options.to_c();
    return then.drive(millrace_append_batch, get(), batch, &given);
  }

  Loan read(const Range& range = {}, Then then = {}) const {
    const millrace_range given = range.to_c();
    return Loan(then.drive(millrace_read, get(), &given));
  }

  Result send(const Range& range, int socket, Milliseconds timeout = {}, Then then = {}) const {
    const millrace_range given = range.to_c();
    return then.drive(millrace_send, get(), &given, socket, detail::to_c(timeout));
  }

  Result interrupt(uint64_t label = 0) const { return millrace_interrupt(get(), label); }
  Result locate() const { return millrace_locate(get()); }
  Result measure(Then then = {}) const { return then.drive(millrace_measure, get()); }

  Result find(int32_t what, int64_t value = 0, Then then = {}) const {
    return then.drive(millrace_find, get(), what, value);
  }

  Result trim(int64_t before, Then then = {}) const {
    return then.drive(millrace_trim, get(), before);
  }

  Result store_position(std::string_view reader, int64_t offset, Then then = {}) const {
    return then.drive(millrace_store_position, get(), detail::Name(reader), offset);
  }

  Result load_position(std::string_view reader, Then then = {}) const {
    return then.drive(millrace_load_position, get(), detail::Name(reader));
  }

  [[nodiscard]] millrace_partition* get() const { return handle_.get(); }

 private:
  friend class Engine;

  detail::Owner<millrace_partition, millrace_partition_free> handle_;
};

inline int32_t partition_for(Bytes key, int32_t partitions) {
  return millrace_partition_for(key, partitions);
}

struct Setting {
  std::string name;
  std::optional<std::string> value;  ///< None puts the node's setting back in force for a topic.
};

struct OpenOptions {
  std::string directory = {};
  std::vector<Setting> settings = {};
  std::string settings_file = {};
  std::function<void(int32_t level, std::string_view line)> log = {};
};

struct TopicOptions {
  int32_t partitions = 0;
  int32_t replicas = 0;
  std::vector<Setting> settings = {};
};

/// Closes the engine when it is destroyed, which must not be on a shard.
class Engine {
 public:
  static Opened<Engine> open(const OpenOptions& options = {});

  Result close() const { return millrace_close(get()); }

  [[nodiscard]] int32_t node_id() const { return millrace_node_id(get()); }
  [[nodiscard]] int32_t shard_count() const { return millrace_shard_count(get()); }

  Result visit_shard(int32_t shard, Then then = {}) const {
    return then.drive(millrace_visit_shard, get(), shard);
  }

  Result create_topic(std::string_view topic, const TopicOptions& options = {},
                      Then then = {}) const {
    return change_topic(millrace_create_topic, topic, options, then);
  }

  Result alter_topic(std::string_view topic, const TopicOptions& options, Then then = {}) const {
    return change_topic(millrace_alter_topic, topic, options, then);
  }

  Result delete_topic(std::string_view topic, Then then = {}) const {
    return then.drive(millrace_delete_topic, get(), detail::Name(topic));
  }

  Opened<Partition> partition(std::string_view topic, int32_t index) const {
    millrace_partition* handle = nullptr;
    Opened<Partition> opened{millrace_partition_open(get(), detail::Name(topic), index, &handle),
                             {}};
    opened->handle_.reset(handle);
    return opened;
  }

  Result new_producer(Then then = {}) const { return then.drive(millrace_new_producer, get()); }

  /// `visit` takes a `const millrace_topic_info&`, and so on.
  template <class Visitor>
  Result list_topics(Visitor visit) const {
    return millrace_list_topics(get(), detail::forward_to<Visitor>, &visit);
  }

  /// An empty `topic` means all.
  template <class Visitor>
  Result list_partitions(std::string_view topic, int64_t since, Visitor visit) const {
    const detail::Name name(topic);
    return millrace_list_partitions(get(), topic.empty() ? nullptr : static_cast<const char*>(name),
                                    since, detail::forward_to<Visitor>, &visit);
  }

  template <class Visitor>
  Result list_nodes(Visitor visit) const {
    return millrace_list_nodes(get(), detail::forward_to<Visitor>, &visit);
  }

  template <class Visitor>
  Result list_statistics(Visitor visit) const {
    return millrace_list_statistics(get(), detail::forward_to<Visitor>, &visit);
  }

  Result await_change(int64_t since, Milliseconds wait, Then then = {}) const {
    return then.drive(millrace_await_change, get(), since, detail::to_c(wait));
  }

  [[nodiscard]] millrace_engine* get() const { return handle_.get(); }

 private:
  using Log = decltype(OpenOptions::log);

  /// The log outlives the engine.
  struct Closer {
    void operator()(millrace_engine* engine) const {
      if (millrace_engine_free(engine).code != MILLRACE_WOULD_BLOCK) {
        delete log;
      }
    }
    Log* log;
  };

  static std::vector<millrace_setting> to_c(const std::vector<Setting>& settings) {
    std::vector<millrace_setting> plain;
    plain.reserve(settings.size());
    for (const Setting& setting : settings) {
      plain.push_back({setting.name.c_str(), setting.value ? setting.value->c_str() : nullptr});
    }
    return plain;
  }

  Result change_topic(decltype(millrace_create_topic) change, std::string_view topic,
                      const TopicOptions& options, Then& then) const {
    const std::vector<millrace_setting> settings = to_c(options.settings);
    const millrace_topic_options given{
        options.partitions, options.replicas, settings.data(), settings.size(), {}};
    return then.drive(change, get(), detail::Name(topic), &given);
  }

  std::unique_ptr<millrace_engine, Closer> handle_{nullptr, Closer{nullptr}};
};

inline Opened<Engine> Engine::open(const OpenOptions& options) {
  const auto or_null = [](const std::string& text) {
    return text.empty() ? nullptr : text.c_str();
  };
  const std::vector<millrace_setting> settings = to_c(options.settings);
  auto log = options.log ? std::make_unique<Log>(options.log) : nullptr;
  millrace_open_options given{};
  given.directory = or_null(options.directory);
  given.settings = settings.data();
  given.setting_count = settings.size();
  given.settings_file = or_null(options.settings_file);
  given.log_context = log.get();
  if (log) {
    given.log = [](void* context, int32_t level, const char* line) noexcept {
      (*static_cast<Log*>(context))(level, line);
    };
  }
  millrace_engine* handle = nullptr;
  Opened<Engine> opened{millrace_open(&given, &handle), {}};
  if (opened) {
    opened->handle_ = {handle, Closer{log.release()}};
  }
  return opened;
}

}  // namespace v1
}  // namespace millrace
