// `harness check` tests the tokenizer, and `harness time` gives it work.
#include <cstdio>

#include "corpus.h"
#include "tokenizer.h"

// Equal words share a token, and each new word takes the next number.
static bool is_right(const std::vector<std::string>& words, const std::vector<int>& tokens) {
    if (tokens.size() != words.size()) return false;
    int next = 0;
    for (size_t i = 0; i < words.size(); i++) {
        size_t first = 0;
        while (words[first] != words[i]) first++;
        if (tokens[i] != (first == i ? next++ : tokens[first])) return false;
    }
    return true;
}

int main(int argc, char** argv) {
    if (argc > 1 && std::string(argv[1]) == "check") {
        std::vector<std::string> words = corpus(5000, 700);
        return is_right(words, tokenize(words)) ? 0 : 1;
    }
    printf("%d\n", tokenize(corpus(60000, 3000)).back());
}
