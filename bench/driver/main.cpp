// Skiff as a benchmark worker that needs no Python package: `skiff_bench_driver [--opencl NAME]`.
//
// It answers the requests of bench/protocol.py. With --opencl it creates the context itself, which
// keeps that out of the start-up time and lets the setting "resident" leave tensors on the device.
#include <cstdio>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/clock.h"
#include "device.h"
#include "platform/standard_output.h"
#include "skiff/skiff.h"

namespace skiff::bench {
namespace {

using Json = nlohmann::json;
using Tensors = std::vector<Tensor>;

int64_t resident_bytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field)) return 1024 * std::stoll(line.substr(field.size()));
  }
  throw Error("/proc/self/status has no " + field);
}

DType dtype_named(const std::string& name) {
  for (int code = 0; code <= static_cast<int>(DType::kBool); ++code) {
    if (to_string(static_cast<DType>(code)) == name) return static_cast<DType>(code);
  }
  throw Error("there is no type " + name);
}

NamedTensor load_tensor(const Json& entry) {
  Tensor tensor(dtype_named(entry.at("dtype")),
                Shape(entry.at("shape").get<std::vector<int64_t>>()));
  const std::string path = entry.at("file");
  std::ifstream file(path, std::ios::binary);
  file.read(static_cast<char*>(tensor.data()), static_cast<std::streamsize>(tensor.bytes()));
  if (!file) throw Error("cannot read " + path);
  return {entry.at("name"), tensor};
}

Json save_tensor(const std::string& name, const Tensor& tensor, const std::string& path) {
  std::ofstream file(path, std::ios::binary);
  file.write(static_cast<const char*>(tensor.data()), static_cast<std::streamsize>(tensor.bytes()));
  if (!file.flush()) throw Error("cannot write " + path);
  return {{"name", name},
          {"dtype", to_string(tensor.dtype())},
          {"shape", std::vector(tensor.shape().begin(), tensor.shape().end())},
          {"file", path}};
}

Tensors in_order(const NamedTensors& feed, const std::vector<TensorInfo>& inputs) {
  Tensors ordered;
  for (const TensorInfo& input : inputs) {
    const auto found = std::ranges::find(feed, input.name, &NamedTensor::name);
    if (found == feed.end()) throw Error("the feed lacks " + input.name);
    ordered.push_back(found->tensor);
  }
  return ordered;
}

class Server {
 public:
  explicit Server(Device* device) : device_(device) {}

  Json answer(const Json& request) {
    const std::string action = request.at("do");
    if (action == "open") return open(request);
    if (!predictor_) throw Error("no model is open");
    if (action == "time") return time(request);
    if (action == "peak") return peak();
    throw Error("there is no request " + action);
  }

 private:
  struct Call {
    Tensors inputs;
    Tensors outputs;
  };

  Options options_for(const Json& request) const {
    const Json& settings = request.at("settings");
    return {.device = device_ != nullptr ? "opencl" : "cpu",
            .precision = settings.value("precision", ""),
            .threads = request.at("threads"),
            .strict = settings.value("strict", false),
            .max_isa = settings.value("max_isa", ""),
            .cache_dir = settings.value("cache_dir", ""),
            .tune_seconds = settings.value("tune_seconds", 0.0),
            .opencl = {.storage = settings.value("storage", ""),
                       .portable = settings.value("portable", false),
                       .queue = device_ != nullptr ? device_->queue() : nullptr}};
  }

  Json open(const Json& request) {
    predictor_.reset();
    calls_.clear();
    if (device_ != nullptr) device_->release_buffers();
    resident_ = device_ != nullptr && request.at("settings").value("resident", false);
    std::vector<NamedTensors> feeds;
    for (const Json& entries : request.at("feeds")) {
      feeds.emplace_back();
      for (const Json& entry : entries) feeds.back().push_back(load_tensor(entry));
    }

    const int64_t held = resident_bytes("VmRSS:");
    const double start = now_seconds();
    predictor_.emplace(request.at("model").get<std::string>(), options_for(request));
    Json reply = {{"load_seconds", now_seconds() - start}};
    for (const NamedTensors& feed : feeds) {
      Call& call = calls_.emplace_back(
          Call{in_order(feed, predictor_->inputs()), Tensors(predictor_->outputs().size())});
      if (resident_) move_to_device(call);
      std::vector<double> seconds(request.at("repeats").get<size_t>());
      for (double& taken : seconds) taken = run({&call, 1});
      reply["seconds"].push_back(seconds);
      reply["outputs"].push_back(save_outputs(call, request.at("folder")));
    }
    reply["added_bytes"] = resident_bytes("VmHWM:") - held;
    return reply;
  }

  /// A run on the host tells the outputs' shapes. Their buffers start as zeros, not as its answers.
  void move_to_device(Call& call) {
    predictor_->run_into(call.inputs, call.outputs);
    for (Tensor& input : call.inputs) input = device_->upload(input);
    for (Tensor& output : call.outputs) {
      output = device_->upload(Tensor::zeros(output.dtype(), output.shape()));
    }
  }

  Json save_outputs(const Call& call, const std::string& folder) {
    Json entries = Json::array();
    for (size_t index = 0; index < call.outputs.size(); ++index) {
      const Tensor& output = call.outputs[index];
      entries.push_back(save_tensor(predictor_->outputs()[index].name,
                                    resident_ ? device_->download(output) : output,
                                    folder + "/output" + std::to_string(files_++)));
    }
    return entries;
  }

  Json time(const Json& request) {
    if (request.at("warm_up").get<bool>()) run({&calls_.back(), 1});
    const double end = now_seconds() + request.at("seconds").get<double>();
    std::vector<double> seconds;
    while (seconds.empty() || now_seconds() < end) seconds.push_back(run(calls_));
    return {{"seconds", seconds}};
  }

  Json peak() {
    const PeakRates rates = predictor_->peak_rates();
    return {{"macs_per_second", rates.macs_per_second},
            {"bytes_per_second", rates.bytes_per_second}};
  }

  /// Returns the seconds that a call took, on the mean.
  double run(std::span<Call> calls) {
    const double start = now_seconds();
    for (Call& call : calls) {
      predictor_->run_into(call.inputs, call.outputs);
      if (resident_) device_->finish();
    }
    return (now_seconds() - start) / static_cast<double>(calls.size());
  }

  Device* device_;
  std::optional<Predictor> predictor_;
  std::vector<Call> calls_;
  bool resident_ = false;
  int files_ = 0;
};

/// Sends what `make` returns, or what it throws. Returns whether it succeeded.
template <class Make>
bool reply_with(std::FILE* stream, Make make) {
  Json reply;
  try {
    reply = make();
  } catch (const std::exception& error) {
    reply = {{"error", error.what()}};
  }
  std::fprintf(stream, "%s\n", reply.dump(-1, ' ', true, Json::error_handler_t::replace).c_str());
  std::fflush(stream);
  return !reply.contains("error");
}

int serve(const std::vector<std::string>& arguments) {
  // OpenCL compilers print at will, so the replies get a stream of their own.
  std::FILE* replies = platform::claim_standard_output();
  std::optional<Device> device;
  const auto greet = [&]() -> Json {
    if (arguments.empty()) return {{"version", SKIFF_VERSION " from C++"}};
    if (arguments.size() != 2 || arguments[0] != "--opencl") {
      throw Error("usage: skiff_bench_driver [--opencl NAME]");
    }
    return {{"version", SKIFF_VERSION " on " + device.emplace(arguments[1]).description()}};
  };
  if (!reply_with(replies, greet)) return 1;
  Server server(device ? &*device : nullptr);
  for (std::string line; std::getline(std::cin, line);) {
    reply_with(replies, [&] { return server.answer(Json::parse(line)); });
  }
  return 0;
}

}  // namespace
}  // namespace skiff::bench

int main(int argc, char** argv) {
  try {
    return skiff::bench::serve({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
