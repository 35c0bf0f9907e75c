#pragma once

#include <librdkafka/rdkafka.h>

#include <string>
#include <string_view>

// What librdkafka's errors mean to the user of a command.

namespace millrace::client {

bool is_connection_error(rd_kafka_resp_err_t code);
bool passes_with_failover(rd_kafka_resp_err_t code);

/// Out of "host:9092/bootstrap: <cause> (after 0ms in state CONNECT)".
std::string cause_in(std::string_view text);

/// Empty if none is known.
std::string_view fix_for(rd_kafka_resp_err_t code);

}  // namespace millrace::client
