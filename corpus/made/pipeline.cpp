// A producer hands frames to a slower consumer. The queue is bounded, unless the variant says that it is not.
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "common.h"

constexpr int FRAMES = 400;
static std::deque<std::vector<char>> frames;
static std::mutex mutex;
static std::condition_variable changed;
static int produced;

NAMED void capture_frame(size_t bound) {
    std::unique_lock<std::mutex> lock(mutex);
    changed.wait(lock, [&] { return frames.size() < bound; });
    frames.emplace_back(40000);
    produced++;
    changed.notify_all();
}

// Takes one frame for every two that were made, or whenever the queue is full.
static void consume(size_t bound) {
    std::unique_lock<std::mutex> lock(mutex);
    for (int taken = 0;; taken++) {
        changed.wait(lock, [&] { return produced == FRAMES || produced >= 2 * taken + 2 || frames.size() == bound; });
        if (produced == FRAMES) return;
        frames.pop_front();
        changed.notify_all();
    }
}

int main(int argc, char **argv) {
    size_t bound = variant_is(argv, "unbounded") ? FRAMES : 32;
    std::thread consumer(consume, bound);
    for (int frame = 0; frame < FRAMES; frame++) {
        capture_frame(bound);
        work_one_of(FRAMES);
    }
    consumer.join();
}
