// One configuration of the RTL under Verilator, with DDR memory and an AXI4-Lite master around it.
//
// The CPU and the device have a copy of the buffer each, as a cache that is not coherent would
// give them, so a missing to_device() or from_device() gives wrong results here too.
#include <Vaccelerator.h>
#include <verilated.h>

#include <cstring>
#include <new>

#include "fpga/sim/ddr.h"
#include "platform/pages.h"

namespace skiff::fpga {
namespace {

/// Only the pages that are used take memory.
constexpr size_t kBufferBytes = size_t{1} << 30;
/// Above 4 GiB, where a Zynq has its upper memory.
constexpr uint64_t kBusAddress = 0x8'4000'0000;
constexpr int kResetCycles = 4;
/// In cycles.
constexpr int kRegisterPatience = 1000;

class Pages {
 public:
  Pages() : start_(platform::map_pages(kBufferBytes)) {
    if (!start_) throw std::bad_alloc();
  }

  std::span<std::byte> bytes() const { return {start_.get(), kBufferBytes}; }

 private:
  std::shared_ptr<std::byte> start_;
};

void copy_lines(const Pages& from, const Pages& to, Extent extent) {
  const int64_t first = extent.offset / kCacheLine * kCacheLine;
  const int64_t end = (extent.offset + extent.bytes + kCacheLine - 1) / kCacheLine * kCacheLine;
  std::memcpy(&to.bytes()[first], &from.bytes()[first], end - first);
}

/// Registers and memories start with arbitrary bits, which no result may depend on.
VerilatedContext* scrambled(VerilatedContext& context) {
  context.threads(1);
  context.randReset(2);
  context.randSeed(1);
  return &context;
}

MasterSignals::Address request(uint8_t valid, uint64_t address, uint8_t length, uint8_t size,
                               uint8_t burst, uint8_t cache) {
  return {valid != 0, address, length + 1, 1 << size, burst, cache};
}

class VerilatedSimulator final : public Simulator {
 public:
  explicit VerilatedSimulator(const MemoryProfile& profile)
      : top_(scrambled(context_)),
        ddr_(profile, sizeof top_.m_axi0_rdata, device_.bytes(), kBusAddress) {
    top_.s_axil_awvalid = top_.s_axil_wvalid = top_.s_axil_arvalid = 0;
    top_.s_axil_bready = top_.s_axil_rready = 0;
    top_.s_axil_wstrb = 0xF;
    top_.m_axi0_rid = top_.m_axi1_rid = top_.m_axi0_bid = 0;
    reset();
  }
  ~VerilatedSimulator() override { top_.final(); }

  uint32_t read(uint32_t address) override {
    top_.s_axil_araddr = address;
    top_.s_axil_arvalid = 1;
    return finish_access(top_.s_axil_rvalid, top_.s_axil_rready, top_.s_axil_rdata);
  }

  /// The address and the data take turns in coming first.
  void write(uint32_t address, uint32_t value) override {
    top_.s_axil_awaddr = address;
    top_.s_axil_wdata = value;
    data_first_ = !data_first_;
    (data_first_ ? top_.s_axil_wvalid : top_.s_axil_awvalid) = 1;
    clock_registers();
    (data_first_ ? top_.s_axil_awvalid : top_.s_axil_wvalid) = 1;
    check_rule(finish_access(top_.s_axil_bvalid, top_.s_axil_bready, top_.s_axil_bresp) == 0,
               "a whole register's write is answered with OKAY");
  }

  void wait(int64_t cycles) override {
    for (; cycles > 0 && top_.irq == 0; --cycles) {
      settle();
      clock();
    }
  }

  std::span<std::byte> buffer() override { return host_.bytes(); }
  uint64_t bus_address() const override { return kBusAddress; }
  void to_device(Extent extent) override { copy_lines(host_, device_, extent); }
  void from_device(Extent extent) override { copy_lines(device_, host_, extent); }

  int64_t bursts() const override { return ddr_.bursts(); }
  void fail_burst(int64_t nth) override { ddr_.fail_burst(nth); }
  void freeze_memory(int64_t cycles) override { ddr_.freeze(cycles); }

  void reset() override {
    ddr_.reset();
    top_.aresetn = 0;
    for (int cycle = 0; cycle < kResetCycles; ++cycle) {
      settle();
      check_rule((top_.m_axi0_arvalid | top_.m_axi1_arvalid | top_.m_axi0_awvalid |
                  top_.m_axi0_wvalid | top_.s_axil_bvalid | top_.s_axil_rvalid) == 0,
                 "VALID is low during a reset");
      rise();
    }
    top_.aresetn = 1;
  }

 private:
  /// A cycle, after which what the registers took is no longer offered.
  void clock_registers() {
    settle();
    const uint8_t ready[] = {top_.s_axil_arready, top_.s_axil_awready, top_.s_axil_wready};
    clock();
    top_.s_axil_arvalid &= ~ready[0];
    top_.s_axil_awvalid &= ~ready[1];
    top_.s_axil_wvalid &= ~ready[2];
  }

  /// Awaits the answer on a channel of the registers, and lets it wait a cycle before taking it.
  template <class Payload>
  Payload finish_access(const uint8_t& valid, uint8_t& ready, const Payload& payload) {
    int cycle = 0;
    while (valid == 0) {
      check_rule(cycle++ < kRegisterPatience, "a register answers");
      clock_registers();
    }
    check_rule((top_.s_axil_arvalid | top_.s_axil_awvalid | top_.s_axil_wvalid) == 0,
               "a response follows its request's handshakes");
    const Payload first = payload;
    clock_registers();
    check_rule(valid != 0 && payload == first, "a register's answer stays until READY");
    ready = 1;
    clock_registers();
    ready = 0;
    return first;
  }

  /// The first half of a cycle: the accelerator sees the memory's signals.
  void settle() {
    const SlaveSignals& first = ddr_.signals(0);
    const SlaveSignals& second = ddr_.signals(1);
    top_.m_axi0_arready = first.read_ready;
    top_.m_axi0_rvalid = first.read_data_valid;
    std::memcpy(static_cast<void*>(&top_.m_axi0_rdata), &first.read_data, sizeof top_.m_axi0_rdata);
    top_.m_axi0_rlast = first.read_last;
    top_.m_axi0_rresp = first.read_response;
    top_.m_axi0_awready = first.write_ready;
    top_.m_axi0_wready = first.write_data_ready;
    top_.m_axi0_bvalid = first.response_valid;
    top_.m_axi0_bresp = first.write_response;
    top_.m_axi1_arready = second.read_ready;
    top_.m_axi1_rvalid = second.read_data_valid;
    std::memcpy(static_cast<void*>(&top_.m_axi1_rdata), &second.read_data,
                sizeof top_.m_axi1_rdata);
    top_.m_axi1_rlast = second.read_last;
    top_.m_axi1_rresp = second.read_response;
    top_.aclk = 0;
    top_.eval();
  }

  void rise() {
    top_.aclk = 1;
    top_.eval();
  }

  /// The second half: both sides take the edge.
  void clock() {
    std::array<MasterSignals, Ddr::kPorts> masters{
        {{.read = request(top_.m_axi0_arvalid, top_.m_axi0_araddr, top_.m_axi0_arlen,
                          top_.m_axi0_arsize, top_.m_axi0_arburst, top_.m_axi0_arcache),
          .write = request(top_.m_axi0_awvalid, top_.m_axi0_awaddr, top_.m_axi0_awlen,
                           top_.m_axi0_awsize, top_.m_axi0_awburst, top_.m_axi0_awcache),
          .write_data = {top_.m_axi0_wvalid != 0, {}, top_.m_axi0_wstrb, top_.m_axi0_wlast != 0},
          .read_data_ready = top_.m_axi0_rready != 0,
          .response_ready = top_.m_axi0_bready != 0},
         {.read = request(top_.m_axi1_arvalid, top_.m_axi1_araddr, top_.m_axi1_arlen,
                          top_.m_axi1_arsize, top_.m_axi1_arburst, top_.m_axi1_arcache),
          .read_data_ready = top_.m_axi1_rready != 0}}};
    std::memcpy(&masters[0].write_data.bytes, &top_.m_axi0_wdata, sizeof top_.m_axi0_wdata);
    rise();
    ddr_.clock(masters);
  }

  Pages host_;
  Pages device_;
  VerilatedContext context_;
  Vaccelerator top_;
  Ddr ddr_;
  bool data_first_ = false;
};

}  // namespace

extern "C" [[gnu::visibility("default")]] Simulator* SKIFF_MAKE_SIMULATOR(
    const MemoryProfile& profile) {
  return new VerilatedSimulator(profile);
}

}  // namespace skiff::fpga
