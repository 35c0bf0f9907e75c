// Appends each argument to a log in ./hello-data, and prints all that the log holds.
// g++ -std=c++20 hello.cc $(pkg-config --cflags --libs millrace)
#include <cstdlib>
#include <iostream>
#include <millrace/millrace.hpp>

void check(const millrace::Result& result) {
  if (!result && result.code != MILLRACE_ALREADY_EXISTS) {
    std::cerr << "error: " << result.message << '\n';
    std::exit(1);
  }
}

int main(int argc, char** argv) {
  auto engine = millrace::Engine::open({.directory = "hello-data"});
  check(engine);
  check(engine->create_topic("greetings", {.partitions = 1}));
  auto log = engine->partition("greetings", 0);
  for (const char* word : std::span(argv + 1, argv + argc)) {
    check(log->append({.value = word}));  // From here on it survives a power cut.
  }
  for (auto loan = log->read({.from = MILLRACE_START}); !loan || loan.next > loan.offset;
       loan = log->read({.from = loan.next})) {
    check(loan.for_each([](const millrace::Record& record) {
      std::cout << record.offset << ": " << record.value.text() << '\n';
    }));
  }
  check(engine->close());
}
