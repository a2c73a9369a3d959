#include "fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  static const kybern::fuzzing::ScratchFile file(".edf");
  kybern::Description description;
  // The patient field is never read, so its first byte selects the flags.
  if (size > 8 && bytes[8] % 2 == 1) {
    description.observe = {"fast", "slow"};
    description.label = {"seizure"};
    if (bytes[8] % 4 == 1) description.step_s = 1;
  }
  kybern::fuzzing::InspectFile(file.Write(kybern::fuzzing::AsText(bytes, size)), description);
  return 0;
}
