/// Millrace as a library: a partitioned, durable, replicated log inside your process.
/// This header is C11, and the whole binary interface. <millrace/millrace.hpp> wraps it for C++.
///
/// Unless its comment says otherwise, a function may be called from any thread, and keeps none of
/// the pointers that it is given. Options may be NULL, and a field that is zero has its default.
/// Later releases give meanings to `reserved` fields, so leave them zero. A handle may be freed
/// once the calls that were given it have returned. No function is a point for pthread_cancel() to
/// act.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct millrace_engine millrace_engine;
typedef struct millrace_partition millrace_partition;
typedef struct millrace_queue millrace_queue;
typedef struct millrace_loan millrace_loan;

/// With NULL for `data` it is null, which the log keeps apart from empty.
typedef struct millrace_bytes {
  const void* data;
  size_t size;
} millrace_bytes;

typedef struct millrace_setting {
  const char* name;
  const char* value;
} millrace_setting;

/// Stand-ins for an offset.
enum {
  MILLRACE_START = -1,  ///< The first that can be read.
  MILLRACE_END = -2,    ///< The first that cannot be read yet.
};

/// A wait without a limit.
enum { MILLRACE_FOREVER = -1 };

/// Such as "0.1.0".
const char* millrace_version(void);

// Results ---------------------------------------------------------------------------------------

/// Later releases may add codes.
enum {
  MILLRACE_OK = 0,
  MILLRACE_INVALID_ARGUMENT = 1,  ///< A null handle, or a bad name, count or setting.
  MILLRACE_UNSUPPORTED = 2,
  MILLRACE_NOT_FOUND = 3,
  MILLRACE_ALREADY_EXISTS = 4,
  MILLRACE_DENIED = 5,  ///< By the system, or by a setting.
  MILLRACE_BUSY = 6,    ///< Somebody else has the directory, the port or the name.
  MILLRACE_CLOSED = 7,
  MILLRACE_WOULD_BLOCK = 8,  ///< A blocking call was made on a shard.
  MILLRACE_OVERLOADED = 9,   ///< A limit is reached. Try again when other calls have finished.
  MILLRACE_NO_RESOURCES = 10,
  MILLRACE_TIMED_OUT = 11,
  MILLRACE_TOO_LARGE = 12,
  MILLRACE_INVALID_RECORD = 13,
  MILLRACE_INVALID_TIMESTAMP = 14,
  MILLRACE_OUT_OF_SEQUENCE = 15,
  MILLRACE_STALE_PRODUCER = 16,
  MILLRACE_OUT_OF_RANGE = 17,
  MILLRACE_CORRUPT = 18,
  MILLRACE_NO_SPACE = 19,
  MILLRACE_IO = 20,
  MILLRACE_SOCKET = 21,            ///< The caller's socket has failed.
  MILLRACE_NOT_LEADER = 22,        ///< Make the call on the result's `node`.
  MILLRACE_TOO_FEW_REPLICAS = 23,  ///< Fewer are in sync than min.insync.replicas.
  MILLRACE_UNAVAILABLE = 24,       ///< The cluster cannot do it now. Try again.
};

/// What a call has done to the stored data.
enum {
  MILLRACE_NOTHING_WRITTEN = 0,
  MILLRACE_WRITTEN = 1,
  MILLRACE_MAYBE_WRITTEN = 2,  ///< Repeating an append can double it, unless it is idempotent.
};

/// How a call went. Each function says which fields it fills in. Signed ones are otherwise -1.
typedef struct millrace_result {
  int32_t code;
  int32_t effect;
  int64_t offset;
  int64_t next;  ///< The offset that follows the call's records.
  int64_t start;
  int64_t end;
  int64_t timestamp;
  int64_t number;
  uint64_t bytes;
  millrace_loan* loan;
  /// Where the partition of a call is led, in which leader epoch, and by which shard if it is here.
  int32_t node;
  int32_t epoch;
  int32_t shard;
  uint32_t reserved[13];
  char message[512];  ///< One printable line: the cause and, if there is one, the fix. Or empty.
} millrace_result;

// Three ways to drive a call --------------------------------------------------------------------

/// The last argument of every call that takes time. With NULL in its place the call blocks, and
/// returns its result. Otherwise it returns at once: either an error, and then nothing more
/// happens, or MILLRACE_OK, and then the result goes to `callback` exactly once.
typedef struct millrace_then {
  /// May be NULL. It must not throw. Callbacks come in no promised order.
  void (*callback)(void* context, const millrace_result* result);
  void* context;
  /// The callback is run by millrace_queue_run(). With NULL it is run by the partition's shard, or
  /// else by shard 0, possibly before the call has returned. There it must be brief, and not block.
  millrace_queue* queue;
  /// May be NULL. Called, on any thread, in place of a callback whose queue has been freed.
  void (*abandon)(void* context);
} millrace_then;

/// Makes a queue for `capacity` calls, from any engines, whose callbacks have yet to run. Further
/// ones get MILLRACE_OVERLOADED. 0 means 16,384, and the most is 16,777,216.
millrace_result millrace_queue_new(size_t capacity, millrace_queue** queue);

/// For poll() or epoll: it is readable when there are callbacks to run. It remains the queue's.
int millrace_queue_descriptor(const millrace_queue* queue);

/// Runs the callbacks that are due, first waiting up to `wait_ms` for one, and returns how many. A
/// signal can end the wait. One thread runs a queue at a time, and not from within its callbacks.
size_t millrace_queue_run(millrace_queue* queue, int32_t wait_ms);

/// Its calls go on, but their callbacks are abandoned. Not from within one of them.
void millrace_queue_free(millrace_queue* queue);

// Engines ---------------------------------------------------------------------------------------

enum { MILLRACE_DEBUG = 0, MILLRACE_INFO = 1, MILLRACE_WARNING = 2, MILLRACE_ERROR = 3 };

typedef struct millrace_open_options {
  const char* directory;  ///< Short for the setting log.dirs.
  /// Those of `millrace serve`. With zookeeper.connect the engine is a node of that cluster.
  const millrace_setting* settings;
  size_t setting_count;
  const char* settings_file;  ///< A .properties file, which the fields above override.
  /// Called from any thread, until the engine is closed. It must not block, nor call this library.
  void (*log)(void* context, int32_t level, const char* line);
  void* log_context;
  uint64_t reserved[10];
} millrace_open_options;

/// Starts a thread for each shard, and recovers the directories, making them if need be.
millrace_result millrace_open(const millrace_open_options* options, millrace_engine** engine);

/// Hands this node's leaderships over, finishes the calls in flight, ends their waits, and writes
/// everything out. It blocks. Afterwards calls get MILLRACE_CLOSED, and no shard runs a callback.
/// Handles and loans stay valid until they are freed, in any order. Closing again is harmless.
millrace_result millrace_close(millrace_engine* engine);

/// Closes the engine and frees this handle, except that on a shard it does neither. The threads and
/// the memory go with the last of the engine's handles and loans.
millrace_result millrace_engine_free(millrace_engine* engine);

int32_t millrace_node_id(const millrace_engine* engine);
int32_t millrace_shard_count(const millrace_engine* engine);

/// Completes at once on that shard, which lets a front start its own work there.
millrace_result millrace_visit_shard(millrace_engine* engine, int32_t shard,
                                     const millrace_then* then);

// Topics ----------------------------------------------------------------------------------------

typedef struct millrace_topic_options {
  int32_t partitions;  ///< By default num.partitions, or as many as the topic has.
  int32_t replicas;    ///< By default default.replication.factor. Only for a new topic.
  /// Such as retention.ms. A NULL value puts the node's setting back in force.
  const millrace_setting* settings;
  size_t setting_count;
  uint64_t reserved[9];
} millrace_topic_options;

/// A name is 1 to 249 of A-Z a-z 0-9 . _ - and these three calls work on any node of a cluster.
millrace_result millrace_create_topic(millrace_engine* engine, const char* topic,
                                      const millrace_topic_options* options,
                                      const millrace_then* then);

/// Changes the settings that are named, and adds partitions up to the given number.
millrace_result millrace_alter_topic(millrace_engine* engine, const char* topic,
                                     const millrace_topic_options* options,
                                     const millrace_then* then);

millrace_result millrace_delete_topic(millrace_engine* engine, const char* topic,
                                      const millrace_then* then);

// What an engine knows --------------------------------------------------------------------------
//
// The lists never block. They call `visit` on the calling thread, with an entry that is good until
// it returns, and to which later releases may add fields. Their `number` is the version of this
// node's view, which rises with each change to topics, leaders or nodes.

typedef struct millrace_topic_info {
  const char* name;
  int32_t partitions;
  const millrace_setting* settings;  ///< Those that are set on the topic itself.
  size_t setting_count;
} millrace_topic_info;

typedef struct millrace_partition_info {
  const char* topic;
  int32_t index;
  int32_t leader;  ///< -1 if there is none.
  int32_t epoch;
  int32_t shard;  ///< -1 unless this node has a replica.
  const int32_t* replicas;
  size_t replica_count;
  const int32_t* in_sync;
  size_t in_sync_count;
} millrace_partition_info;

typedef struct millrace_node_info {
  int32_t id;
  int32_t port;
  const char* host;  ///< With `port`, the node's advertised.listeners: where its front is.
  const char* rack;
  bool is_controller;
} millrace_node_info;

typedef struct millrace_statistic {
  const char* name;
  const char* meaning;
  int32_t shard;
  int32_t peer;  ///< The other node, for a figure of replication. Otherwise -1.
  uint64_t value;
} millrace_statistic;

millrace_result millrace_list_topics(const millrace_engine* engine,
                                     void (*visit)(void* context, const millrace_topic_info* topic),
                                     void* context);

/// Those of `topic`, or with NULL of all topics, whose leader or replicas have changed after
/// version `since`. With 0 that is every one.
millrace_result millrace_list_partitions(
    const millrace_engine* engine, const char* topic, int64_t since,
    void (*visit)(void* context, const millrace_partition_info* partition), void* context);

millrace_result millrace_list_nodes(const millrace_engine* engine,
                                    void (*visit)(void* context, const millrace_node_info* node),
                                    void* context);

/// Counters since the engine was opened.
millrace_result millrace_list_statistics(const millrace_engine* engine,
                                         void (*visit)(void* context,
                                                       const millrace_statistic* statistic),
                                         void* context);

/// Waits up to `wait_ms` for a version above `since`, and gives the present one in `number`. With
/// millrace_list_partitions() this is how a front follows leadership.
millrace_result millrace_await_change(millrace_engine* engine, int64_t since, int32_t wait_ms,
                                      const millrace_then* then);

// Partitions ------------------------------------------------------------------------------------

/// The partition that Kafka's Java client gives a key. -1 if it is null, or `partitions` below 1.
int32_t millrace_partition_for(millrace_bytes key, int32_t partitions);

/// The handle stays with this topic: if that is deleted, it does not pass to a new one of the name.
millrace_result millrace_partition_open(millrace_engine* engine, const char* topic, int32_t index,
                                        millrace_partition** partition);

/// Calls that were made with it go on.
void millrace_partition_free(millrace_partition* partition);

/// Gives `node`, `epoch` and `shard`, wherever the partition is led. It never blocks.
millrace_result millrace_locate(const millrace_partition* partition);

/// Gives `start` and `end`, and the stored `bytes`.
millrace_result millrace_measure(millrace_partition* partition, const millrace_then* then);

enum {
  /// The first record whose time is `value` or later: its `offset` and `timestamp`. If there is
  /// none, `offset` is the end.
  MILLRACE_FIND_TIME = 0,
  MILLRACE_FIND_LATEST_TIME = 1,  ///< Likewise the first record that has the largest time.
  /// The last leader epoch up to `value`: its `number`, and the `offset` at which it ends.
  MILLRACE_FIND_EPOCH_END = 2,
};

millrace_result millrace_find(millrace_partition* partition, int32_t what, int64_t value,
                              const millrace_then* then);

/// Removes the records below `before`, which may be MILLRACE_END. Gives the new `start`.
millrace_result millrace_trim(millrace_partition* partition, int64_t before,
                              const millrace_then* then);

// Appending -------------------------------------------------------------------------------------

typedef struct millrace_header {
  millrace_bytes key;  ///< Never null.
  millrace_bytes value;
} millrace_header;

typedef struct millrace_record {
  millrace_bytes key;
  millrace_bytes value;
  const millrace_header* headers;
  size_t header_count;
  int64_t timestamp;  ///< Milliseconds since 1970. An append takes 0 for now.
  int64_t offset;     ///< An append ignores it.
} millrace_record;

/// Both wait for the topic's durability, which by default survives a power cut.
enum {
  MILLRACE_ACKS_ALL = 0,     ///< On every in-sync replica.
  MILLRACE_ACKS_LEADER = 1,  ///< On this node. The records can be lost with it.
};

enum {
  MILLRACE_UNCOMPRESSED = 0,
  MILLRACE_GZIP = 1,
  MILLRACE_SNAPPY = 2,
  MILLRACE_LZ4 = 3,
  MILLRACE_ZSTD = 4,
};

/// Makes an append idempotent: a repeat of one of this producer's last five appends to the
/// partition stores nothing, and gets the first one's offsets, after a crash or a failover too.
typedef struct millrace_producer {
  int64_t id;        ///< From millrace_new_producer().
  int32_t sequence;  ///< How many records it has appended to this partition, modulo 2^31.
  int16_t epoch;     ///< Raising it starts the sequence at 0 again, and shuts out the earlier one.
} millrace_producer;

typedef struct millrace_append_options {
  int32_t acks;
  int32_t timeout_ms;  ///< For the other replicas. By default 30,000.
  /// These two are for millrace_append() only. The calling thread compresses.
  const millrace_producer* producer;
  int32_t compression;
  /// The producer's previous append may still be in flight. If that fails, this one is then refused
  /// even where the log has no memory of the producer.
  bool pipelined;
  uint64_t reserved[5];
} millrace_append_options;

/// Copies the records into one batch, which is stored whole or not at all. One thread's appends to
/// a partition are stored in their order. Gives the first record's `offset`, `next`, `start`, and
/// the `timestamp` if the log has set it.
///
/// When the engine's memory is full a blocking call waits, and another gets MILLRACE_OVERLOADED.
millrace_result millrace_append(millrace_partition* partition, const millrace_record* records,
                                size_t count, const millrace_append_options* options,
                                const millrace_then* then);

/// The same for one ready-made batch in Kafka's format, version 2. It is checked in full, and
/// gets new offsets.
millrace_result millrace_append_batch(millrace_partition* partition, millrace_bytes batch,
                                      const millrace_append_options* options,
                                      const millrace_then* then);

/// Gives in `number` an id that no producer of this cluster has had.
millrace_result millrace_new_producer(millrace_engine* engine, const millrace_then* then);

// Reading ---------------------------------------------------------------------------------------

typedef struct millrace_range {
  int64_t from;  ///< An offset, MILLRACE_START or MILLRACE_END.
  /// If above 0 it replaces `from`: the first record of this time or later, or else the end.
  int64_t since;
  int64_t until;  ///< If above 0, the first offset that is not wanted.
  /// By default 1 MiB for a read, and no limit for a send. A larger first batch comes whole.
  uint64_t max_bytes;
  uint64_t min_bytes;  ///< What to wait for. By default any.
  uint64_t label;      ///< For millrace_interrupt().
  int32_t wait_ms;     ///< At the end of the log. By default it does not wait.
  /// The loan is only for millrace_send_loan(), so what is in files can stay there. If an unclean
  /// election cuts this replica's log meanwhile, the send fails or has the bytes that replace them.
  bool for_sending;
  uint64_t reserved[9];
} millrace_range;

/// Lends committed batches. Gives the `offset` at which the range begins, `next`, `start`, `end`,
/// `bytes`, and a `loan` unless there are none. It may stop short of the end: go on from `next`.
/// MILLRACE_OUT_OF_RANGE comes with `start` and `end`.
millrace_result millrace_read(millrace_partition* partition, const millrace_range* range,
                              const millrace_then* then);

/// Ends the waits of this partition's earlier reads and sends, as if their time were up: of those
/// with this label, or with 0 of all. It never blocks.
millrace_result millrace_interrupt(millrace_partition* partition, uint64_t label);

/// Checks, inflates and visits the records of the range on the calling thread, until `visit`
/// returns false. A record is good until `visit` returns. Gives `next`, after an error too.
millrace_result millrace_each_record(const millrace_loan* loan,
                                     bool (*visit)(void* context, const millrace_record* record),
                                     void* context);

/// The engine's own buffers, good until the loan is released. Together they are whole batches in
/// Kafka's format, of which the first and the last may reach outside the range.
const millrace_bytes* millrace_loan_chunks(const millrace_loan* loan, size_t* count);

/// Every loan must be released once, on any thread. Until then its bytes stay as they are, whatever
/// becomes of the log or the engine. While too much is on loan, reads get MILLRACE_OVERLOADED.
void millrace_release(millrace_loan* loan);

/// Writes the range's batches to a stream socket, up to the end that the log has when it starts.
/// What is in files goes by splice. Gives what a read does, except a loan; after an error `next`
/// and `bytes` tell what has certainly been written.
///
/// Neither close the socket nor write to it meanwhile. It is shut down if a write fails, since half
/// a batch may have gone, or if a megabyte takes longer than `timeout_ms` (0 means 30,000) or holds
/// up millrace_close().
millrace_result millrace_send(millrace_partition* partition, const millrace_range* range,
                              int socket, int32_t timeout_ms, const millrace_then* then);

/// The same for a loan, for a protocol that must state sizes first. It releases the loan, unless
/// it returns MILLRACE_OVERLOADED, which only a full queue causes.
millrace_result millrace_send_loan(millrace_loan* loan, int socket, int32_t timeout_ms,
                                   const millrace_then* then);

// Readers' positions ----------------------------------------------------------------------------
//
// They are the offsets of a Kafka consumer group named `reader`, of 1 to 1,024 bytes. In a cluster
// one node keeps all of a reader's positions, and the others answer MILLRACE_NOT_LEADER.

/// Durably, and in the order of one thread's calls. MILLRACE_START removes the position.
millrace_result millrace_store_position(millrace_partition* partition, const char* reader,
                                        int64_t offset, const millrace_then* then);

/// Gives `offset`, which is MILLRACE_START if none is stored.
millrace_result millrace_load_position(millrace_partition* partition, const char* reader,
                                       const millrace_then* then);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
