// Something for a compiler to work on: it instantiates much of the standard library.
#include <algorithm>
#include <iostream>
#include <map>
#include <regex>

int main() {
    std::map<std::string, std::vector<std::size_t>> places;
    const std::regex word("[a-z]+");
    for (std::string line; std::getline(std::cin, line);)
        for (std::sregex_iterator found(line.begin(), line.end(), word), end; found != end; ++found)
            places[found->str()].push_back(found->position());
    for (auto &[text, list] : places) {
        std::sort(list.begin(), list.end());
        std::cout << text << ' ' << list.front() << '\n';
    }
}
