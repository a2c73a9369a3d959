#include "control/transport/lsl.h"

#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <regex>
#include <thread>

#include "control/transport/signal_columns.h"
#include "core/error.h"

namespace kybern {
namespace {

constexpr int kLslFloat = 1;
constexpr int kLslString = 3;
constexpr std::int32_t kLslTimedOut = -1;
constexpr std::int32_t kLslBufferSeconds = 60;

void* OpenLiblsl() {
  const char* path = std::getenv("KYBERN_LIBLSL");
  const std::vector<const char*> names =
      path != nullptr ? std::vector{path} : std::vector{"liblsl.so.2", "liblsl.so.1", "liblsl.so"};
  for (const char* name : names) {
    if (void* library = dlopen(name, RTLD_NOW)) return library;
  }
  ThrowInputError(
      "--lsl: liblsl could not be loaded ({}). Install it, or run `pip install pylsl` and set "
      "KYBERN_LIBLSL to the file pylsl/lib/liblsl.so that it brings.",
      dlerror());
}

// Calls a function of liblsl's C interface. The arguments must have exactly its parameters' types.
template <class Result, class... Arguments>
Result CallLsl(const char* name, Arguments... arguments) {
  static void* const library = OpenLiblsl();
  void* function = dlsym(library, name);
  if (function == nullptr)
    ThrowInputError("--lsl: this liblsl has no {}. Install a newer one.", name);
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

LslHandle WrapLslInfo(void* info) {
  return {info, [](void* owned) { CallLsl<void>("lsl_destroy_streaminfo", owned); }};
}

LslHandle MakeLslInfo(const std::string& name, const char* type, std::int32_t channels,
                      double rate_hz, int format) {
  if (name.empty()) ThrowInputError("--lsl: give the stream a name.");
  const std::string source = "kybern-" + name;
  return WrapLslInfo(CallLsl<void*>("lsl_create_streaminfo", name.c_str(), type, channels, rate_hz,
                                    format, source.c_str()));
}

std::vector<std::string> ReadLslHeaders(void* info) {
  std::vector<std::string> headers(CallLsl<std::int32_t>("lsl_get_channel_count", info));
  void* channels = CallLsl<void*>("lsl_child", CallLsl<void*>("lsl_get_desc", info), "channels");
  void* channel = CallLsl<void*>("lsl_child", channels, "channel");
  for (std::size_t i = 0; i < headers.size(); ++i) {
    const std::string label = CallLsl<const char*>("lsl_child_value_n", channel, "label");
    headers[i] = FormatHeader(label.empty() ? std::format("column{}", i + 1) : label,
                              CallLsl<const char*>("lsl_child_value_n", channel, "unit"));
    channel = CallLsl<void*>("lsl_next_sibling_n", channel, "channel");
  }
  return headers;
}

// Before 1.17.4, destroying an outlet pushes a recycled sample, so an old action could follow the
// fallback. With such a version, or an unknown one, the outlet stays open until the process exits.
void DestroyOutlet(void* outlet) {
  static const std::regex kFixedTag(R"(v1\.17\.([4-9]|\d\d))");
  if (CallLsl<std::int32_t>("lsl_library_version") > 117 ||
      std::regex_search(CallLsl<const char*>("lsl_library_info"), kFixedTag))
    CallLsl<void>("lsl_destroy_outlet", outlet);
}

ReadStatus ToReadStatus(double time_s, std::int32_t error) {
  if (error != 0 && error != kLslTimedOut) return ReadStatus::kDisconnected;
  return time_s == 0 ? ReadStatus::kTimeout : ReadStatus::kRow;
}

}  // namespace

double GetLslSeconds() { return CallLsl<double>("lsl_local_clock"); }

std::string GetMarkerStreamName(const std::string& signal, const std::string& markers) {
  return markers.empty() ? signal + "-actions" : markers;
}

LslOutlet::LslOutlet(const std::string& name, const LslHandle& info)
    : outlet_(CallLsl<void*>("lsl_create_outlet", info.get(), std::int32_t{0}, kLslBufferSeconds),
              DestroyOutlet) {
  if (!outlet_)
    throw std::runtime_error(std::format("The LSL stream `{}` could not be opened.", name));
}

LslOutlet LslOutlet::Signal(const std::string& name, const std::vector<Quantity>& channels,
                            double rate_hz) {
  const LslHandle info = MakeLslInfo(name, "Signal", std::ssize(channels), rate_hz, kLslFloat);
  void* list =
      CallLsl<void*>("lsl_append_child", CallLsl<void*>("lsl_get_desc", info.get()), "channels");
  for (const Quantity& quantity : channels) {
    void* channel = CallLsl<void*>("lsl_append_child", list, "channel");
    CallLsl<void*>("lsl_append_child_value", channel, "label", quantity.name.c_str());
    CallLsl<void*>("lsl_append_child_value", channel, "unit", quantity.unit.c_str());
  }
  return {name, info};
}

LslOutlet LslOutlet::Markers(const std::string& name) {
  return {name, MakeLslInfo(name, "Markers", 1, 0, kLslString)};
}

bool LslOutlet::WaitForConsumer(double timeout_s) {
  return CallLsl<std::int32_t>("lsl_wait_for_consumers", outlet_.get(), timeout_s) != 0;
}

void LslOutlet::Push(std::span<const float> sample, double time_s) {
  CallLsl<std::int32_t>("lsl_push_sample_ft", outlet_.get(), sample.data(), time_s);
}

void LslOutlet::Push(std::string_view marker) {
  const char* text = marker.data();
  const auto length = static_cast<std::uint32_t>(marker.size());
  CallLsl<std::int32_t>("lsl_push_sample_buf", outlet_.get(), &text, &length);
}

bool LslOutlet::HasConsumer() const {
  return CallLsl<std::int32_t>("lsl_have_consumers", outlet_.get()) != 0;
}

void LslOutlet::Drain() const {
  constexpr int kPollCount = 50;
  for (int i = 0; i < kPollCount && HasConsumer(); ++i)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

std::unique_ptr<LslInlet> LslInlet::Find(const std::string& name) {
  // liblsl sends its unicast query only after 0.5 s.
  constexpr double kSearchSeconds = 1.5;
  constexpr double kConnectSeconds = 5;
  // The name becomes part of a query, in which it is quoted.
  if (name.find('\'') != std::string::npos)
    ThrowInputError("--lsl {}: choose a name with no apostrophe.", name);
  void* results[2] = {};
  const auto count = CallLsl<std::int32_t>("lsl_resolve_byprop", &results[0], std::uint32_t{2},
                                           "name", name.c_str(),
                                           /*minimum=*/std::int32_t{2}, kSearchSeconds);
  const LslHandle owned[] = {WrapLslInfo(results[0]), WrapLslInfo(results[1])};
  if (count > 1)
    ThrowInputError("--lsl {}: several streams have this name. Rename all but one.", name);
  if (count < 1) return nullptr;

  // liblsl's own recovery is off, as it would hide the disconnection and skip the checks of a new
  // stream.
  auto inlet = std::make_unique<LslInlet>();
  inlet->inlet_ = {CallLsl<void*>("lsl_create_inlet", owned[0].get(), kLslBufferSeconds,
                                  std::int32_t{0}, std::int32_t{0}),
                   [](void* handle) { CallLsl<void>("lsl_destroy_inlet", handle); }};
  if (!inlet->inlet_) return nullptr;
  std::int32_t error = 0;
  const LslHandle info =
      WrapLslInfo(CallLsl<void*>("lsl_get_fullinfo", inlet->inlet_.get(), kConnectSeconds, &error));
  if (error != 0 || !info) return nullptr;
  inlet->headers_ = ReadLslHeaders(info.get());
  inlet->source_id_ = CallLsl<const char*>("lsl_get_source_id", info.get());
  inlet->rate_hz_ = CallLsl<double>("lsl_get_nominal_srate", info.get());
  CallLsl<void>("lsl_open_stream", inlet->inlet_.get(), kConnectSeconds, &error);
  return error == 0 ? std::move(inlet) : nullptr;
}

ReadStatus LslInlet::Pull(std::vector<double>& sample, double& time_s, double timeout_s) {
  std::int32_t error = 0;
  sample.resize(headers_.size());
  time_s = CallLsl<double>("lsl_pull_sample_d", inlet_.get(), sample.data(),
                           static_cast<std::int32_t>(sample.size()), timeout_s, &error);
  return ToReadStatus(time_s, error);
}

ReadStatus LslInlet::Pull(std::string& marker, double timeout_s) {
  std::int32_t error = 0;
  char* text = nullptr;
  const auto time_s = CallLsl<double>("lsl_pull_sample_str", inlet_.get(), &text, std::int32_t{1},
                                      timeout_s, &error);
  if (text != nullptr) {
    marker = text;
    CallLsl<void>("lsl_destroy_string", text);
  }
  return ToReadStatus(time_s, error);
}

Index LslInlet::GetAvailableCount() const {
  return CallLsl<std::uint32_t>("lsl_samples_available", inlet_.get());
}

}  // namespace kybern
