// Appends each argument to a log in ./hello-data, and prints all that the log holds.
// cc -std=c11 hello.c $(pkg-config --cflags --libs millrace)
#include <inttypes.h>
#include <millrace/millrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static millrace_result check(millrace_result result) {
  if (result.code != MILLRACE_OK && result.code != MILLRACE_ALREADY_EXISTS) {
    fprintf(stderr, "error: %s\n", result.message);
    exit(1);
  }
  return result;
}

static bool print(void* output, const millrace_record* record) {
  const char* text = record->value.data != NULL ? record->value.data : "";
  return fprintf(output, "%" PRId64 ": %.*s\n", record->offset, (int)record->value.size, text) > 0;
}

int main(int argc, char** argv) {
  millrace_engine* engine;
  millrace_partition* log;
  check(millrace_open(&(millrace_open_options){.directory = "hello-data"}, &engine));
  check(
      millrace_create_topic(engine, "greetings", &(millrace_topic_options){.partitions = 1}, NULL));
  check(millrace_partition_open(engine, "greetings", 0, &log));
  for (int word = 1; word < argc; ++word) {
    const millrace_record record = {.value = {argv[word], strlen(argv[word])}};
    check(millrace_append(log, &record, 1, NULL, NULL));  // From here on it survives a power cut.
  }
  millrace_result read = {.next = MILLRACE_START};
  do {
    read = check(millrace_read(log, &(millrace_range){.from = read.next}, NULL));
    check(millrace_each_record(read.loan, print, stdout));
    millrace_release(read.loan);
  } while (read.next < read.end);
  millrace_partition_free(log);
  check(millrace_engine_free(engine));
}
