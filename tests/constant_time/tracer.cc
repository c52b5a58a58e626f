#include "tests/constant_time/tracer.h"

#include <Zydis/Zydis.h>
#include <cpuid.h>
#include <dlfcn.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "absl/strings/str_format.h"

namespace siglane::test {
namespace {

constexpr greg_t kTrapFlag = 0x100;
constexpr uint8_t kInt3 = 0xcc;
constexpr size_t kMostSteps = size_t{1} << 26;

template <class T>
T* At(uint64_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

ZydisDisassembledInstruction Disassemble(uint64_t address) {
  ZydisDisassembledInstruction decoded;
  if (ZYAN_FAILED(ZydisDisassembleATT(
          ZYDIS_MACHINE_MODE_LONG_64, address, At<void>(address),
          ZYDIS_MAX_INSTRUCTION_LENGTH, &decoded))) {
    std::abort();
  }
  return decoded;
}

// What to read from the thread's state when it comes to one instruction.
struct Probe {
  Probe() = default;

  explicit Probe(uint64_t at) : address(at) {
    const auto [unused, info, operands, text] = Disassemble(at);
    length = info.length;
    repeats = (info.attributes & ZYDIS_ATTRIB_HAS_REP) != 0;
    gathers = std::strstr(text, "maskmov") != nullptr;
    if (info.mnemonic == ZYDIS_MNEMONIC_NOP) return;
    const bool divides = info.mnemonic == ZYDIS_MNEMONIC_DIV ||
                         info.mnemonic == ZYDIS_MNEMONIC_IDIV;
    for (size_t i = 0; i < info.operand_count; ++i) {
      const ZydisDecodedOperand& operand = operands[i];
      if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
        const ZydisRegister name = operand.reg.value;
        if (divides) Watch(name);
        jumps |= ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_IP;
        names_stack |=
            name == ZYDIS_REGISTER_RSP && i < info.operand_count_visible;
      } else if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
                 operand.mem.type != ZYDIS_MEMOP_TYPE_AGEN) {
        gathers |= operand.mem.type == ZYDIS_MEMOP_TYPE_VSIB;
        Watch(operand.mem.base);
        Watch(operand.mem.index);
        if (info.avx.mask.reg > ZYDIS_REGISTER_K0) {
          mask = info.avx.mask.reg - ZYDIS_REGISTER_K0;
        }
      }
    }
  }

  // Whether it can show nothing that the steps around it do not. Each of those
  // notes the stack pointer.
  bool Quiet() const {
    return count == 0 && mask == 0 && !gathers && !jumps && !names_stack;
  }

  void Watch(ZydisRegister name) {
    if (name == ZYDIS_REGISTER_RSP) return;
    // In the order of their encodings.
    static constexpr int kSaved[] = {
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
        REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    constexpr auto kMode = ZYDIS_MACHINE_MODE_LONG_64;
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(kMode, name);
    if (ZydisRegisterGetClass(whole) != ZYDIS_REGCLASS_GPR64) return;
    watched[count++] = {kSaved[static_cast<uint8_t>(ZydisRegisterGetId(whole))],
                        64 - ZydisRegisterGetWidth(kMode, name)};
  }

  uint64_t address = 0;
  struct {
    int index;
    int unused_bits;
  } watched[6] = {};
  int count = 0;
  int mask = 0;  // The number of a mask register, if one governs an access.
  int length = 0;
  bool repeats = false;
  bool gathers = false;
  bool jumps = false;
  bool names_stack = false;
  // The next instruction that is not quiet. Zero until it has been looked for.
  uint64_t next_stop = 0;
};

uint64_t MaskRegister(const mcontext_t& state, int number) {
  constexpr int kComponent = 5;  // Of the XSAVE area.
  static const unsigned kOffset = [] {
    unsigned size = 0, offset = 0, c = 0, d = 0;
    __cpuid_count(0xd, kComponent, size, offset, c, d);
    return offset;
  }();
  const auto* area = reinterpret_cast<const uint64_t*>(state.fpregs);
  const bool saved = (area[512 / 8] >> kComponent & 1) != 0;
  return saved ? area[kOffset / 8 + number] : 0;
}

// The handler allocates nothing, since it may have interrupted the allocator.
std::vector<Probe> probes(size_t{1} << 19);  // A cache, by address.
std::vector<Step> steps;
volatile sig_atomic_t tracing = 0;

uint64_t breakpoint = 0;
uint8_t under_breakpoint = 0;

Probe& ProbeAt(uint64_t address) {
  Probe& probe = probes[address % probes.size()];
  if (probe.address != address) probe = Probe(address);
  return probe;
}

void Record(const Probe& probe, const mcontext_t& state) {
  uint64_t exposed = state.gregs[REG_RSP];
  const auto mix = [&](uint64_t value) {
    exposed = exposed * 0x9e3779b97f4a7c15 + value;
  };
  if (probe.mask != 0) mix(MaskRegister(state, probe.mask));
  if (probe.repeats) mix(state.gregs[REG_RCX]);
  for (int i = 0; i < probe.count; ++i) {
    const auto [index, unused_bits] = probe.watched[i];
    mix(static_cast<uint64_t>(state.gregs[index]) << unused_bits);
  }
  if (steps.size() == kMostSteps) std::abort();
  steps.push_back({probe.address, exposed, probe.gathers});
}

// Arranges the next trap. In a virtual machine a single step costs ten times as
// much as a breakpoint, so only jumps are stepped over.
void Proceed(Probe& probe, greg_t& flags) {
  if (!probe.jumps && probe.next_stop == 0) {
    uint64_t stop = probe.address + probe.length;
    for (Probe next(stop); next.Quiet(); next = Probe(stop))
      stop += next.length;
    // Where code may not be written to, every instruction is stepped over.
    if (mprotect(At<void>(stop & ~uint64_t{4095}), 1,
                 PROT_READ | PROT_WRITE | PROT_EXEC) == 0) {
      probe.next_stop = stop;
    }
  }
  breakpoint = probe.next_stop;
  if (breakpoint == 0) {
    flags |= kTrapFlag;
  } else {
    under_breakpoint = std::exchange(*At<uint8_t>(breakpoint), kInt3);
  }
}

void OnTrap(int /*signal*/, siginfo_t* /*info*/, void* context) {
  mcontext_t& state = static_cast<ucontext_t*>(context)->uc_mcontext;
  greg_t* const registers = state.gregs;
  registers[REG_EFL] &= ~kTrapFlag;
  if (breakpoint != 0) {
    *At<uint8_t>(breakpoint) = under_breakpoint;
    registers[REG_RIP] = std::exchange(breakpoint, 0);
  }
  if (tracing == 0) return;
  Probe& probe = ProbeAt(registers[REG_RIP]);
  Record(probe, state);
  Proceed(probe, registers[REG_EFL]);
}

}  // namespace

std::vector<Step> Trace(const std::function<void()>& work) {
  struct sigaction action = {};
  action.sa_sigaction = OnTrap;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGTRAP, &action, nullptr);
  steps.clear();
  steps.reserve(kMostSteps);
  tracing = 1;
  asm volatile("int3" ::: "memory");
  work();
  tracing = 0;
  return steps;
}

std::string Describe(const Step& step) {
  Dl_info file = {};
  dladdr(At<void>(step.instruction), &file);
  return absl::StrFormat(
      "`%s` at %s+%#x", Disassemble(step.instruction).text,
      file.dli_fname != nullptr ? file.dli_fname : "?",
      step.instruction - reinterpret_cast<uint64_t>(file.dli_fbase));
}

}  // namespace siglane::test
