#include <zlib.h>

#include <cstring>
#include <vector>

#include "dynamics/model_environment.h"
#include "fuzzing.h"

namespace kybern {
namespace {

// Fixes the length and checksum, without which almost no input would pass the header check.
std::string FixLengthAndChecksum(std::string bytes) {
  constexpr std::size_t kHeaderBytes = 24;
  if (bytes.size() < kHeaderBytes) return bytes;
  const std::uint64_t length = bytes.size() - kHeaderBytes;
  const std::uint32_t checksum =
      crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data() + kHeaderBytes), length);
  std::memcpy(&bytes[12], &checksum, sizeof checksum);
  std::memcpy(&bytes[16], &length, sizeof length);
  return bytes;
}

// Any file that loads must be safe to use.
void UseModel(const std::string& path) {
  const Model model = Model::Load(path);
  const FittedModel& fitted = model.fitted();
  ModelEnvironment environment(fitted, fitted.AssignModelSamples(3, fitted.GetLatentIndices("")),
                               Task(), Random(0));
  environment.ResetAll();
  const Matrix actions(std::ssize(fitted.schema().actions), environment.batch_size());
  for (int step = 0; step < 3; ++step) environment.Step(actions);
}

void UsePolicy(const std::string& path) {
  Controller controller(Policy::Load(path));
  const std::vector<float> sample(controller.columns().size(), 0.5F);
  for (int i = 0, decisions = 0; i < 40 && decisions < 2; ++i)
    decisions += static_cast<int>(controller.Observe(sample) != nullptr);
}

}  // namespace
}  // namespace kybern

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  static const kybern::fuzzing::ScratchFile file(".kyb");
  const std::string& path =
      file.Write(kybern::FixLengthAndChecksum(std::string(kybern::fuzzing::AsText(bytes, size))));
  for (const auto use : {kybern::UseModel, kybern::UsePolicy}) {
    try {
      use(path);
    } catch (const kybern::InputError&) {
      continue;
    }
  }
  return 0;
}
