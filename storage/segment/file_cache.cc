#include "storage/segment/file_cache.h"

namespace millrace {

Task<Result<std::shared_ptr<File>>> CachedFile::get() {
  if (!file_) {
    auto opened = co_await cache_.disk_.open(path_, options_);
    MR_CO_TRY(opened);
    close();  // Another caller may have opened it meanwhile.
    while (cache_.open_count_ >= cache_.open_max_) {
      cache_.open_.front().close();
    }
    file_ = std::move(*opened);
    ++cache_.open_count_;
  }
  cache_.open_.push_back(*this);
  co_return file_;
}

void CachedFile::close() {
  if (file_) {
    file_.reset();
    unlink();
    --cache_.open_count_;
  }
}

}  // namespace millrace
