// The C functions for engines and queues.

#include "core/settings/properties.h"
#include "library/api/boundary.h"
#include "library/completion_queue.h"

namespace millrace::library {
namespace {

Result<LoadedSettings> settings_of(const millrace_open_options& options) {
  // A position that has been stored stays, unless the caller asks for Kafka's expiry.
  std::vector<Property> file{{"offsets.retention.minutes", std::to_string(INT32_MAX)}};
  if (options.settings_file != nullptr) {
    const auto read = read_properties(options.settings_file);
    MR_TRY(read);
    file.insert(file.end(), read->begin(), read->end());
  }
  const auto settings = array_of(options.settings, options.setting_count, "settings");
  MR_TRY(settings);
  std::vector<Property> overrides;
  for (const millrace_setting& setting : *settings) {
    MR_TRY(require(setting.name, "a setting's name"));
    MR_TRY(require(setting.value, setting.name));
    overrides.push_back({setting.name, setting.value});
  }
  if (options.directory != nullptr) {
    overrides.push_back({"log.dirs", options.directory});
  }
  return load_settings(file, overrides);
}

Logger::Sink sink_of(const millrace_open_options& options) {
  static_assert(static_cast<int>(LogLevel::kError) == MILLRACE_ERROR);
  if (options.log == nullptr) {
    return nullptr;
  }
  return [log = options.log, context = options.log_context](LogLevel level, std::string_view line) {
    log(context, static_cast<int32_t>(level), std::string(line).c_str());
  };
}

Task<Outcome> name_shard(ShardId shard) {
  Outcome outcome;
  outcome.shard = static_cast<int32_t>(shard.value);
  co_return outcome;
}

}  // namespace

extern "C" {
#pragma GCC visibility push(default)

const char* millrace_version() {
  return MILLRACE_VERSION;
}

millrace_result millrace_open(const millrace_open_options* options, millrace_engine** engine) {
  return guarded([&]() -> Outcome {
    MR_TRY(require(engine, "the place for the handle"));
    *engine = nullptr;
    if (Outcome refusal = check_may_block(); !refusal) {
      return refusal;
    }
    const auto given = options_of(options);
    MR_TRY(given);
    const auto loaded = settings_of(*given);
    MR_TRY(loaded);
    auto handle = std::make_unique<millrace_engine>();
    auto node = Node::open(*loaded, sink_of(*given));
    MR_TRY(node);
    handle->node = std::move(*node);
    *engine = handle.release();
    return {};
  });
}

millrace_result millrace_close(millrace_engine* engine) {
  return guarded([&]() -> Outcome {
    MR_TRY(require(engine, "the handle"));
    Outcome outcome = check_may_block();
    if (outcome) {
      MR_TRY(engine->node->close());
    }
    return outcome;
  });
}

millrace_result millrace_engine_free(millrace_engine* engine) {
  if (engine == nullptr) {
    return Outcome().to_result();
  }
  const Uncancellable uncancellable;
  const millrace_result closed = millrace_close(engine);
  if (closed.code != MILLRACE_WOULD_BLOCK && engine->node->is_closed()) {
    delete engine;
  }
  return closed;
}

int32_t millrace_node_id(const millrace_engine* engine) {
  return engine != nullptr ? engine->node->bulletin().latest()->catalog.node_id.value : -1;
}

int32_t millrace_shard_count(const millrace_engine* engine) {
  return engine != nullptr ? static_cast<int32_t>(engine->node->shards().size()) : 0;
}

millrace_result millrace_visit_shard(millrace_engine* engine, int32_t shard,
                                     const millrace_then* then) {
  return drive(then, [&](const Caller& caller) -> Outcome {
    MR_TRY(check_open(engine));
    if (shard < 0 || shard >= millrace_shard_count(engine)) {
      return make_error(ErrorCode::kInvalidArgument, "there is no shard {}: the engine has {}",
                        shard, millrace_shard_count(engine));
    }
    const ShardId id{static_cast<uint32_t>(shard)};
    return hand_to(engine->node->desk(id), caller, [id](Desk&) { return name_shard(id); });
  });
}

millrace_result millrace_queue_new(size_t capacity, millrace_queue** queue) {
  return guarded([&]() -> Outcome {
    MR_TRY(require(queue, "the place for the handle"));
    *queue = nullptr;
    if (capacity > millrace_queue::kCapacityMax) {
      return make_error(ErrorCode::kInvalidArgument, "a queue's capacity is at most {}, not {}",
                        millrace_queue::kCapacityMax, capacity);
    }
    Result<Descriptor> event = make_event();
    MR_TRY(event);
    *queue = new millrace_queue(capacity > 0 ? capacity : millrace_queue::kDefaultCapacity,
                                std::move(*event));
    return {};
  });
}

int millrace_queue_descriptor(const millrace_queue* queue) {
  return queue != nullptr ? queue->descriptor() : -1;
}

size_t millrace_queue_run(millrace_queue* queue, int32_t wait_ms) {
  const Uncancellable uncancellable;
  return queue != nullptr ? queue->run(this_shard != nullptr ? 0 : wait_ms) : 0;
}

void millrace_queue_free(millrace_queue* queue) {
  if (queue != nullptr) {
    const Uncancellable uncancellable;
    queue->give_up();
  }
}

#pragma GCC visibility pop
}  // extern "C"

}  // namespace millrace::library
