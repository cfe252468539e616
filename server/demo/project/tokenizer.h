#pragma once
#include <string>
#include <vector>

// Numbers words in the order in which they first appear.
std::vector<int> tokenize(const std::vector<std::string>& words);
