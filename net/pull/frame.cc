#include "net/pull/frame.h"

#include "core/base/binary.h"
#include "core/base/crc32c.h"

namespace millrace {
ChunkRange PullFrame::request(size_t index) const {
  BinaryReader reader(payload.subspan(index * ChunkRange::kBytes));
  return get_part<ChunkRange>(reader);
}

std::optional<PullFrame> parse_frame(Bytes bytes) {
  if (bytes.size() < FrameHeader::kBytes + kFrameTrailerBytes) {
    return std::nullopt;
  }
  const Bytes summed = bytes.first(bytes.size() - sizeof(uint32_t));
  if (crc32c(summed) != load_big_endian<uint32_t>(summed.data() + summed.size())) {
    return std::nullopt;
  }

  PullFrame frame{.covered = bytes.first(bytes.size() - kFrameTrailerBytes),
                  .tag = summed.last(kFrameTagBytes)};
  BinaryReader reader(frame.covered);
  frame.header = get_part<FrameHeader>(reader);
  const bool has_chunk = frame.header.has(FrameHeader::kHasChunk);
  if (has_chunk) {
    frame.chunk = get_part<ChunkHeader>(reader);
  }
  frame.payload = reader.take(has_chunk ? bytes.size() - kChunkOverheadBytes
                                        : frame.header.request_count * ChunkRange::kBytes);
  if (!reader.ok() || frame.header.version != kFrameVersion ||
      frame.header.request_count > (has_chunk ? 0 : ChunkRange::kPerFrameMax)) {
    return std::nullopt;
  }
  return frame;
}

void write_frame_checksum(MutableBytes frame) {
  const Bytes summed = frame.first(frame.size() - sizeof(uint32_t));
  store_big_endian(frame.data() + summed.size(), crc32c(summed));
}

}  // namespace millrace
