// The standard containers, used well and badly. The variant names one use.
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "common.h"

constexpr int PASSES = 1200;

struct Widget {
    std::shared_ptr<Widget> child, owning_parent;
    std::weak_ptr<Widget> parent;
    char pixels[3000] = {};
};

NAMED void build_widgets(bool with_cycle) {
    auto parent = std::make_shared<Widget>();
    parent->child = std::make_shared<Widget>();
    parent->child->parent = parent;
    if (with_cycle) parent->child->owning_parent = parent;
}

NAMED void open_session(int id, bool expires) {
    static std::unordered_map<int, std::string> sessions;
    sessions.emplace(id, std::string(2000, 's'));
    if (expires) sessions.erase(id - 200);
}

NAMED void subscribe() {
    static std::vector<std::function<size_t()>> listeners;
    listeners.push_back([state = std::vector<char>(5000)] { return state.size(); });
}

NAMED void write_log() {
    static std::string log;
    log.append(1500, 'l');
}

NAMED void intern_word() {
    static std::unordered_set<std::string> words;
    for (int word = 0; word < 20; word++) words.insert(std::string(40, 'w') + std::to_string(random() % 2000));
}

NAMED void slide_window() {
    static std::deque<std::vector<double>> window;
    window.emplace_back(1 + random() % 2000);
    if (window.size() > 300) window.pop_front();
}

int main(int argc, char **argv) {
    for (int pass = 0; pass < PASSES; pass++) {
        build_widgets(variant_is(argv, "cycle"));
        if (variant_is(argv, "sessions")) open_session(pass, false);
        if (variant_is(argv, "expiring")) open_session(pass, true);
        if (variant_is(argv, "listeners")) subscribe();
        if (variant_is(argv, "log")) write_log();
        if (variant_is(argv, "interned")) intern_word();
        if (variant_is(argv, "window")) slide_window();
        work_one_of(PASSES);
    }
}
