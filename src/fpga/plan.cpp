#include "fpga/plan.h"

#include "base/clock.h"
#include "fpga/compiler/emit.h"
#include "fpga/compiler/lower.h"
#include "fpga/transfers.h"

namespace skiff::fpga {
namespace {

struct CompiledSegment {
  Segment segment;  ///< without its layers
  Ring ring;
  std::vector<std::string> kernels;        ///< for each profiled node
  std::vector<std::vector<float>> scales;  ///< of each float import, found anew in each run
};

std::string kernel_name(const Layer& layer) {
  constexpr const char* kModes[] = {"dense", "depthwise", "copy"};
  std::string name = kModes[static_cast<int>(layer.mode)];
  if (layer.mode == Mode::kIdentity && layer.y.taps * layer.x.taps > 1) name = "pool";
  if (layer.binary)
    name += layer.binary->kind == op::QuantizedBinary::Kind::kAdd ? "+add" : "+multiply";
  if (layer.table) name += "+table";
  if (layer.wide) name += "+wide";
  return name;
}

class FpgaPlan final : public Plan {
 public:
  FpgaPlan(Accelerator& accelerator, const Graph& region)
      : accelerator_(accelerator),
        driver_(*accelerator.driver),
        lease_(driver_),
        inputs_(region.inputs),
        outputs_(region.outputs),
        kept_(region.values.size()),
        data_(region.values.size()) {
    const Uses uses(region);
    for (size_t next = 0; next < region.nodes.size();) {
      compile(lower(driver_.geometry(), region, uses, next));
      keep_tensors(region, segments_.back().segment);
    }
  }

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
           std::vector<StepProfile>* profile) override {
    for (size_t i = 0; i < inputs.size(); ++i) {
      data_[inputs_[i]] = const_cast<void*>(inputs[i].data());
    }
    for (size_t i = 0; i < outputs.size(); ++i) data_[outputs_[i]] = outputs[i].data();
    const std::lock_guard lock(driver_.mutex());
    for (CompiledSegment& compiled : segments_) {
      const double start = now_seconds();
      write_imports(compiled);
      const double written = now_seconds();
      const bool computes = compiled.ring.entries > 0;
      if (computes && !driver_.run(compiled.ring, accelerator_.cancelled)) return;
      const double computed = now_seconds();
      read_exports(compiled);
      if (profile == nullptr) continue;
      const double end = now_seconds();
      profile->push_back({"", "to_device", "cpu", "int8", start, written - start});
      if (computes) read_counters(compiled, written, computed - written, *profile);
      profile->push_back({"", "from_device", "cpu", "int8", computed, end - computed});
    }
  }

 private:
  void compile(Segment segment) {
    const Geometry& geometry = driver_.geometry();
    const Placement placement = place(geometry, segment);
    lease_.reserve_arena(placement.arena_bytes);
    accelerator_.arena_bytes = std::max(accelerator_.arena_bytes, placement.arena_bytes);

    CompiledSegment& compiled = segments_.emplace_back();
    compiled.kernels.resize(segment.nodes.size());
    std::vector<int64_t> streams;
    for (const Layer& layer : segment.layers) {
      std::vector<int8_t> stream;
      if (layer.table) {
        const std::span table = layer.table.values<int8_t>();
        stream.assign(table.begin(), table.end());
      }
      stream.insert(stream.end(), layer.filters.begin(), layer.filters.end());
      streams.push_back(lease_.store(std::as_bytes(std::span(stream))));
      compiled.kernels[layer.node] = kernel_name(layer);
    }
    const std::vector<Descriptor> ring = emit(geometry, segment, placement, streams);
    if (!ring.empty())
      compiled.ring = {lease_.store(std::as_bytes(std::span(ring))), std::ssize(ring)};
    for (const HostInput& import : segment.imports) {
      compiled.scales.emplace_back(import.dims.images * import.groups);
    }
    segment.layers.clear();
    compiled.segment = std::move(segment);
  }

  /// Those that are not the caller's: constants, and what passes between segments.
  void keep_tensors(const Graph& region, const Segment& segment) {
    for (const HostInput& import : segment.imports) {
      if (region.is_constant(import.value)) kept_[import.value] = region.constant(import.value);
      data_[import.value] = kept_[import.value].data();
    }
    for (const HostOutput& result : segment.exports) {
      const ValueId id = result.value;
      if (std::find(outputs_.begin(), outputs_.end(), id) != outputs_.end()) continue;
      kept_[id] = Tensor(region.dtype(id), region.shape(id));
      data_[id] = kept_[id].data();
    }
  }

  int8_t* address_of(const Buffer& buffer) {
    return reinterpret_cast<int8_t*>(driver_.transport().buffer().data()) + buffer.address;
  }

  void write_imports(CompiledSegment& compiled) {
    driver_.settle();
    for (size_t i = 0; i < compiled.scales.size(); ++i) {
      const HostInput& import = compiled.segment.imports[i];
      const Buffer& buffer = compiled.segment.buffers[import.buffer];
      auto* bytes = static_cast<int8_t*>(data_[import.value]);
      if (import.groups != 0) {
        bytes = reinterpret_cast<int8_t*>(
            accelerator_.staging.reserve(import.dims.pixels() * import.dims.channels));
        quantize_import(import, static_cast<float*>(data_[import.value]), bytes,
                        compiled.scales[i]);
      }
      write_import(import, buffer, bytes, address_of(buffer));
      driver_.transport().to_device({buffer.address, buffer.bytes});
    }
  }

  void read_exports(const CompiledSegment& compiled) {
    for (const HostOutput& result : compiled.segment.exports) {
      const auto [root, offset] = compiled.segment.root_of(result.buffer);
      const Buffer& buffer = compiled.segment.buffers[root];
      driver_.transport().from_device({buffer.address, buffer.bytes});
      std::span<const float> scales;
      if (result.scaled_by >= 0) scales = compiled.scales[result.scaled_by];
      read_export(result, buffer.pitch, address_of(buffer) + offset, scales, data_[result.value]);
    }
  }

  /// The last entry takes the final stores, and all nodes for which there are no stamps left.
  void read_counters(const CompiledSegment& compiled, double start, double seconds,
                     std::vector<StepProfile>& profile) {
    const std::vector<ProfiledNode>& nodes = compiled.segment.nodes;
    const Counters totals = driver_.totals();
    const double cycle = accelerator_.simulated ? 1 / kAssumedHertz : seconds / totals.cycles;
    const int64_t lanes = driver_.geometry().lanes;
    const int64_t last = std::min<int64_t>(std::ssize(nodes) - 1, kMaxStamps);
    Counters before;
    for (int64_t i = 0; i <= last; ++i) {
      const Counters after = i < last ? driver_.stamp(i) : totals;
      const double cycles = after.cycles - before.cycles;
      StepProfile& step =
          profile.emplace_back(StepProfile{nodes[i].name, compiled.kernels[i], accelerator_.name,
                                           "int8", start + before.cycles * cycle, cycles * cycle});
      for (int64_t j = i; j < (i < last ? i + 1 : std::ssize(nodes)); ++j) {
        step.macs += nodes[j].macs;
        step.bytes += nodes[j].bytes;
      }
      const std::pair<const char*, double> counters[] = {
          {"cycles", cycles},
          {"array_cycles", after.array_cycles - before.array_cycles},
          {"filter_stalls", after.filter_stalls - before.filter_stalls},
          {"queue_stalls", after.queue_stalls - before.queue_stalls},
          {"macs_per_cycle", static_cast<double>(lanes * lanes)},
          {"simulated_mhz", kAssumedHertz / 1e6}};
      step.counters.assign(counters, std::end(counters) - (accelerator_.simulated ? 0 : 1));
      before = after;
    }
  }

  Accelerator& accelerator_;
  Driver& driver_;
  Lease lease_;
  std::vector<ValueId> inputs_;
  std::vector<ValueId> outputs_;
  std::vector<CompiledSegment> segments_;
  std::vector<Tensor> kept_;  ///< for each value
  std::vector<void*> data_;
};

}  // namespace

std::unique_ptr<Plan> make_plan(Accelerator& accelerator, const Graph& region) {
  return std::make_unique<FpgaPlan>(accelerator, region);
}

}  // namespace skiff::fpga
