// The graphs that a Decoder runs, made from those of an export.
//
// An export takes its cache and gives a longer one, and computes logits for every token. The step
// that is made from it updates a roomy cache in place, takes the context's length as an input, and
// computes only the logits that are asked for.
#pragma once

#include <string>
#include <vector>

#include "backend/backend.h"
#include "passes/decoder/signature.h"
#include "skiff/model.h"

namespace skiff::decoding {

struct StepGraph {
  /// Its first output is the logits, [1, rows, vocabulary], and the others are caches.
  Model model;
  std::vector<Role> roles;
  /// Whether each cache may be longer than the context. Otherwise it is copied at every step.
  bool in_place = false;
  /// Whether it can give the logits after each of several tokens, and not only the last.
  bool gives_all_rows = true;
  bool takes_several_tokens = true;
};

/// Whether the file has both the first step and the later ones.
bool is_merged(const Model& model);

/// The step of an export that takes no cache.
StepGraph first_step(const Model& model, LoweringOptions::Quantized form);

/// One that takes a cache. If it `follows_first`, it was traced with one token, and may lack the
/// mask that several would need.
StepGraph later_step(const Model& model, LoweringOptions::Quantized form, bool follows_first);

}  // namespace skiff::decoding
