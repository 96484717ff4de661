// What the driver and the kernels know of the scheduler.
#pragma once

namespace emulated {

constexpr unsigned WARP = 32, MAX_THREADS = 1024;
// A small GPU, so that small arrays reach every tier and overflow shared memory.
constexpr unsigned MULTIPROCESSORS = 3, BLOCKS_PER_MULTIPROCESSOR = 2, SHARED_BYTES = 48 << 10;
constexpr unsigned RESIDENT_BLOCKS = MULTIPROCESSORS * BLOCKS_PER_MULTIPROCESSOR;

struct Launch {
  void (*kernel)(void** arguments);
  void** arguments;
  unsigned blocks, threads;
  bool is_cooperative;
};

// Returns when every block has finished.
void run(const Launch& launch);

// The running fiber's place in its launch.
struct Place {
  struct { unsigned x; } thread, block, threads, blocks;
  unsigned char* shared;
};
extern __thread Place place;

enum class Meeting { Warp, Block, Exit };

// Waits for the rest of the warp or the block, and returns the value that each of its threads brought.
const unsigned* meet(Meeting meeting, unsigned value = 0);

// Lets the other blocks of a cooperative launch run.
void yield_block();

}  // namespace emulated
