#pragma once

#include "arguments.h"

namespace kybern::cli {

Report RunControl(const Arguments& arguments);
Report RunStandIn(const Arguments& arguments);
Report RunExport(const Arguments& arguments);

}  // namespace kybern::cli
