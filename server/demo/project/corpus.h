#pragma once
#include <string>
#include <vector>

// The same made-up text on every run.
inline std::vector<std::string> corpus(int words, unsigned distinct) {
    std::vector<std::string> text;
    unsigned state = 1;
    for (int i = 0; i < words; i++) {
        state = state * 1664525u + 1013904223u;
        text.push_back("w" + std::to_string((state >> 8) % distinct));
    }
    return text;
}
