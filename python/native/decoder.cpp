// Binds Decoder.
#include "skiff/decoder.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace skiff::python {
namespace {

/// Python threads may share a decoder: they take turns.
struct SharedDecoder {
  Decoder decoder;
  Turns turns;
};

Tensor feed_tokens(SharedDecoder& self, const std::vector<int64_t>& tokens, bool all_logits) {
  return self.turns.take(
      [&] { return all_logits ? self.decoder.feed_all(tokens) : self.decoder.feed(tokens); });
}

}  // namespace

void bind_decoder(nb::module_& module) {
  using Self = SharedDecoder;
  nb::class_<Self>(module, "Decoder")
      .def("has_encoder", [](Self& self) { return self.decoder.has_encoder(); })
      .def("max_length", [](Self& self) { return self.decoder.max_length(); })
      .def("encode",
           [](Self& self, const nb::list& items) {
             const NamedTensors inputs = copy_inputs(items);
             self.turns.take([&] { self.decoder.encode(inputs); });
           })
      .def("feed", [](Self& self, const std::vector<int64_t>& tokens,
                      bool all_logits) { return to_numpy(feed_tokens(self, tokens, all_logits)); })
      .def("rewind", [](Self& self,
                        int64_t length) { self.turns.take([&] { self.decoder.rewind(length); }); })
      .def("tokens",
           [](Self& self) {
             return self.turns.take([&] {
               const std::span tokens = self.decoder.tokens();
               return std::vector<int64_t>(tokens.begin(), tokens.end());
             });
           })
      .def("device",
           [](Self& self) {
             return to_python(self.turns.take([&] { return self.decoder.device(); }));
           })
      .def("warnings",
           [](Self& self) {
             return list_of(self.turns.take([&] { return self.decoder.warnings(); }), to_python);
           })
      .def("memory",
           [](Self& self) {
             const MemoryUse use = self.turns.take([&] { return self.decoder.memory(); });
             return nb::make_tuple(use.weights, use.activations);
           })
      .def("cancel", [](Self& self) { self.decoder.cancel(); });
  module.def("load_decoder", [](const nb::str& path, const Limits& limits) {
    const std::string text = from_python(path);
    return without_gil([&] { return DecoderModels::load(text, limits).decoder; });
  });
  module.def(
      "make_decoder",
      [](const Model& decoder, const std::optional<Model>& with_past,
         const std::optional<Model>& encoder, int64_t max_length, const Options& options) {
        return without_gil([&] {
          return new Self{Decoder(DecoderModels{decoder, with_past, encoder, max_length}, options)};
        });
      },
      nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg());
}

}  // namespace skiff::python
