#include "commands.h"

#include <cctype>

namespace {

using Clock = std::chrono::steady_clock;

constexpr EntryId kLastId{INT64_MAX, INT64_MAX};

bool is(std::string_view word, std::string_view name) {
  return std::ranges::equal(word, name, {}, [](unsigned char each) { return std::toupper(each); });
}

int64_t number_from(std::string_view word) {
  const std::optional<int64_t> number = parse_number(word);
  return number ? *number : throw Refusal("value is not an integer or out of range");
}

EntryId id_from(std::string_view word, int64_t default_offset) {
  const size_t dash = word.find('-');
  const auto time = parse_number(word.substr(0, dash));
  const auto offset = dash == word.npos ? default_offset : parse_number(word.substr(dash + 1));
  return time && offset ? EntryId{*time, *offset}
                        : throw Refusal("Invalid stream ID specified as stream command argument");
}

EntryId after(EntryId id) {
  return id.offset < INT64_MAX ? EntryId{id.time, id.offset + 1}
                               : EntryId{id.time + (id < kLastId ? 1 : 0), 0};
}

/// One end of XRANGE's interval. A "(" leaves that id out.
EntryId bound_from(std::string_view word, bool is_first) {
  if (word == "-" || word == "+") {
    return word == "-" ? EntryId{} : kLastId;
  }
  const bool is_open = word.starts_with('(');
  const EntryId id = id_from(word.substr(is_open ? 1 : 0), is_first ? 0 : INT64_MAX);
  return !is_open ? id : is_first ? after(id) : EntryId{id.time, id.offset - 1};
}

template <class Action>
std::string or_refusal(const Action& action) {
  try {
    return action();
  } catch (const Refusal& refusal) {
    return resp::error(refusal.what());
  }
}

}  // namespace

/// An XREAD.
struct Commands::Reading {
  struct Source {
    std::string key;
    const Stream* stream;
    EntryId first;
    int64_t end = 0;
  };

  void end_waits() {
    for (const Source& source : sources) {
      static_cast<void>(source.stream->partition().interrupt(label));  // Or the engine is closing.
    }
    label = 0;
  }

  Reply reply;
  std::vector<Source> sources = {};
  size_t count_max = SIZE_MAX;
  Clock::time_point deadline = {};
  uint64_t label = 0;  ///< Of the waits that count.
};

bool Commands::run(Client& client, Words words) {
  const std::string_view name = words.empty() ? "" : words[0];
  const bool adds = is(name, "XADD");
  if (client.end_wait || (!adds && !client.replies.empty())) {
    return false;
  }
  const Reply reply{client.shared_from_this(), &client.replies.emplace_back()};
  *reply.text = or_refusal([&]() -> std::string {
    if (adds && words.size() >= 5 && words.size() % 2 == 1) {
      return add(words, reply);
    }
    if (is(name, "XRANGE") && (words.size() == 4 || (words.size() == 6 && is(words[4], "COUNT")))) {
      return range(words);
    }
    if (is(name, "XREAD")) {
      return read(words.subspan(1), reply);
    }
    if (is(name, "XLEN") && words.size() == 2) {
      const Stream* const stream = streams_.find(words[1], false);
      return resp::head(':', stream != nullptr ? stream->length() : 0);
    }
    if (is(name, "PING")) {
      return "+PONG\r\n";
    }
    throw Refusal(
        "this server has XADD key * field value..., XRANGE key start end [COUNT n], XLEN key, "
        "XREAD [COUNT n] [BLOCK ms] STREAMS key... id... and PING");
  });
  return true;
}

std::string Commands::add(Words words, const Reply& reply) {
  if (words[2] != "*") {
    throw Refusal("this server makes all ids itself, and trims nothing; put * after the key");
  }
  Stream* const stream = streams_.find(words[1], true);
  if (!stream->has_added()) {
    added_to_.push_back(stream);
  }
  stream->add(words.subspan(3), reply);
  return {};
}

void Commands::append_added() {
  for (Stream* const stream : added_to_) {
    stream->append(queue_, answered_);
  }
  added_to_.clear();
}

std::string Commands::range(Words words) {
  const EntryId first = bound_from(words[2], true);
  const EntryId last = bound_from(words[3], false);
  const size_t count_max = words.size() == 6 ? number_from(words[5]) : SIZE_MAX;
  const Stream* const stream = streams_.find(words[1], false);
  const Entries entries = stream != nullptr ? stream->range(first, last, count_max) : Entries{};
  return resp::head('*', entries.count) + entries.text;
}

std::string Commands::read(Words words, const Reply& reply) {
  const auto reading = std::make_shared<Reading>(Reading{reply});
  for (; words.size() > 1 && (is(words[0], "COUNT") || is(words[0], "BLOCK"));
       words = words.subspan(2)) {
    const int64_t number = number_from(words[1]);
    if (is(words[0], "COUNT")) {
      reading->count_max = number > 0 ? number : SIZE_MAX;
    } else {
      const bool is_endless = number == 0 || number > INT32_MAX;
      reading->deadline =
          is_endless ? Clock::time_point::max() : Clock::now() + millrace::Milliseconds(number);
    }
  }
  if (words.size() < 3 || words.size() % 2 == 0 || !is(words[0], "STREAMS")) {
    throw Refusal("XREAD needs STREAMS, then the keys, then an id for each");
  }
  const bool blocks = reading->deadline != Clock::time_point();
  for (size_t index = 1; index <= words.size() / 2; ++index) {
    const std::string_view id = words[index + (words.size() / 2)];
    const EntryId first = id == "$" ? EntryId{} : after(id_from(id, 0));
    if (const Stream* const stream = streams_.find(words[index], blocks)) {  // To wait on.
      reading->sources.push_back(
          {std::string(words[index]), stream, id == "$" ? stream->next_id() : first});
    }
  }
  return read_or_wait(reading);
}

std::string Commands::read_or_wait(const std::shared_ptr<Reading>& reading) {
  size_t found = 0;
  std::string text;
  for (Reading::Source& source : reading->sources) {
    const Entries entries = source.stream->range(source.first, kLastId, reading->count_max);
    source.end = entries.end;
    if (entries.count > 0) {
      ++found;
      text += "*2\r\n" + resp::bulk(source.key) + resp::head('*', entries.count) + entries.text;
    }
  }
  const Clock::time_point now = Clock::now();
  if (found > 0 || now >= reading->deadline) {
    return found > 0 ? resp::head('*', found) + text : std::string(resp::kNil);
  }

  const uint64_t label = reading->label = ++last_label_;
  const auto wait = std::chrono::ceil<millrace::Milliseconds>(reading->deadline - now);
  for (const Reading::Source& source : reading->sources) {
    const millrace::Loan accepted = source.stream->partition().read(
        {.from = source.end, .max_bytes = 1, .label = label, .wait = wait},
        queue_.then([this, reading, label](const millrace::Result&) { resume(reading, label); }));
    if (!accepted) {
      reading->end_waits();
      throw Refusal(accepted.message);
    }
  }
  reading->reply.client->end_wait = [reading] { reading->end_waits(); };
  return {};
}

void Commands::resume(const std::shared_ptr<Reading>& reading, uint64_t label) {
  if (reading->label == label) {
    Client& client = *reading->reply.client;
    std::exchange(client.end_wait, nullptr)();
    *reading->reply.text = or_refusal([&] { return read_or_wait(reading); });
    answered_(client);
  }
}
