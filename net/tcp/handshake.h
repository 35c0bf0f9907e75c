#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/ids.h"
#include "core/base/random.h"
#include "core/io/network.h"

// A connection opens with four records, each a BinaryWriter's behind a four-byte length:
//
//   dialer    hello      cluster, own node, wanted node, wanted shard, has a secret, nonce
//   listener  challenge  refusal, nonce
//   dialer    response   refusal, proof
//   listener  verdict    refusal, proof
//
// A refusal other than 0 ends it. A proof is the HMAC-SHA-256, under the secret, of the prover's
// role, the hello and the challenge, or empty where there is no secret. The listener proves
// nothing, and tells nothing of its node, until the dialer has proved itself. Every version keeps
// the length, magic and checksum, so that two versions can tell that they differ.
//
// This keeps out those who lack the secret. Only TLS beneath it is a defence against somebody who
// can read or change a connection's packets.

namespace millrace {

constexpr std::string_view kHandshakeMagic = "MRPEER";
constexpr uint16_t kHandshakeVersion = 2;
constexpr size_t kHandshakeRecordBytesMax = 512;
constexpr size_t kClusterIdBytesMax = 255;

/// What a node has to show, and to check its peers against.
struct Credentials {
  std::string cluster;
  NodeId node;
  size_t shard_count = 0;
  std::string secret;
};

/// A dialer that has been let in.
struct Admission {
  NodeId peer;
  ShardId shard;  ///< The one of ours that it asked for.
};

/// The two sides. Neither has a deadline, or receives a byte beyond the handshake. Their errors
/// are those of Transport::connect(), with kUnsupported also for what is no handshake at all.
Task<Result<void>> introduce(Socket& socket, const Credentials& self, Random& random, NodeId node,
                             ShardId shard);
Task<Result<Admission>> admit(Socket& socket, const Credentials& self, Random& random);

}  // namespace millrace
