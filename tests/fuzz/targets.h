#pragma once

#include "core/base/bytes.h"

// Each takes any bytes, and ends the process if the code under test breaks a promise. A change to
// how one cuts up its input calls for new files in its folder of tests/fuzz/corpus.

namespace millrace::fuzz {

void fuzz_batches(Bytes bytes);
void fuzz_checkpoints(Bytes bytes);
void fuzz_connections(Bytes bytes);
void fuzz_frames(Bytes bytes);
void fuzz_journal(Bytes bytes);
void fuzz_peers(Bytes bytes);
void fuzz_requests(Bytes bytes);
void fuzz_settings(Bytes bytes);

}  // namespace millrace::fuzz
