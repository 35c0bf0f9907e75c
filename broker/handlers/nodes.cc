#include "broker/handlers/nodes.h"

#include <algorithm>

namespace millrace {

NodeRoster::NodeRoster(const Session& session) : controller_(session.port.catalog().controller) {
  const Catalog& catalog = session.port.catalog();
  for (const NodeInfo& node : catalog.nodes) {
    const auto found = std::ranges::find(node.addresses, session.listener, &FrontAddress::listener);
    if (found != node.addresses.end()) {
      nodes_.push_back({node.id, found->endpoint, node.rack});
    }
  }
  // A node that stands alone may be at whichever address this client has reached.
  if (nodes_.empty() || !catalog.clustered) {
    nodes_ = {
        {catalog.node_id, session.advertised, std::string(session.settings.text(Setting::kRack))}};
  }
  // Clients hold admin requests back until they know a controller, and any node serves those.
  if (find(controller_) == nullptr) {
    controller_ = find(catalog.node_id) != nullptr ? catalog.node_id : nodes_.front().id;
  }
}

const NodeRoster::Node* NodeRoster::find(NodeId id) const {
  const auto found = std::ranges::lower_bound(nodes_, id, {}, &Node::id);
  return found != nodes_.end() && found->id == id ? &*found : nullptr;
}

NodeList to_nodes(const protocol::Array<int32_t>& ids) {
  NodeList nodes;
  for (const int32_t id : ids) {
    nodes.push_back({id});
  }
  return nodes;
}

void add_nodes(const NodeList& nodes, protocol::Array<int32_t>& ids) {
  for (const NodeId node : nodes) {
    ids.add() = node.value;
  }
}

}  // namespace millrace
