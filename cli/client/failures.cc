#include "cli/client/failures.h"

namespace millrace::client {

bool is_connection_error(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR__TRANSPORT || code == RD_KAFKA_RESP_ERR__RESOLVE ||
         code == RD_KAFKA_RESP_ERR__SSL || code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN ||
         code == RD_KAFKA_RESP_ERR__TIMED_OUT || code == RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE ||
         code == RD_KAFKA_RESP_ERR__MSG_TIMED_OUT;
}

bool passes_with_failover(rd_kafka_resp_err_t code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION:
    case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_COORDINATOR:
    case RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS:
    case RD_KAFKA_RESP_ERR__WAIT_COORD:
      return true;
    default:
      return is_connection_error(code);
  }
}

std::string cause_in(std::string_view text) {
  const size_t name_end = text.find(": ");
  text.remove_prefix(name_end == std::string_view::npos ? 0 : name_end + 2);
  return std::string(text.substr(0, text.rfind(" (after ")));
}

std::string_view fix_for(rd_kafka_resp_err_t code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS:
      return "choose another name, or use `millrace topic alter`";
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
      return "see `millrace topic list`, or make it with `millrace topic create`";
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
      return "use a name like orders.eu-1";
    case RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND:
      return "see `millrace group list`";
    case RD_KAFKA_RESP_ERR_NON_EMPTY_GROUP:
    case RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID:
      return "see who is in the group with `millrace group describe`, and stop them first";
    case RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL:
      return "give the --assignor that `millrace group describe` shows";
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
      return "raise the topic's max.message.bytes with `millrace topic alter`";
    case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS_AFTER_APPEND:
      return "see which nodes are down with `millrace cluster describe`, and start them";
    case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:  // librdkafka retries NOT_ENOUGH_REPLICAS until then.
      return "check that the broker runs, in its log that its disk has room, and with `millrace "
             "topic describe` that enough replicas are in sync";
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
      return "if the topic is compacted, give each record a key with --key-separator";
    default:
      return is_connection_error(code)
                 ? "check that the broker runs, and that the address it advertises can be reached"
                 : "";
  }
}

}  // namespace millrace::client
