#pragma once

#include <string>
#include <vector>

namespace bartorch {

/// The instruction sets we build for that this CPU can run, slowest first.
std::vector<std::string> supported_isas();

}  // namespace bartorch
