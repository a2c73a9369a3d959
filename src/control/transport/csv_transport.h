#pragma once

#include <iosfwd>

#include "control/control_loop.h"
#include "control/transport/transport.h"

namespace kybern {

// Reads a CSV header and then a row per sample, and writes and flushes a line per decision. With no
// `in`, it reads standard input, which is live unless `is_batch` is set or it is a regular file.
std::unique_ptr<Transport> OpenCsvTransport(const LearnedPolicy& policy, std::istream* in,
                                            std::ostream& out, bool is_batch = true);

// RunSession on such a transport, in batch mode.
Json RunControlStream(ControlLoop& loop, std::istream& in, std::ostream& out,
                      const Context& context);

}  // namespace kybern
