#pragma once

#include <functional>
#include <string>
#include <vector>

namespace millrace {

using TableRow = std::vector<std::string>;

/// A line for each row. There is at least one, and all have the same length.
std::string aligned_rows(const std::vector<TableRow>& rows,
                         const std::function<bool(size_t column)>& to_the_right);

}  // namespace millrace
