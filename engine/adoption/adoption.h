#pragma once

#include <vector>

#include "engine/controller/topic_record.h"
#include "engine/directory/directories.h"

namespace millrace {

/// The topics that Apache Kafka has left in directories without metadata of ours, with settings
/// that keep every record. It changes no file. Awaited on shard 0; all shards do the reading.
///
/// kUnsupported, with every cause, if some records could not be served as Kafka would serve them.
Task<Result<std::vector<TopicRecord>>> find_kafka_topics(Shards contexts,
                                                         const Directories& directories);

}  // namespace millrace
