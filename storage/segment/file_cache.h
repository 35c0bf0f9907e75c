#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "core/base/intrusive_list.h"
#include "core/io/disk.h"

namespace millrace {

class CachedFile;

/// Keeps the most recently used files open, up to a limit.
class FileCache {
 public:
  FileCache(Disk& disk, size_t open_max) : disk_(disk), open_max_(open_max) {}

 private:
  friend class CachedFile;

  Disk& disk_;
  size_t open_max_;
  size_t open_count_ = 0;
  IntrusiveList<CachedFile> open_;  ///< Least recently used first.
};

/// An existing file that is opened when needed, and closed when others need its descriptor.
class CachedFile : public ListHook<> {
 public:
  CachedFile(FileCache& cache, std::string path, OpenOptions options)
      : cache_(cache), path_(std::move(path)), options_(options) {}
  ~CachedFile() { close(); }

  [[nodiscard]] const std::string& path() const { return path_; }

  /// The file stays open for as long as the result is held.
  Task<Result<std::shared_ptr<File>>> get();

  void close();

 private:
  FileCache& cache_;
  std::string path_;
  OpenOptions options_;
  std::shared_ptr<File> file_;
};

}  // namespace millrace
