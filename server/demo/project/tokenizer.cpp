#include "tokenizer.h"

#include <algorithm>

std::vector<int> tokenize(const std::vector<std::string>& words) {
    std::vector<std::string> vocabulary;
    std::vector<int> tokens;
    for (const std::string& word : words) {
        auto known = std::find(vocabulary.begin(), vocabulary.end(), word);
        tokens.push_back(known - vocabulary.begin());
        if (known == vocabulary.end()) vocabulary.push_back(word);
    }
    return tokens;
}
