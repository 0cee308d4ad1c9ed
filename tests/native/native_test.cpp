// The native format: what goes in comes out, its names never change, and no file can do harm.
#include <unistd.h>

#include <cstring>
#include <numeric>

#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"
#include "core/support.h"
#include "formats/native/layout.h"
#include "formats/native/operators.h"
#include "runtime/model_state.h"
#include "skiff/skiff.h"
#include "tools/conformance/suite.h"

namespace skiff::native {
namespace {

using File = std::vector<std::byte>;

conformance::TestCase case_of(const conformance::Family& family, uint64_t seed) {
  conformance::CaseBuilder case_builder(family.name, seed, conformance::Size::kSmall, false);
  return case_builder.finish(family.make(case_builder));
}

/// The types and bytes of the outputs.
std::string answer(const Model& model, std::span<const Tensor> inputs) {
  std::vector<Tensor> outputs(model.outputs().size());
  Predictor(model, {.threads = 1}).run_into(inputs, outputs);
  std::string all;
  for (const Tensor& output : outputs) {
    all += to_string(Type::of(output));
    all.append(static_cast<const char*>(output.data()), output.bytes());
  }
  return all;
}

/// Nothing for a family that starts from a graph in integers, which no model holds.
std::optional<File> packed(const Model& model) {
  try {
    return pack(model);
  } catch (const Unsupported&) {
    const std::vector<Node>& nodes = model.state().network.graph.nodes;
    EXPECT_TRUE(std::any_of(nodes.begin(), nodes.end(), [](const Node& node) {
      return integers_of(node.op) != nullptr || node.is<op::QuantizedBinary>() ||
             node.is<op::LookupTable>();
    }));
    return std::nullopt;
  }
}

Header header_of(const File& file) {
  Header header;
  std::memcpy(&header, file.data(), sizeof header);
  return header;
}

/// Gives a changed index its right checksum.
File resealed(File file) {
  Header header = header_of(file);
  header.index_checksum = checksum(Bytes(file).subspan(sizeof header, header.index_bytes));
  std::memcpy(file.data(), &header, sizeof header);
  return file;
}

File renamed(File file, std::string_view from, std::string_view to) {
  const size_t at = as_text(file).find(from);
  EXPECT_NE(at, std::string_view::npos) << from;
  std::memcpy(&file.at(at), to.data(), from.size());
  return resealed(file);
}

Model small_model() {
  Builder b;
  const Var product = b.add(op::MatMul{}, {b.input(floats({2, 16})), b.constant(noise({16, 8}))});
  const Var scores = b.add(op::Softmax{}, {apply(Fn::kTanh, product)});
  return make_model({.graph = b.finish({b.add(op::Reduce{op::Reduce::Kind::kMax}, {scores})})});
}

TEST(Native, ChecksumIsXxh64) {
  std::array<uint8_t, 111> counting{};
  std::iota(counting.begin(), counting.end(), 0);
  const Bytes bytes = std::as_bytes(std::span(counting));
  EXPECT_EQ(checksum(bytes.first(0)), 0xef46db3751d8e999);
  EXPECT_EQ(checksum(bytes.first(3)), 0xe5c7bb4533bc65dd);
  EXPECT_EQ(checksum(bytes.first(31)), 0xc346d2b59b4d8ee1);
  EXPECT_EQ(checksum(bytes.first(32)), 0xcbf59c5116ff32b4);
  EXPECT_EQ(checksum(bytes), 0x666cc5e38345de58);
}

TEST(Native, EveryFamilyGivesTheSameBitsOncePacked) {
  for (const conformance::Family& family : conformance::families()) {
    const uint64_t seeds = family.kind == conformance::Family::kRandom ? 8 : 1;
    for (uint64_t seed = 0; seed < seeds && family.kind != family.kFixedLarge; ++seed) {
      SCOPED_TRACE(skiff::format("{}, seed {}", family.name, seed));
      const conformance::TestCase test_case = case_of(family, seed);
      const Model model = make_model({.graph = test_case.graph});
      const std::optional<File> file = packed(model);
      if (!file) continue;
      const Model opened = Model::load(*file);
      EXPECT_TRUE(answer(opened, test_case.other_inputs) == answer(model, test_case.other_inputs));
      EXPECT_TRUE(pack(opened) == *file);
    }
  }
}

TEST(Native, NoChangedByteChangesTheAnswer) {
  const std::array inputs{noise({2, 16})};
  const File file = pack(small_model());
  const std::string expected = answer(Model::load(file), inputs);
  const std::string path = testing::TempDir() + skiff::format("{}.skiff", getpid());
  size_t refused = 0;
  for (size_t at = 0; at < file.size(); at += at < sizeof(Header) ? 1 : 7) {
    File damaged = file;
    damaged[at] ^= std::byte{0x10};
    write_file(path, damaged);
    const std::string error =
        error_of([&] { EXPECT_TRUE(answer(Model::load(path), inputs) == expected) << at; });
    refused += error == "no error" ? 0 : 1;
    EXPECT_NE(error_of([&] { Model::load(Bytes(file).first(at)); }), "no error") << at;
  }
  EXPECT_GT(refused, file.size() / 7);  // all but the padding
  std::remove(path.c_str());
}

TEST(Native, AForgedIndexGivesAnErrorOrAnAnswer) {
  constexpr Limits kSmall{.tensor_bytes = 1 << 18, .loop_trips = 100};
  std::mt19937 random(1);
  int refused = 0;
  int answered = 0;
  for (const conformance::Family& family : conformance::families()) {
    if (family.kind != conformance::Family::kRandom) continue;
    const conformance::TestCase test_case = case_of(family, 1);
    const std::optional<File> file = packed(make_model({.graph = test_case.graph}));
    for (int trial = 0; file && trial < 100; ++trial) {
      File forged = *file;
      // Small values are the likeliest to pass for sizes, axes and operands.
      forged[sizeof(Header) + random() % header_of(forged).index_bytes] = std::byte(random() % 12);
      const std::string error =
          error_of([&] { answer(Model::load(resealed(forged), {}, kSmall), test_case.inputs); });
      ++(error == "no error" ? answered : refused);
    }
  }
  EXPECT_GT(refused, answered);
  EXPECT_GT(answered, 50);
}

TEST(Native, WhatALaterReleaseAddsIsRefusedByName) {
  const File file = pack(small_model());
  const auto refusal = [](const File& later) -> std::string {
    try {
      Model::load(later);
    } catch (const Unsupported& error) {
      return error.what();
    }
    return "no error";
  };
  File next_version = file;
  next_version[offsetof(Header, version)] = std::byte{2};
  for (const auto& [later, words] : std::initializer_list<std::pair<File, const char*>>{
           {renamed(renamed(file, "Softmax-1", "Softmax-2"), "MatMul-1", "Einsum-1"),
            "Einsum-1, Softmax-2"},
           {renamed(file, "keep_dims", "tolerance"), "attribute 'tolerance'"},
           {renamed(file, "\x03max", "\x03rms"), "kind 'rms'"},
           {renamed(file, "tanh", "gelu"), "function 'gelu'"},
           {renamed(file, "float32", "float24"), "type 'float24'"},
           {next_version, "version 2"}}) {
    EXPECT_NE(refusal(later).find(words), std::string::npos) << refusal(later);
  }
}

/// Spells out an operator's attributes as the format's page does.
class Lister final : public Attributes {
 public:
  void list(const char* name, Shape& /*value*/) override { names.emplace_back(name); }
  void integer(const char* name, int64_t& /*value*/) override { names.emplace_back(name); }
  void real(const char* name, float& /*value*/) override { names.emplace_back(name); }
  void dtype(const char* name, DType& /*value*/) override { names.emplace_back(name); }
  void expressions(const char* name, std::vector<Expr>& /*value*/) override {
    names.emplace_back(name);
  }
  void graph(const char* name, std::shared_ptr<const Graph>& /*value*/) override {
    names.emplace_back(name);
  }
  void custom(const char* name, std::shared_ptr<const CustomNode>& /*value*/) override {
    names.emplace_back(name);
  }
  void enumerator(const char* name, uint8_t& /*value*/, Choices choices) override {
    std::vector<std::string> texts;
    for (const Choice& choice : choices) texts.emplace_back(choice.name);
    names.push_back(skiff::format("{} ({})", name, join(texts, " ")));
  }

  std::vector<std::string> names;
};

// Files hold these names. If this fails after a renaming, the old name must still be read.
TEST(Native, NamesAreThoseOfTheSpecification) {
  const std::string page = join(read_lines(SKIFF_FORMAT_PAGE), " ");
  const auto expect_on_page = [&](const std::string& text) {
    EXPECT_NE(page.find(text), std::string::npos) << text;
  };
  for (const StoredOperator& row : stored_operators()) {
    Op op;
    Lister lister;
    row.exchange(op, lister);
    expect_on_page(skiff::format("| `{}` | {} |", row.name, join(lister.names, ", ")));
  }
  std::vector<std::string> names;
  for (int code = 0; code <= static_cast<int>(Fn::kSelect); ++code) {
    names.emplace_back(info(static_cast<Fn>(code)).name);
  }
  expect_on_page("The functions are " + join(names, ", ") + ".");
  names.clear();
  for (int code = 0; code <= static_cast<int>(kLastDType); ++code) {
    names.emplace_back(to_string(static_cast<DType>(code)));
  }
  expect_on_page("The element types are " + join(names, ", ") + ".");
}

}  // namespace
}  // namespace skiff::native
