#pragma once

namespace bartorch {

/// The XLA FFI handler of all kernels. Its attributes are `kernel`, a name, and `settings`.
void* xla_handler();

/// While set, the handler fails at once. XLA has no other way to stop a program that is running.
void set_xla_interrupted(bool interrupted);

}  // namespace bartorch
