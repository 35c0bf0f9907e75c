// A process that embeds an engine, and makes one call for each line of its input. It answers each
// with the result's code, effect, offset and node, and then what the call has found or its message.

#include <iostream>
#include <millrace/millrace.hpp>
#include <sstream>

namespace {

millrace::Result call(const millrace::Engine& engine, std::istream& words, std::ostream& found) {
  std::string verb;
  std::string topic;
  std::string text;
  int32_t index = 0;
  int64_t number = 0;
  words >> verb >> topic >> index >> text >> number;
  if (verb == "create") {
    return engine.create_topic(topic, {.partitions = index, .replicas = std::stoi(text)});
  }
  if (verb == "nodes") {
    return engine.list_nodes([&](const millrace_node_info& node) {
      found << node.id << '@' << node.host << ':' << node.port << ' ';
    });
  }
  if (verb == "changes") {
    const millrace::Result changed = engine.await_change(number, std::chrono::seconds(30));
    found << changed.number << ' ';
    return engine.list_partitions(topic, number, [&](const millrace_partition_info& each) {
      found << each.index << ',' << each.leader << ',' << each.in_sync_count << ' ';
    });
  }
  if (verb == "producer") {
    const millrace::Result made = engine.new_producer();
    found << made.number;
    return made;
  }
  auto log = engine.partition(topic, index);
  if (!log) {
    return log;
  }
  if (verb == "append") {
    millrace::AppendOptions options{.timeout = std::chrono::seconds(1),
                                    .compression = static_cast<int32_t>(text.size() % 5)};
    if (int32_t sequence = 0; words >> sequence) {
      options.producer = {number, sequence, 0};
    }
    return log->append({.key = text, .value = text}, options);
  }
  if (verb == "read") {
    return log->read().for_each(
        [&](const millrace::Record& each) { found << each.value.text() << ' '; });
  }
  if (verb == "place") {
    found << millrace::partition_for(text, static_cast<int32_t>(number));
    return log;
  }
  return verb == "store" ? log->store_position(text, number) : log->load_position(text);
}

}  // namespace

int main(int argc, char** argv) {
  millrace::OpenOptions options;
  for (const std::string_view setting : std::span(argv + 1, argv + argc)) {
    const size_t equals = setting.find('=');
    options.settings.push_back(
        {std::string(setting.substr(0, equals)), std::string(setting.substr(equals + 1))});
  }
  auto engine = millrace::Engine::open(options);
  std::cout << (engine ? "ready" : engine.message) << '\n' << std::flush;
  for (std::string line; engine && std::getline(std::cin, line);) {
    std::istringstream words(line);
    std::ostringstream found;
    const millrace::Result result = call(*engine, words, found);
    std::cout << result.code << ' ' << result.effect << ' ' << result.offset << ' ' << result.node
              << ' ' << (result ? found.str() : result.message) << '\n'
              << std::flush;
  }
  return engine->close() ? 0 : 1;
}
