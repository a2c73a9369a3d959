#include "data/readers/number_parser.h"

#include "core/random.h"
#include "support.h"

namespace kybern::testing {
namespace {

TEST(BareNumber, MatchesStrtod) {
  Random random(1);
  const auto digits = [&](Index max_count) {
    std::string text(random.DrawIndex(max_count + 1), '0');
    for (char& digit : text) digit += random.DrawIndex(10);
    return text;
  };
  for (int trial = 0; trial < 50'000; ++trial) {
    std::string text = (trial % 2 == 0 ? "-" : "") + digits(trial % 5 == 0 ? 22 : 3);
    if (trial % 3 > 0) text += "." + digits(19);
    if (trial % 7 == 0) text += "e-" + digits(1);
    text += ",12\xff";
    const std::size_t size = text.size();
    text.append(kBareNumberPadding, '\0');
    char* end = nullptr;
    const double expected = std::strtod(text.c_str(), &end);
    const BareNumber number = ParseBareNumber(text.data(), text.data() + size);
    ASSERT_EQ(number.end, end == text.data() ? nullptr : end) << text;
    ASSERT_TRUE(number.end == nullptr || number.value == expected) << text;
  }
}

TEST(ParseNumber, ReadsUnderflowAsZeroAndRejectsOverflow) {
  EXPECT_EQ(ParseNumber("1e-400"), 0);
  EXPECT_GT(ParseNumber("5e-324"), 0);
  for (const char* text : {"1e400", "inf", "nan", "", "0x10", "1e"})
    EXPECT_FALSE(ParseNumber(text)) << text;
}

}  // namespace
}  // namespace kybern::testing
