// Runs a block's threads as fibers. A warp runs as far ahead as barriers let it, so a missing one shows.

#include "fibers.h"

#include <setjmp.h>
#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <thread>

namespace emulated {
namespace {

constexpr size_t STACK_BYTES = 256 << 10;

// `swapcontext` makes a system call, so a context only starts a fiber, and jumps do the switching.
struct Fiber {
  jmp_buf registers;
  void* stack;
  Meeting meeting;
  unsigned brought;
};

struct Block {
  const Launch* launch;
  jmp_buf scheduler;
  Fiber fibers[MAX_THREADS];
  // Copies, since a thread may bring its next value before the others have read this one.
  unsigned of_warp[WARP], of_block[MAX_THREADS];
  alignas(16) unsigned char shared[SHARED_BYTES];
};

Block resident[RESIDENT_BLOCKS];
__thread Block* current;

// A fiber serves one thread index of one resident block, launch after launch.
void serve() {
  for (const Block* block = current;; meet(Meeting::Exit)) block->launch->kernel(block->launch->arguments);
}

[[gnu::noinline]] void resume(Fiber& fiber) {
  if (_setjmp(current->scheduler)) return;
  if (fiber.stack) _longjmp(fiber.registers, 1);
  ucontext_t start;
  getcontext(&start);
  start.uc_stack.ss_sp = fiber.stack = malloc(STACK_BYTES);
  start.uc_stack.ss_size = STACK_BYTES;
  start.uc_link = nullptr;
  makecontext(&start, serve, 0);
  setcontext(&start);
}

// Where these threads have all stopped. On a GPU, threads that disagree would hang or read garbage.
Meeting gather(unsigned first, unsigned count, unsigned* values) {
  for (unsigned thread = first; thread < first + count; ++thread) {
    if (current->fibers[thread].meeting != current->fibers[first].meeting) {
      fprintf(stderr, "threads %u and %u of block %u wait for different things\n", first, thread, place.block.x);
      abort();
    }
    values[thread - first] = current->fibers[thread].brought;
  }
  return current->fibers[first].meeting;
}

void run_block(const Launch& launch, Block& block, unsigned index) {
  current = &block;
  block.launch = &launch;
  place = {{0}, {index}, {launch.threads}, {launch.blocks}, block.shared};
  memset(block.shared, 0xff, SHARED_BYTES);
  // Warps take turns to be first, so that neither order can be relied on.
  bool is_backwards = index % 2;
  do {
    for (unsigned done = 0; done < launch.threads; done += WARP) {
      const unsigned first = is_backwards ? launch.threads - WARP - done : done;
      do {
        for (place.thread.x = first; place.thread.x < first + WARP; ++place.thread.x) resume(block.fibers[place.thread.x]);
      } while (gather(first, WARP, block.of_warp) == Meeting::Warp);
    }
    is_backwards = !is_backwards;
  } while (gather(0, launch.threads, block.of_block) == Meeting::Block);
}

}  // namespace

__thread Place place;

[[gnu::noinline]] const unsigned* meet(Meeting meeting, unsigned value) {
  Block& block = *current;
  Fiber& fiber = block.fibers[place.thread.x];
  fiber.meeting = meeting;
  fiber.brought = value;
  if (!_setjmp(fiber.registers)) _longjmp(block.scheduler, 1);
  return meeting == Meeting::Warp ? block.of_warp : block.of_block;
}

void yield_block() { std::this_thread::yield(); }

void run(const Launch& launch) {
  static std::mutex one_at_a_time;
  const std::lock_guard guard(one_at_a_time);
  if (!launch.is_cooperative) {
    for (unsigned index = launch.blocks; index-- > 0;) run_block(launch, resident[0], index);
    return;
  }
  // Static shared memory is thread-local, so blocks that overlap need a host thread each.
  std::thread hosts[RESIDENT_BLOCKS];
  for (unsigned index = 0; index < launch.blocks; ++index) {
    hosts[index] = std::thread([&launch, index] { run_block(launch, resident[index], index); });
  }
  for (unsigned index = 0; index < launch.blocks; ++index) hosts[index].join();
}

}  // namespace emulated
