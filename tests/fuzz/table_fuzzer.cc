#include "fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  static const kybern::fuzzing::ScratchFile file(".csv");
  kybern::Description description;
  // The length chooses the flags, so that the inputs stay plain tables.
  if (size % 2 == 1) {
    description.observe = {"x"};
    description.action = {size % 4 == 1 ? "dose:sum" : "dose"};
    description.label = {"event"};
    if (size % 3 == 0) description.step_s = 2;
  }
  kybern::fuzzing::InspectFile(file.Write(kybern::fuzzing::AsText(bytes, size)), description);
  return 0;
}
