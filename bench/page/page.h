#pragma once

#include <string>

#include "bench/report/document.h"

namespace millrace::bench {

/// One HTML page that needs nothing else. The document's words reach it only as JSON data, which
/// its script makes into text nodes.
std::string to_html(const Document& document);

}  // namespace millrace::bench
