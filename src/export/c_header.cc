#include "export/c_header.h"

#include <boost/algorithm/string/replace.hpp>
#include <format>

#include "control/transport/signal_columns.h"
#include "core/text.h"
#include "export/c_code.h"

namespace kybern {
namespace {

// @ stands for the prefix, and $ for the prefix in upper case.
constexpr const char* kHeaderTemplate =
    R"(/* A controller exported by kybern {version}. Research software, not a medical device.
 *
 *   static @_controller controller;
 *   float actions[$_ACTIONS];
 *   if (!@_self_test(&controller)) stop();
 *   for each sample:
 *     if (@_observe(&controller, sample, NULL, actions)) apply(actions);
 *
 * It needs only <math.h> and <string.h>, and uses no heap. It has no clock: pass a NAN sample
 * for each one that is late or lost, and send the rest action yourself when you stop.
 */
#ifndef $_CONTROLLER_H_INCLUDED
#define $_CONTROLLER_H_INCLUDED

#include <math.h>
#include <string.h>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "The controller finds bad samples by NaN. Compile it without -ffast-math."
#endif

#define $_COLUMNS {columns}
#define $_COLUMN_NAMES {column_names}
#define $_COLUMN_UNITS {column_units}
/* In double precision. Each value of a sample is the measurement minus its column's offset. */
#define $_COLUMN_OFFSETS {column_offsets}
#define $_ACTIONS {actions}
#define $_ACTION_NAMES {action_names}
#define $_RATE_HZ {rate_hz}
#define $_SAMPLES_PER_STEP {samples_per_step}

/* Why the controller chose as it did. For any reason but the first, it rested. */
enum { {reasons} };

typedef struct {
  double clock_samples;
  double clock_steps;
{fields}} @_controller;

static inline void @_restart_(@_controller *c, const float *restart) {
{restart}}

static inline void @_sample_(@_controller *c, const float *sample, const float *delivered) {
{sample}}

static inline void @_step_(@_controller *c) {
{step}}

/* Forgets everything, the limits' counters included. */
static inline void @_init(@_controller *c) { memset(c, 0, sizeof *c); }

/* Forgets the history. The limits' counters go on. */
static inline void @_new_episode(@_controller *c) {
  const float kind = 1.0f;
  @_restart_(c, &kind);
  c->clock_samples = c->clock_steps = 0.0;
}

/* Samples were lost: forgets the history, and rests at the end of this step. */
static inline void @_gap(@_controller *c) {
  const float kind = 2.0f;
  @_restart_(c, &kind);
}

/* Takes one sample, NAN standing for a missing value. `delivered` is NULL, or for each action what
 * the rig did since the previous sample, or NAN. After a step's last sample it fills `actions` and
 * returns 1. Otherwise it returns 0. */
static inline int @_observe(@_controller *c, const float *sample, const float *delivered,
    float *actions) {
  static const float unreported[] = {unreported};
  @_sample_(c, sample, delivered ? delivered : unreported);
  c->clock_samples += 1.0;
  if (c->clock_samples < (c->clock_steps + 1.0) * $_SAMPLES_PER_STEP - 1e-6) return 0;
  c->clock_steps += 1.0;
  @_step_(c);
  memcpy(actions, c->actions, sizeof c->actions);
  return 1;
}

/* Of the last decision. */
static inline int @_reason(const @_controller *c) { return (int)c->reason[0]; }

/* Returns 1 if this build responds to a pseudo-random signal as the library did. Leaves `c` as @_init does. */
static inline int @_self_test(@_controller *c) {
  static const float means[] = {means};
  static const float scales[] = {scales};
  /* For each step: the reason, the actions and the scores. */
  static const float expected[] = {expected};
  const float *next = expected;
  unsigned long noise = 1;
  int passed = 1;
  @_init(c);
  for (long n = 0; n < {test_samples}; ++n) {
    float sample[$_COLUMNS];
    float actual[1 + $_ACTIONS + {scores}];
    for (int i = 0; i < $_COLUMNS; ++i) {
      noise = (noise * {multiplier}UL + {increment}UL) & 0xFFFFFFFFUL;
      sample[i] = means[i] + scales[i] * ((float)(noise >> 16) / 32768.0f - 1.0f);
    }
    if (n == {test_samples} / 2) sample[0] = NAN;
    if (!@_observe(c, sample, NULL, actual + 1)) continue;
    actual[0] = c->reason[0];
    memcpy(actual + 1 + $_ACTIONS, c->scores, sizeof c->scores);
    for (int i = 0; i < 1 + $_ACTIONS + {scores}; ++i, ++next) {
      if (!(fabsf(actual[i] - *next) <= 2e-3f * (1.0f + fabsf(*next)))) passed = 0;
    }
  }
  @_init(c);
  return passed;
}

#endif
)";

constexpr Index kSelfTestSteps = 48;
constexpr std::uint32_t kNoiseMultiplier = 1664525;
constexpr std::uint32_t kNoiseIncrement = 1013904223;

// Users' names appear only in string literals, with every special character escaped in octal.
std::string FormatCStrings(const std::vector<std::string>& texts) {
  std::vector<std::string> literals;
  for (const std::string& text : texts) {
    std::string& literal = literals.emplace_back(1, '"');
    for (const unsigned char character : text) {
      const bool is_safe =
          character < 128 && (std::isalnum(character) != 0 || character == '_' || character == ' ');
      literal += is_safe ? std::string(1, character) : std::format("\\{:03o}", character);
    }
    literal += '"';
  }
  return std::format("{{{}}}", Join(literals, ", "));
}

struct SelfTestCase {
  std::vector<double> means;
  std::vector<double> scales;
  std::vector<double> expected;
  Index samples;
};

SelfTestCase RunSelfTestCase(ControlLoop& loop) {
  const LearnedPolicy& policy = loop.policy();
  const Schema& schema = policy.schema();
  const Embedding& embedding = policy.encoder.embedding;
  auto scalers = MakeConstants<Scaler>(
      policy.encoder.extractor.features | std::views::take(schema.observations.size()),
      &Feature::scaler);
  scalers.append_range(embedding.source_scalers() | std::views::drop(schema.actions.size()));
  scalers.append_range(embedding.covariate_scalers());
  SelfTestCase test{{}, {}, {}, schema.GetFirstSample(kSelfTestSteps)};
  for (const Scaler& scaler : scalers) {
    test.means.push_back(scaler.mean);
    test.scales.push_back(scaler.standard_deviation);
  }
  std::vector<float> sample(scalers.size());
  std::uint32_t noise = 1;
  for (Index n = 0; n < test.samples; ++n) {
    for (std::size_t i = 0; i < sample.size(); ++i) {
      noise = noise * kNoiseMultiplier + kNoiseIncrement;
      sample[i] = scalers[i].InverseTransform(static_cast<float>(noise >> 16) / 32768 - 1);
    }
    if (n == test.samples / 2) sample[0] = kMissing;
    const Decision* decision = loop.Observe(sample);
    if (decision == nullptr) continue;
    test.expected.push_back(static_cast<double>(decision->reason));
    test.expected.append_range(decision->actions);
    test.expected.append_range(loop.Get(loop.program().scores));
  }
  return test;
}

std::string FormatCReasons() {
  constexpr std::pair<const char*, Reason> kReasons[] = {{"POLICY", Reason::kPolicy},
                                                         {"HOLD", Reason::kHold},
                                                         {"UNFAMILIAR", Reason::kUnfamiliar},
                                                         {"CLIPPED", Reason::kClipped},
                                                         {"MISSING_SAMPLE", Reason::kMissingSample},
                                                         {"GAP", Reason::kGap}};
  std::vector<std::string> entries;
  for (const auto& [name, reason] : kReasons)
    entries.push_back(std::format("$_{} = {}", name, static_cast<int>(reason)));
  return Join(entries, ",\n       ");
}

}  // namespace

std::string GenerateCHeader(const TracedController& program, ControlLoop& loop,
                            const std::string& prefix) {
  const Schema& schema = loop.policy().schema();
  std::vector<std::string> names;
  std::vector<std::string> units;
  std::vector<double> offsets;
  std::vector<std::string> actions;
  for (const Quantity& column : GetSampleColumns(schema)) {
    names.push_back(column.name);
    units.push_back(column.unit);
    offsets.push_back(column.offset);
  }
  for (const ActionSpec& action : schema.actions) actions.push_back(action.name);
  const SelfTestCase test = RunSelfTestCase(loop);
  const auto floats = [](const std::vector<double>& values) {
    return FormatCArray(values, Precision::kFloat);
  };
  const auto field = [](const char* name, const auto& value) {
    return std::pair(std::format("{{{}}}", name), std::format("{}", value));
  };
  std::string text = kHeaderTemplate;
  for (const auto& [placeholder, value] :
       {field("version", KYBERN_VERSION),
        field("columns", names.size()),
        field("column_names", FormatCStrings(names)),
        field("column_units", FormatCStrings(units)),
        field("column_offsets", FormatCArray(offsets, Precision::kDouble)),
        field("actions", actions.size()),
        field("action_names", FormatCStrings(actions)),
        field("rate_hz", FormatCNumber(schema.rate_hz, Precision::kDouble)),
        field("samples_per_step", FormatCNumber(schema.samples_per_step(), Precision::kDouble)),
        field("reasons", FormatCReasons()),
        field("fields", FormatCFields(program)),
        field("restart", FormatCStatements(program, program.restart)),
        field("sample", FormatCStatements(program, program.sample)),
        field("step", FormatCStatements(program, program.step)),
        field("unreported", floats(std::vector<double>(actions.size(), kMissing))),
        field("means", floats(test.means)),
        field("scales", floats(test.scales)),
        field("expected", floats(test.expected)),
        field("test_samples", test.samples),
        field("scores", loop.program().scores.size()),
        field("multiplier", kNoiseMultiplier),
        field("increment", kNoiseIncrement)})
    boost::replace_all(text, placeholder, value);

  std::string upper_prefix = prefix;
  for (char& character : upper_prefix) character = static_cast<char>(std::toupper(character));
  std::string header;
  for (const char character : text)
    header += character == '@'   ? prefix
              : character == '$' ? upper_prefix
                                 : std::string(1, character);
  return header;
}

}  // namespace kybern
