#include "broker/group/group_table.h"

namespace millrace {

GroupTable::Entry* GroupTable::Walk::next() {
  auto& groups = table_.groups_;
  const auto found = last_ ? groups.upper_bound(*last_) : groups.begin();
  if (found == groups.end()) {
    return nullptr;
  }
  last_ = found->first;
  work_ += kGroupWork * (1 + found->second.membership.size()) + found->second.offsets().size();
  return &found->second;
}

Task<> GroupTable::Walk::pause() {
  if (work_ >= kStepWork) {
    work_ = 0;
    co_await table_.scheduler_.yield();
  }
}

size_t GroupTable::footprint(std::string_view name) {
  return kMapNodeBytes + sizeof(std::string) + sizeof(Entry) + name.size();
}

GroupTable::Entry* GroupTable::find(std::string_view name) {
  const auto found = groups_.find(name);
  return found == groups_.end() ? nullptr : &found->second;
}

GroupTable::Entry* GroupTable::admit(std::string_view name) {
  if (Entry* const known = find(name)) {
    return known;
  }
  if (memory_.census.count >= memory_.census.limit) {
    memory_.logger.warn(
        "Refusing a new group, since this node has {}; delete some, or raise max.groups",
        memory_.census.limit);
    return nullptr;
  }
  return memory_.offsets.admits(footprint(name)) ? &restore(name) : nullptr;
}

GroupTable::Entry& GroupTable::restore(std::string_view name) {
  const auto [place, is_new] = groups_.try_emplace(std::string(name), rules_);
  auto& [key, entry] = *place;
  memory_.census.count += is_new ? 1 : 0;
  entry.name_ = key;
  memory_.offsets.charge(entry.offsets_charged_, footprint(name) + entry.offset_bytes());
  return entry;
}

void GroupTable::offsets_changed(Entry& entry) {
  memory_.offsets.charge(entry.offsets_charged_, footprint(entry.name_) + entry.offset_bytes());
  if (entry.is_void()) {
    drop(entry);
  }
}

void GroupTable::members_changed(Entry& entry) {
  memory_.members.charge(entry.members_charged_, entry.membership.footprint());
  due_.erase({entry.due_, entry.name_});
  entry.due_ = entry.membership.next_deadline();
  if (entry.due_ != kNever) {
    due_.emplace(entry.due_, entry.name_);
  }
  offsets_changed(entry);
}

void GroupTable::drop(Entry& entry) {
  memory_.offsets.charge(entry.offsets_charged_, 0);
  memory_.members.charge(entry.members_charged_, 0);
  due_.erase({entry.due_, entry.name_});
  groups_.erase(groups_.find(entry.name_));
  --memory_.census.count;
}

}  // namespace millrace
