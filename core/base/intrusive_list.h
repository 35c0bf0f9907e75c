#pragma once

#include "core/base/assert.h"

namespace millrace {

/// Derive from this to be a member of one IntrusiveList<T, Tag> at a time. A member that is
/// destroyed leaves its list.
template <class Tag = void>
class ListHook {
 public:
  ListHook() = default;
  ListHook(const ListHook&) = delete;
  ListHook& operator=(const ListHook&) = delete;
  ~ListHook() { unlink(); }

  [[nodiscard]] bool linked() const { return next_ != this; }

  void unlink() {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = next_ = this;
  }

 private:
  template <class, class>
  friend class IntrusiveList;

  ListHook* previous_ = this;
  ListHook* next_ = this;
};

/// A queue that neither allocates nor owns its members.
template <class T, class Tag = void>
class IntrusiveList {
 public:
  [[nodiscard]] bool empty() const { return !head_.linked(); }

  [[nodiscard]] T& front() {
    MR_ASSERT(!empty());
    return static_cast<T&>(*head_.next_);
  }

  /// Both take `member` out of whichever list holds it.
  void push_back(T& member) {
    static_cast<ListHook<Tag>&>(member).unlink();
    link_after(*head_.previous_, member);
  }
  void push_front(T& member) {
    static_cast<ListHook<Tag>&>(member).unlink();
    link_after(head_, member);
  }

  T& pop_front() {
    T& member = front();
    head_.next_->unlink();
    return member;
  }

  /// Moves all members of `other` to the back of this list.
  void take_all(IntrusiveList& other) {
    while (!other.empty()) {
      push_back(other.front());
    }
  }

 private:
  static void link_after(ListHook<Tag>& place, ListHook<Tag>& hook) {
    hook.previous_ = &place;
    hook.next_ = place.next_;
    place.next_->previous_ = &hook;
    place.next_ = &hook;
  }

  ListHook<Tag> head_;
};

}  // namespace millrace
