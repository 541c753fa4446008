// Very long programs, and arrays with more elements than an int can count.

#include <sys/mman.h>

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "lathe/client/client.h"

namespace lathe {
namespace {

using ::testing::ElementsAre;

StatusOr<LocalExecutable> Compile(const std::string& text) {
  LATHE_ASSIGN_OR_RETURN(const XlaComputation computation, XlaComputation::FromHloText(text));
  return Client::Create("cpu")->Compile(computation);
}

TEST(ScaleTest, AChainOf200000InstructionsParsesPrintsCompilesAndRuns) {
  constexpr int kLength = 200'000;
  constexpr std::string_view kOps[] = {"add", "multiply", "xor", "subtract"};
  std::string text = "y = u32[] parameter(1)\nx0 = u32[] parameter(0)\n";
  const uint32_t x = 5, y = 77;
  uint32_t expected = x, result = 0;
  for (int i = 0; i < kLength; ++i) {
    absl::StrAppendFormat(&text, "x%d = u32[] %s(x%d, y)\n", i + 1, kOps[i % 4], i);
    const uint32_t steps[] = {expected + y, expected * y, expected ^ y, expected - y};
    expected = steps[i % 4];
  }
  const LocalExecutable chain = Compile(XlaComputation::FromHloText(text)->ToHloText()).value();
  ASSERT_EQ(chain.ExecuteInto({{&x, 1}, {&y, 1}}, {{&result, 1}}), absl::OkStatus());
  EXPECT_EQ(result, expected);
}

// An array of 2^32 + 2^16 bytes. It is zero, and takes no memory, except for three elements.
class HugeArrayTest : public testing::Test {
 protected:
  static constexpr int64_t kSize = int64_t{65537} * 65536;
  static constexpr int64_t kPastInt = (int64_t{1} << 31) + 5, kLast = kSize - 1;

  void SetUp() override {
    void* pages = mmap(nullptr, kSize, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ASSERT_NE(pages, MAP_FAILED);
    madvise(pages, kSize, MADV_HUGEPAGE);  // Fewer faults.
    x_ = {static_cast<uint8_t*>(pages), kSize};
    x_[5] = 1, x_[kPastInt] = 2, x_[kLast] = 4;
  }
  void TearDown() override { munmap(x_.data(), kSize); }

  static std::string WithSize(std::string_view text) {
    return absl::StrReplaceAll(text, {{"$N", absl::StrCat(kSize)}});
  }

  // `instructions` make `count` bytes of `x`, or of the matrix `m`.
  std::vector<uint8_t> Compute(std::string_view instructions, int64_t count) {
    const std::string text = absl::StrCat(R"(
      sum { a = u8[] parameter(0)  b = u8[] parameter(1)  ROOT c = add(a, b) }
      main {
        x = u8[$N] parameter(0)  zero = u8[] constant(0)  m = u8[65537,65536] reshape(x))",
                                          "\n", instructions, "}");
    std::vector<uint8_t> result(count);
    EXPECT_EQ(Compile(WithSize(text)).value().ExecuteInto({x_}, {result}), absl::OkStatus());
    return result;
  }

  absl::Span<uint8_t> x_;
};

TEST_F(HugeArrayTest, Reduces) {
  EXPECT_THAT(Compute("ROOT r = reduce(x, zero), dimensions={0}, to_apply=sum", 1), ElementsAre(7));
  const std::vector<uint8_t> rows =
      Compute("ROOT r = reduce(m, zero), dimensions={1}, to_apply=sum", 65537);
  EXPECT_THAT((std::vector{rows[0], rows[1], rows[32768], rows[65536]}), ElementsAre(1, 0, 2, 4));
}

TEST_F(HugeArrayTest, Slices) {
  EXPECT_THAT(Compute("ROOT r = slice(x), slice={[5:$N:2147483648]}", 3), ElementsAre(1, 2, 0));
  EXPECT_THAT(Compute("y = reverse(x), dimensions={0}  ROOT r = slice(y), slice={[0:4]}", 4),
              ElementsAre(4, 0, 0, 0));
}

TEST_F(HugeArrayTest, Gathers) {
  EXPECT_THAT(Compute(R"(
    i = s64[4] constant({5, 2147483653, 4294967301, 99999999999})
    ROOT r = gather(x, i), offset_dims={}, collapsed_slice_dims={0}, start_index_map={0},
             index_vector_dim=1, slice_sizes={1})",
                      4),
              ElementsAre(1, 2, 0, 4));
  EXPECT_THAT(Compute(R"(
    i = s32[4,2] constant({{0, 5}, {32768, 5}, {65536, 5}, {65536, 65535}})
    ROOT r = gather(m, i), offset_dims={}, collapsed_slice_dims={0,1}, start_index_map={0,1},
             index_vector_dim=1, slice_sizes={1,1})",
                      4),
              ElementsAre(1, 2, 0, 4));
}

TEST_F(HugeArrayTest, UpdatesInPlace) {
  const LocalExecutable update = Compile(WithSize(R"(
    HloModule update, input_output_alias={{}: (0, {}, may-alias)}
    sum { a = u8[] parameter(0)  b = u8[] parameter(1)  ROOT c = add(a, b) }
    main {
      x = u8[$N] parameter(0)
      i = u32[] parameter(1)
      part = u8[2] constant({10, 20})
      y = dynamic-update-slice(x, part, i)
      places = s64[2] constant({2147483653, 4294967301})
      ROOT r = scatter(y, places, part), update_window_dims={}, inserted_window_dims={0},
               scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum
    })"))
                                     .value();
  const uint32_t start = UINT32_MAX;
  ASSERT_EQ(update.ExecuteInto({x_, {&start, 1}}, {x_}), absl::OkStatus());
  EXPECT_THAT((std::vector{x_[5], x_[kPastInt], x_[start], x_[start + 1L], x_[start + 6L]}),
              ElementsAre(1, 12, 10, 20, 20));
}

}  // namespace
}  // namespace lathe
