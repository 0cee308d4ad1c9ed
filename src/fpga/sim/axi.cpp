#include "fpga/sim/axi.h"

#include <string>

#include "skiff/error.h"

namespace skiff::fpga {
namespace {

constexpr uint64_t kPageBytes = 4096;
constexpr uint8_t kIncrementing = 1;
constexpr uint8_t kBufferable = 1;

template <class Channel>
void check_handshake(const Channel& now, bool ready, Channel& waiting) {
  check_rule(!waiting.valid || now == waiting, "VALID and its payload stay until READY");
  waiting = now;
  waiting.valid = now.valid && !ready;
}

void check_burst(const MasterSignals::Address& request, int beat_bytes) {
  if (!request.valid) return;
  check_rule(request.burst == kIncrementing && request.beats <= kMaxBeats,
             "a burst is INCR, of at most 16 beats");
  check_rule(request.beat_bytes == beat_bytes && request.address % beat_bytes == 0,
             "beats are whole and aligned");
  check_rule(request.address % kPageBytes + uint64_t{1} * request.beats * beat_bytes <= kPageBytes,
             "a burst crosses no 4 KB boundary");
}

}  // namespace

void check_rule(bool holds, const char* rule) {
  // A module links none of the library, so fail() is out of reach.
  if (!holds) throw Error(std::string("the simulated FPGA broke a rule of its bus: ") + rule);
}

void AxiMonitor::clock(const MasterSignals& master, const SlaveSignals& slave, int beat_bytes) {
  check_handshake(master.read, slave.read_ready, waiting_.read);
  check_handshake(master.write, slave.write_ready, waiting_.write);
  check_handshake(master.write_data, slave.write_data_ready, waiting_.write_data);
  check_burst(master.read, beat_bytes);
  check_burst(master.write, beat_bytes);
  // AXI allows the opposite of these two, but not to a master whose ports depend on each other.
  check_rule(!master.write.valid || (master.write.cache & kBufferable) == 0,
             "a write that others will read is not bufferable");
  check_rule((!slave.read_data_valid || master.read_data_ready) &&
                 (!slave.response_valid || master.response_ready),
             "data and responses are taken at once");
}

}  // namespace skiff::fpga
