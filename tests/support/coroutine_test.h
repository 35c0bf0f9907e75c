#pragma once

#include <gtest/gtest.h>

#include "core/io/runtime.h"
#include "tests/sim/sim_runtime.h"
#include "tests/support/matchers.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names of types.

/// A test whose body is a coroutine on the only shard of a new simulation. The body sees `shard`
/// and `simulation`.
#define CO_TEST(Suite, Name)                                                                     \
  struct Suite##Name##Body {                                                                     \
    static ::millrace::Task<> run(::millrace::sim::Simulation& simulation,                       \
                                  ::millrace::ShardContext& shard);                              \
  };                                                                                             \
  TEST(Suite, Name) {                                                                            \
    ::millrace::sim::Simulation simulation;                                                      \
    simulation.runtime.block_on(Suite##Name##Body::run(simulation, simulation.runtime.shard())); \
  }                                                                                              \
  ::millrace::Task<> Suite##Name##Body::run(                                                     \
      [[maybe_unused]] ::millrace::sim::Simulation& simulation,                                  \
      [[maybe_unused]] ::millrace::ShardContext& shard)

/// The same on shard 0 of a fixture's `Runtime& runtime()`. The body sees `shard`, and the
/// fixture's public members through `test`.
#define CO_TEST_F(Fixture, Name) MR_CO_TEST_WITH(TEST_F, Fixture, Name)
#define CO_TEST_P(Fixture, Name) MR_CO_TEST_WITH(TEST_P, Fixture, Name)
#define MR_CO_TEST_WITH(declare, Fixture, Name)                                    \
  struct Fixture##Name##Body {                                                     \
    static ::millrace::Task<> run(Fixture& test, ::millrace::ShardContext& shard); \
  };                                                                               \
  declare(Fixture, Name) {                                                         \
    runtime().block_on(Fixture##Name##Body::run(*this, *runtime().shards()[0]));   \
  }                                                                                \
  ::millrace::Task<> Fixture##Name##Body::run([[maybe_unused]] Fixture& test,      \
                                              [[maybe_unused]] ::millrace::ShardContext& shard)

// NOLINTEND(bugprone-macro-parentheses)

/// EXPECT_THAT for a value that may be a `co_await`, which this makes a whole initialiser.
#define CO_EXPECT_THAT(value, ...)                  \
  do {                                              \
    auto&& outcome_ = value;                        \
    EXPECT_THAT(outcome_, (__VA_ARGS__)) << #value; \
  } while (false)

#define CO_EXPECT_OK(value) CO_EXPECT_THAT(value, ::millrace::IsOk())

/// Leaves a Task<> if the Result, which may be a `co_await`, is an error.
#define CO_ASSERT_OK(...)                                                         \
  do {                                                                            \
    auto&& outcome_ = __VA_ARGS__;                                                \
    if (const ::millrace::Error* const error_ = ::millrace::error_in(outcome_)) { \
      ADD_FAILURE() << #__VA_ARGS__ " failed: " << error_->message;               \
      co_return;                                                                  \
    }                                                                             \
  } while (false)
