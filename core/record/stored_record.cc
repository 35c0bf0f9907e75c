#include "core/record/stored_record.h"

#include "core/record/record_fields.h"

namespace millrace {

void StoredRecord::for_each_header(const HeaderVisitor& visit) const {
  RecordCursor cursor{headers.data(), headers.data() + headers.size()};
  uint64_t count_bits = 0;
  cursor.read(count_bits);
  std::optional<Bytes> name;
  std::optional<Bytes> content;
  while (cursor.take_nullable(name) && name && cursor.take_nullable(content)) {
    visit(*name, content);
  }
}

}  // namespace millrace
