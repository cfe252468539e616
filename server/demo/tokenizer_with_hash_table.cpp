#include "tokenizer.h"

#include <unordered_map>

std::vector<int> tokenize(const std::vector<std::string>& words) {
    std::unordered_map<std::string, int> vocabulary;
    std::vector<int> tokens;
    for (const std::string& word : words) {
        tokens.push_back(vocabulary.try_emplace(word, vocabulary.size()).first->second);
    }
    return tokens;
}
