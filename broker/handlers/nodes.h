#pragma once

#include <vector>

#include "broker/handlers/exchange.h"

namespace millrace {

/// The cluster's nodes, as one client is to see them: those with a listener of the name that it has
/// come in by.
class NodeRoster {
 public:
  struct Node {
    NodeId id;
    Endpoint address;
    std::string rack;
  };

  explicit NodeRoster(const Session& session);

  /// Never empty, since clients throw away a reply that lists no node.
  [[nodiscard]] const std::vector<Node>& all() const { return nodes_; }

  /// Null unless the node takes clients.
  [[nodiscard]] const Node* find(NodeId id) const;

  /// Fills in a response's brokers and controller. It then points into this object.
  template <class Response>
  void describe(Response& response) const {
    response.controller_id = controller_.value;
    for (const Node& node : nodes_) {
      response.brokers.add() = {
          .node_id = node.id.value,
          .host = node.address.host,
          .port = node.address.port,
          .rack = node.rack.empty() ? std::nullopt : protocol::NullableString(node.rack)};
    }
  }

 private:
  std::vector<Node> nodes_;
  NodeId controller_;
};

NodeList to_nodes(const protocol::Array<int32_t>& ids);
void add_nodes(const NodeList& nodes, protocol::Array<int32_t>& ids);

}  // namespace millrace
