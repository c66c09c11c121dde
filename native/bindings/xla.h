#pragma once

namespace bartorch {

/// The XLA FFI handler of all kernels. Its attributes are `kernel`, a name, and `settings`.
void* xla_handler();

}  // namespace bartorch
