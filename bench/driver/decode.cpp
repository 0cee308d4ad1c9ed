// Times a Decoder's greedy tokens on a device, and holds its logits to the CPU's.
//
//   skiff_bench_decode FOLDER DEVICE [PROMPT_TOKENS [NEW_TOKENS]]
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>

#include "base/clock.h"
#include "skiff/skiff.h"

namespace {

constexpr int kRounds = 5;
/// As a share of the largest logit. Both sides compute in fp32.
constexpr double kLargestError = 1e-3;

struct Round {
  double prompt_seconds = 0;
  double token_seconds = 0;  ///< for all the new tokens, each with its choice
  skiff::Tensor last_logits;
};

int64_t most_likely(const skiff::Tensor& logits) {
  const std::span values = logits.values<float>();
  float most = values[0];
  for (const float value : values) most = value > most ? value : most;
  return std::find(values.begin(), values.end(), most) - values.begin();
}

Round generate(skiff::Decoder& decoder, const std::vector<int64_t>& prompt, int count) {
  decoder.rewind(0);
  const double start = skiff::now_seconds();
  skiff::Tensor logits = decoder.feed(prompt);
  const double fed = skiff::now_seconds();
  for (int i = 0; i < count; ++i) logits = decoder.feed(std::array{most_likely(logits)});
  return {fed - start, skiff::now_seconds() - fed, logits};
}

double error_of(const skiff::Tensor& found, const skiff::Tensor& wanted) {
  double largest = 0;
  double error = 0;
  for (size_t i = 0; i < wanted.values<float>().size(); ++i) {
    const double value = wanted.values<float>()[i];
    const double difference = std::fabs(found.values<float>()[i] - value);
    largest = std::max(largest, std::fabs(value));
    error = std::isnan(difference) ? INFINITY : std::max(error, difference);
  }
  return error / largest;
}

int measure(const std::string& folder, const std::string& device, int prompt_tokens, int count) {
  const skiff::DecoderModels models = skiff::DecoderModels::load(folder);
  skiff::Decoder decoder(models, {.device = device});
  std::vector<int64_t> prompt(static_cast<size_t>(prompt_tokens));
  std::iota(prompt.begin(), prompt.end(), 1);

  const Round first = generate(decoder, prompt, count);
  std::vector<double> prompt_rates;
  std::vector<double> token_rates;
  Round round;
  for (int i = 0; i < kRounds; ++i) {
    round = generate(decoder, prompt, count);
    prompt_rates.push_back(prompt_tokens / round.prompt_seconds);
    token_rates.push_back(count / round.token_seconds);
  }
  std::sort(prompt_rates.begin(), prompt_rates.end());
  std::sort(token_rates.begin(), token_rates.end());
  std::printf("%s: %d new tokens after %d; the median of %d rounds\n", decoder.device().c_str(),
              count, prompt_tokens, kRounds);
  std::printf("  tokens a second        %.0f (%.0f to %.0f)\n", token_rates[kRounds / 2],
              token_rates.front(), token_rates.back());
  std::printf("  the prompt's           %.0f\n", prompt_rates[kRounds / 2]);
  std::printf("  the round before them  %.2f s\n", first.prompt_seconds + first.token_seconds);
  for (const std::string& warning : decoder.warnings()) std::printf("  %s\n", warning.c_str());

  skiff::Decoder on_cpu(models, {.device = "cpu", .precision = "fp32"});
  const double error = error_of(round.last_logits, on_cpu.feed(decoder.tokens()));
  std::printf("  last logits' error     %.1e\n", error);
  return error <= kLargestError ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() < 2 || words.size() > 4) {
    std::fputs("usage: skiff_bench_decode FOLDER DEVICE [PROMPT_TOKENS [NEW_TOKENS]]\n", stderr);
    return 2;
  }
  try {
    return measure(words[0], words[1], words.size() > 2 ? std::stoi(words[2]) : 128,
                   words.size() > 3 ? std::stoi(words[3]) : 256);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
